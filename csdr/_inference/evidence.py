"""What tests need to know of a fit: its moments, and for some kernels its tails. No rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, orth

from csdr._design.slicing import Layout
from csdr._inference.tails import (
    Tails,
    blend_tails,
    measure_tails,
    permutation_coefficients,
    residual_axes,
)
from csdr._moments.moments import Moments, add_up
from csdr._moments.sample import Problem, Spectrum
from csdr._native import _core
from csdr._native._labels import count
from csdr._support.typing import Attributes, Floats, Labels

SECOND_ORDER = "save", "partial_save", "dr", "phd"
PROBE_ROWS = 2048


def probe_size(kernel: str) -> int:
    return PROBE_ROWS if kernel in SECOND_ORDER else 0


class Eigenbasis(NamedTuple):
    """The slices in the coordinates u of all the kernel's directions.

    u is centred, and has identity covariance, within the slices of W if the kernel is partial.
    """

    directions: Floats  # (r, p): u = directions @ (x - mean)
    sizes: Floats  # rows in each slice
    groups: Labels  # each slice's slice of W
    means: Floats  # (H, r)
    squares: Floats  # (H, r, r): E[u u' given the slice]

    def shares_in_group(self) -> Floats:
        return self.sizes / np.bincount(self.groups, self.sizes)[self.groups]

    def sum_in_group(self, values: Floats) -> Floats:
        """For each slice, the sum of `values` over the slices of its group."""
        return add_up(values, self.groups, count(self.groups))[self.groups]


class Evidence(NamedTuple):
    kernel: str
    n: float
    layout: Layout
    moments: Moments
    tilt_variance: float
    sample: _core.Sample  # never shrunk
    spectrum: Spectrum
    tails: Tails | None = None
    families: Labels | None = None

    @property
    def partial(self) -> bool:
        return self.kernel.startswith("partial")

    @property
    def n_groups(self) -> int:
        return count(self.groups())

    @property
    def n_contrasts(self) -> int:
        return len(self.groups()) - self.n_groups

    @property
    def free_rows(self) -> float:
        """The rows, less the means and slopes that X was centred by."""
        if not self.partial:
            return self.n - 1
        adjusted = len(self.moments.origin) > self.layout.columns
        return self.n - count(self.layout.w) - (adjusted and self.sample.residuals()[2])

    def groups(self) -> Labels:
        """For each of the kernel's slices, the group of slices with which it is compared."""
        if self.families is not None:
            return self.families
        slices = self.layout.joint if self.partial else self.layout.y
        groups = np.zeros(count(slices), np.int32)
        groups[slices] = self.layout.w if self.partial else 0
        return groups

    def all_vectors(self) -> Floats:
        """The kernel's vectors, completed to a basis that whitens Z, or its residual given W."""
        vectors = self.spectrum.vectors
        if len(vectors) == vectors.shape[1] and not self.partial:
            return vectors
        pooled = self.sample.residuals()[1] if self.partial else np.eye(vectors.shape[1])
        rest = null_space(vectors @ pooled).T
        variances, rotation = np.linalg.eigh(rest @ pooled @ rest.T)
        varies = variances > 1e-10  # W may fix a direction entirely
        rest = (rotation[:, varies] / np.sqrt(variances[varies])).T @ rest
        return np.vstack([vectors[((vectors @ pooled) * vectors).sum(axis=1) > 0.5], rest])

    @property
    def skips_rare(self) -> bool:
        """Whether the kernel leaves out the variances of rare columns; see src_cpp/generic/sdr/kernels.hpp."""
        return self.kernel in SECOND_ORDER and 0 < len(self.sample.rare) < self.sample.dimensions

    def ordinary_axes(self, directions: Floats) -> Floats:
        """Orthonormal rows in the coordinates u, in the kernel's order, that rare columns miss."""
        rare = orth(residual_axes(directions @ self.sample.rare.T), 1e-5)
        return np.linalg.qr(np.hstack([rare, np.eye(len(rare))]))[0].T[rare.shape[1] :]

    def residual_scores(self, rows: Floats, cells: Labels, vectors: Floats) -> Floats:
        """u for rows of X and of any features, in these cells."""
        if not self.partial:
            return (rows[:, : self.layout.columns] - self.sample.mean) @ (
                vectors @ self.sample.root
            ).T
        origin, weights, sums, _ = self.moments
        w, directions = self.layout.w, vectors @ self.sample.residuals()[0]
        centres = add_up(sums, w, count(w)) / np.bincount(w, weights)[:, np.newaxis]
        return (rows - origin) @ directions.T - (centres @ directions.T)[w[cells]]

    def eigenbasis(self) -> Eigenbasis:
        vectors, kept = self.all_vectors(), len(self.moments.scatters) >= len(self.groups())
        by_slice = self.kernel not in ("phd", "cume")
        shares, means, flat = self.sample.slices(self.kernel, by_slice and kept)
        sizes, means = self.n * shares, means @ vectors.T
        if not by_slice:
            squares = np.empty((0, len(vectors), len(vectors)))
        else:
            if kept:
                within = vectors @ flat.reshape(len(sizes), vectors.shape[1], -1) @ vectors.T
            else:  # the slices' own covariances were not kept, so take them to be equal
                within = np.eye(len(vectors)) - means.T @ (means * shares[:, np.newaxis])
            squares = within + means[:, :, np.newaxis] * means[:, np.newaxis]
        return Eigenbasis(vectors @ self.sample.root, sizes, self.groups(), means, squares)

    def to_builtins(self, with_moments: bool) -> Attributes:
        """A stream needs only the tails; tests need the moments too."""
        state: Attributes = {"n": self.n, "tails": self.tails and tuple(self.tails)}
        if with_moments:
            state["kernel"], state["tilt_variance"] = self.kernel, self.tilt_variance
            state["families"] = self.families
            state["rare"] = self.sample.rare if len(self.sample.rare) else None
            state["layout"], state["moments"] = tuple(self.layout), tuple(self.moments)
        return state

    @classmethod
    def from_builtins(cls, state: Attributes) -> "Evidence":
        layout, moments = Layout(*state["layout"]), Moments(*state["moments"])
        sample = _core.Sample(moments, layout, state["n"], 1, 0, None)
        if state["rare"] is not None:
            sample.rare = state["rare"]
        spectrum = Spectrum(*sample.fit(_core.Method.direct(state["kernel"])))
        tails = state["tails"] and Tails(*state["tails"])
        return cls(
            state["kernel"],
            state["n"],
            layout,
            moments,
            state["tilt_variance"],
            sample,
            spectrum,
            tails,
            state["families"],
        )


def gather_evidence(
    kernel: str, problem: Problem, spectrum: Spectrum, slices: int
) -> Evidence | None:
    """Return None if there are too few rows to test anything."""
    sample, design, moments = problem.sample, problem.design, problem.summary.moments
    if problem.n <= sample.rank + slices + 1:
        return None
    if sample.shrinkage:
        sample = _core.Sample(
            moments, design.layout, problem.n, slices, 0, problem.summary.extremes
        )
        spectrum = Spectrum(*sample.fit(_core.Method.direct(kernel)))
        if _is_saturated(sample):
            return None
    evidence = Evidence(
        kernel,
        problem.n,
        design.layout,
        moments,
        design.tilt_variance,
        sample,
        spectrum,
        families=design.families,
    )
    if evidence.partial and evidence.free_rows <= sample.rank + evidence.n_contrasts:
        return None
    if kernel not in SECOND_ORDER:
        return evidence
    parts = [(state["n"], Tails(*state["tails"])) for state in problem.summary.earlier]
    probe, vectors = problem.summary.probe, evidence.all_vectors()
    directions = vectors @ sample.root
    size = len(evidence.ordinary_axes(directions) if evidence.skips_rare else directions)
    if probe is not None and probe.weights.any():
        rows = problem.n * probe.weights.sum() / design.size.total
        parts.append(
            (rows, _measure(evidence, problem._replace(sample=sample), vectors, directions))
        )
    return evidence._replace(tails=blend_tails(parts, problem.n, directions, size))


def _is_saturated(sample: _core.Sample) -> bool:
    """Whether X fits y's slices exactly, as it does if it has fewer distinct rows than columns."""
    shares, means, _ = sample.slices("sir", False)
    return bool(shares @ (means**2).sum(axis=1) > (1 - 1e-6) * (len(shares) - 1))


def _measure(evidence: Evidence, problem: Problem, vectors: Floats, directions: Floats) -> Tails:
    probe, sample = problem.summary.probe, problem.sample
    assert probe is not None
    scores = evidence.residual_scores(probe.rows, probe.cells, vectors)
    ordinary = evidence.ordinary_axes(directions) if evidence.skips_rare else None
    if evidence.kernel == "phd":
        deviation = np.sqrt(evidence.tilt_variance)
        slope = None if problem.trend else vectors @ problem.tilt_slope() / deviation
        return measure_tails(
            scores, directions, ordinary, probe, evidence.n, probe.tilts / deviation, slope, True
        )
    sizes = evidence.n * sample.slices(evidence.kernel, False)[0]
    slices = (evidence.layout.joint if evidence.partial else evidence.layout.y)[probe.cells]
    factors = permutation_coefficients(sizes, evidence.groups(), evidence.kernel != "dr")[0] / sizes
    return measure_tails(
        scores, directions, ordinary, probe, evidence.n, factors[slices], None, False
    )

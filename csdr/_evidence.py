"""What tests need to know of a fit: its moments, and for some kernels its tails. No rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from csdr import _core
from csdr._labels import count
from csdr._moments import Moments, add_up
from csdr._problem import Problem, Spectrum
from csdr._slicing import Layout
from csdr._tails import Tails, blend_tails, measure_tails, permutation_coefficients
from csdr._typing import Attributes, Floats, Labels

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

    @property
    def partial(self) -> bool:
        return self.kernel.startswith("partial")

    @property
    def n_groups(self) -> int:
        return count(self.layout.w) if self.partial else 1

    @property
    def n_contrasts(self) -> int:
        return count(self.layout.joint if self.partial else self.layout.y) - self.n_groups

    def groups(self) -> Labels:
        slices = self.layout.joint if self.partial else self.layout.y
        groups = np.zeros(count(slices), np.int32)
        groups[slices] = self.layout.w if self.partial else 0
        return groups

    def slice_means(self) -> tuple[Floats, Floats, Floats]:
        """The slices' rows, their means of Z, and the means of the groups that they are in."""
        shares, means, _ = self.sample.slices(self.partial, False)
        groups = self.groups()
        totals = add_up(shares[:, np.newaxis] * means, groups, self.n_groups)
        return self.n * shares, means, (totals / np.bincount(groups, shares)[:, np.newaxis])[groups]

    def all_vectors(self) -> Floats:
        """The kernel's vectors, completed to a basis in which the pooled covariance is I."""
        vectors = self.spectrum.vectors
        if len(vectors) == vectors.shape[1] and not self.partial:
            return vectors
        sizes, _, centres = self.slice_means()
        pooled = np.eye(vectors.shape[1]) - centres.T @ (centres * sizes[:, np.newaxis]) / self.n
        rest = null_space(vectors @ pooled).T
        variances, rotation = np.linalg.eigh(rest @ pooled @ rest.T)
        varies = variances > 1e-10  # W's slices may fix a direction entirely
        rest = (rotation[:, varies] / np.sqrt(variances[varies])).T @ rest
        return np.vstack([vectors[((vectors @ pooled) * vectors).sum(axis=1) > 0.5], rest])

    def eigenbasis(self) -> Eigenbasis:
        vectors = self.all_vectors()
        sizes, means, centres = self.slice_means()
        means = (means - centres) @ vectors.T
        if self.kernel in ("phd", "cume"):
            squares = np.empty((0, len(vectors), len(vectors)))
        else:
            if len(self.moments.scatters) >= len(sizes):
                flat = self.sample.slices(self.partial, True)[2]
                within = vectors @ flat.reshape(len(sizes), vectors.shape[1], -1) @ vectors.T
            else:  # the slices' own covariances were not kept, so take them to be equal
                within = np.eye(len(vectors)) - means.T @ (means * sizes[:, np.newaxis]) / self.n
            squares = within + means[:, :, np.newaxis] * means[:, np.newaxis]
        return Eigenbasis(vectors @ self.sample.root, sizes, self.groups(), means, squares)

    def to_builtins(self, with_moments: bool) -> Attributes:
        """A stream needs only the tails; tests need the moments too."""
        state: Attributes = {"n": self.n, "tails": self.tails and tuple(self.tails)}
        if with_moments:
            state["kernel"], state["tilt_variance"] = self.kernel, self.tilt_variance
            state["layout"], state["moments"] = tuple(self.layout), tuple(self.moments)
        return state

    @classmethod
    def from_builtins(cls, state: Attributes) -> "Evidence":
        layout, moments = Layout(*state["layout"]), Moments(*state["moments"])
        sample = _core.Sample(moments, layout, state["n"], 1, 0)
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
        )


def gather_evidence(
    kernel: str, problem: Problem, spectrum: Spectrum, slices: int
) -> Evidence | None:
    """Return None if there are too few rows to test anything."""
    sample, design, moments = problem.sample, problem.design, problem.summary.moments
    if problem.n <= sample.rank + slices + 1:
        return None
    if sample.shrinkage:
        sample = _core.Sample(moments, design.layout, problem.n, slices, 0)
        spectrum = Spectrum(*sample.fit(_core.Method.direct(kernel)))
        if _is_saturated(sample):
            return None
    evidence = Evidence(
        kernel, problem.n, design.layout, moments, design.tilt_variance, sample, spectrum
    )
    if kernel not in SECOND_ORDER:
        return evidence
    parts = [(state["n"], Tails(*state["tails"])) for state in problem.summary.earlier]
    probe, vectors = problem.summary.probe, evidence.all_vectors()
    directions = vectors @ sample.root
    if probe is not None and probe.weights.any():
        rows = problem.n * probe.weights.sum() / design.size.total
        parts.append(
            (rows, _measure(evidence, problem._replace(sample=sample), vectors, directions))
        )
    return evidence._replace(tails=blend_tails(parts, problem.n, directions))


def _is_saturated(sample: _core.Sample) -> bool:
    """Whether X fits y's slices exactly, as it does if it has fewer distinct rows than columns."""
    shares, means, _ = sample.slices(False, False)
    return bool(shares @ (means**2).sum(axis=1) > (1 - 1e-6) * (len(shares) - 1))


def _measure(evidence: Evidence, problem: Problem, vectors: Floats, directions: Floats) -> Tails:
    probe, sample = problem.summary.probe, problem.sample
    assert probe is not None
    scores = (probe.rows - sample.mean) @ directions.T
    if evidence.kernel == "phd":
        deviation = np.sqrt(evidence.tilt_variance)
        slope = None if problem.trend else vectors @ problem.tilt_slope() / deviation
        return measure_tails(
            scores, directions, probe, evidence.n, probe.tilts / deviation, slope, True
        )
    sizes, _, centres = evidence.slice_means()
    slices = (evidence.layout.joint if evidence.partial else evidence.layout.y)[probe.cells]
    if evidence.partial:
        scores -= (centres @ vectors.T)[slices]
    factors = permutation_coefficients(sizes, evidence.groups())[0] / sizes
    return measure_tails(scores, directions, probe, evidence.n, factors[slices], None, False)

"""What tests need to know of a fit: its moments, and for some kernels its tails. No rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space, orth

from csdr._design.design import Layout
from csdr._design.kernels import Kernel
from csdr._inference.clusters import Clustered
from csdr._inference.tails import (
    residual_axes,
)
from csdr._moments.moments import Moments, add_up
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.summary import Probe, Tails
from csdr._native import _core
from csdr._native._labels import count
from csdr._support.typing import Floats, Labels


class Reweighting(NamedTuple):
    """The slices under the squares of the sampling weights, which is how their noise adds up."""

    effects: Floats  # each slice's share of the squares, over its share of the weights
    means: Floats
    squares: Floats


class Eigenbasis(NamedTuple):
    """The slices in the coordinates u of all the kernel's directions.

    u is centred, and has identity covariance, within the slices of W if the kernel is partial.
    """

    directions: Floats  # (r, p): u = directions @ (x - mean)
    sizes: Floats  # rows in each slice
    groups: Labels  # each slice's slice of W
    means: Floats  # (H, r)
    squares: Floats  # (H, r, r): E[u u' given the slice]
    reweighting: Reweighting | None = None

    @property
    def noise(self) -> Reweighting:
        return self.reweighting or Reweighting(np.ones(len(self.sizes)), self.means, self.squares)

    def shares_in_group(self) -> Floats:
        return self.sizes / np.bincount(self.groups, self.sizes)[self.groups]

    def sum_in_group(self, values: Floats) -> Floats:
        """For each slice, the sum of `values` over the slices of its group."""
        return add_up(values, self.groups, count(self.groups))[self.groups]


@dataclass(eq=False)
class Evidence:
    kernel: Kernel
    n: float
    layout: Layout
    moments: Moments
    tilt_variance: float = 1.0
    rare: Floats | None = None
    tails: Tails | None = None
    squares: Moments | None = None  # see `Summary`
    clustered: Clustered | None = None

    @classmethod
    def of(cls, kernel: Kernel, sample: Sample, spectrum: Spectrum) -> "Evidence":
        """From an unshrunk sample and the kernel's spectrum on it."""
        design, whitened = sample.design, sample.whitened
        rare = whitened.rare if kernel.second_order else None
        found = cls(
            kernel, sample.n, design.layout, sample.summary.moments, design.tilt_variance, rare
        )
        found.squares = sample.summary.squares
        found.whitened, found.spectrum = whitened, spectrum
        return found

    @cached_property
    def whitened(self) -> _core.Whitened:
        return _core.Whitened(self.moments, self.layout, self.n, rare=self.rare)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(*self.whitened.fit(self.kernel.direct))

    @cached_property
    def groups(self) -> Labels:
        """For each of the kernel's slices, the group of slices with which it is compared."""
        if self.layout.families is not None:
            return self.layout.families
        slices = self.layout.slices(self.kernel)
        groups = np.zeros(count(slices), np.int32)
        if self.kernel.partial:
            groups[slices] = self.layout.w
        return groups

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent and count alike, as Roy's test needs."""
        return self.squares is None and self.clustered is None

    @property
    def n_contrasts(self) -> int:
        if not self.kernel.partial:
            return count(self.layout.y) - 1
        return len(self.groups) - count(self.groups)

    @property
    def free_rows(self) -> float:
        """The rows, less the means and slopes that X was centred by."""
        if not self.kernel.partial:
            return self.n - 1
        adjusted = len(self.moments.origin) > self.layout.columns
        return self.n - count(self.layout.w) - (self.residuals[2] if adjusted else 0)

    @cached_property
    def residuals(self) -> tuple[Floats, Floats, int]:
        return self.whitened.residuals()

    @cached_property
    def vectors(self) -> Floats:
        """The kernel's vectors, completed to a basis that whitens Z, or its residual given W."""
        vectors, partial = self.spectrum.vectors, self.kernel.partial
        if len(vectors) == vectors.shape[1] and not partial:
            return vectors
        pooled = self.residuals[1] if partial else np.eye(vectors.shape[1])
        rest = null_space(vectors @ pooled).T
        variances, rotation = np.linalg.eigh(rest @ pooled @ rest.T)
        varies = variances > _core.NULL_EIGENVALUE  # W may fix a direction entirely
        rest = (rotation[:, varies] / np.sqrt(variances[varies])).T @ rest
        return np.vstack([vectors[((vectors @ pooled) * vectors).sum(axis=1) > 0.5], rest])

    @cached_property
    def directions(self) -> Floats:
        return self.vectors @ self.whitened.root

    @cached_property
    def ordinary_axes(self) -> Floats | None:
        """If the kernel leaves out rare columns' variances, the orthonormal rows that they miss.

        They are in the coordinates u, and in the kernel's order.
        """
        if self.rare is None or not 0 < len(self.rare) < len(self.vectors):
            return None
        rare = orth(residual_axes(self.directions @ self.rare.T), _core.NULL_EIGENVALUE**0.5)
        return np.linalg.qr(np.hstack([rare, np.eye(len(rare))]))[0].T[rare.shape[1] :]

    @cached_property
    def precisions(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The inverse covariance of u in each slice, and pooled over those of each group."""
        basis, ridge = self.eigenbasis(), _core.EXACT_FIT * np.eye(len(self.vectors))
        own = basis.squares - basis.means[:, :, np.newaxis] * basis.means[:, np.newaxis]
        rows = np.maximum(basis.sizes / basis.noise.effects, 1 + _core.EXACT_FIT)
        scatters = own * rows[:, np.newaxis, np.newaxis]
        pooled = add_up(scatters, self.groups, count(self.groups))
        return (
            np.linalg.inv(scatters / (rows - 1)[:, np.newaxis, np.newaxis] + ridge),
            np.linalg.inv(
                pooled / np.bincount(self.groups, rows - 1)[:, np.newaxis, np.newaxis] + ridge
            ),
        )

    def scores(self, probe: Probe) -> Floats:
        """The coordinates u of these rows."""
        directions, centres = self.to_scores()
        scores = _core.project([probe.rows], None, self.moments.origin, directions, 1)[1]
        scores -= centres[probe.cells if self.kernel.partial else 0]
        return scores

    def to_scores(self) -> tuple[Floats, Floats]:
        """The map from x less the origin to u, and what each cell subtracts from that."""
        cells, width = len(self.layout.y), len(self.moments.origin)
        weights, sums = self.moments.weights[:cells], self.moments.sums[:cells]
        if self.kernel.partial:
            w, directions = self.layout.w, self.vectors @ self.residuals[0]
        else:
            w = np.zeros(cells, np.int32)
            directions = np.pad(self.directions, [(0, 0), (0, width - self.layout.columns)])
        centres = add_up(sums, w, count(w)) / np.bincount(w, weights)[:, np.newaxis]
        return directions, (centres @ directions.T)[w]

    def _reweighting(self, squares: Moments, shares: Floats) -> Reweighting:
        directions, centres = self.to_scores()
        slices, size = self.layout.slices(self.kernel), len(shares)
        _, weights, sums, scatters, groups = squares.about(self.moments.origin)
        sums, scatters = sums @ directions.T, directions @ scatters @ directions.T
        moved = weights[:, np.newaxis] * centres
        totals = add_up(weights, slices, size)
        means = add_up(sums - moved, slices, size) / totals[:, np.newaxis]
        # The core takes a slice with next to no weight for an empty one.
        effects = np.divide(totals / totals.sum(), shares, out=np.ones(size), where=shares > 0)
        if not self.kernel.fits_slices:
            return Reweighting(effects, means, scatters[:0])
        cross = add_up(np.einsum("ci,cj->cij", sums - moved / 2, centres), groups, len(scatters))
        scatters -= cross + cross.mT
        if len(scatters) >= size:
            places = np.empty(len(scatters), np.int32)
            places[groups] = slices
            second = add_up(scatters, places, size) / totals[:, np.newaxis, np.newaxis]
        else:  # the slices' own covariances were not kept, so take them to be equal
            within = (scatters.sum(axis=0) - means.T * totals @ means) / totals.sum()
            second = within + means[:, :, np.newaxis] * means[:, np.newaxis]
        return Reweighting(effects, means, second)

    def eigenbasis(self) -> Eigenbasis:
        vectors, by_slice = self.vectors, self.kernel.fits_slices
        kept = by_slice and len(self.moments.scatters) >= len(self.groups)
        shares, means, flat = self.whitened.slices(self.kernel.compiled, kept)
        means, squares = means @ vectors.T, np.empty((0, len(vectors), len(vectors)))
        if kept:
            squares = vectors @ flat.reshape(len(means), vectors.shape[1], -1) @ vectors.T
        elif by_slice:  # the slices' own covariances were not kept, so take them to be equal
            squares = np.eye(len(vectors)) - means.T @ (means * shares[:, np.newaxis])
        if by_slice:
            squares = squares + means[:, :, np.newaxis] * means[:, np.newaxis]
        reweighting = self.squares and self._reweighting(self.squares, shares)
        return Eigenbasis(
            self.directions, self.n * shares, self.groups, means, squares, reweighting
        )

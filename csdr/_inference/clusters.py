"""Tests for rows that come in clusters.

Each statistic is the squared length of a sum over the clusters. Its null law is the one that it has
when the sign of each cluster's term is flipped at random. That needs the rows, so the tests are
made during the fit, and only their outcomes are kept.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdr._design.kernels import Kernel, NullLaw
from csdr._inference.chi_square import ChiSquare
from csdr._native._labels import count
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices, Labels, totals_by

MOST_UNITS = 512  # further clusters are pooled, to bound the work
MOST_DIMENSIONS = 10
CUMULATIVE_SLICES = 10  # stand for CUME's many


class ClusteredRows(NamedTuple):
    scores: Floats  # on all the kernel's directions
    shares: Floats  # of the weight
    slices: Labels
    groups: Labels  # of the slices that are compared
    clusters: Indices
    tilts: Floats | None
    residual_axes: Floats  # in each column, the one that only that feature reaches


class Clustered(NamedTuple):
    dimensions: Floats  # a `ChiSquare` in each row, for each null dimension
    features: Floats  # and for each feature
    signal: Floats  # for sets of features under SIR: the statistic's matrix, and its null mean
    noise: Floats
    spreads: Floats  # and the variance of each feature's statistic, over its squared mean

    def of_features(self, axes: Floats, features: Indices) -> ChiSquare | None:
        """None if it cannot be had from what was kept."""
        if len(features) == 1:
            return ChiSquare(*self.features[features[0]])
        if not self.signal.size:
            return None
        noise = axes.T @ self.noise @ axes
        variance = (noise**2).sum() * self.spreads[features].mean()
        return ChiSquare.moved(np.trace(axes.T @ self.signal @ axes), noise.trace(), variance)


class _Adder:
    """Adds up values by cluster, for each contrast of the slices."""

    def __init__(self, kernel: Kernel, rows: ClusteredRows) -> None:
        slices, groups = rows.slices, rows.groups
        if not kernel.fits_slices:
            parts = 1 if rows.tilts is not None else min(CUMULATIVE_SLICES, count(slices))
            slices, groups = slices * parts // count(slices), np.zeros(parts, np.int32)
        self.units, self.rows, self.slices = rows.clusters % MOST_UNITS, rows, slices
        self.size = int(self.units.max()) + 1
        check_memory(3 * self.size * len(groups) * rows.scores.shape[1], "Use fewer slices")
        self.group_of_row = groups[slices]
        self.roots = np.sqrt(totals_by(slices, rows.shares))
        constants = np.eye(count(groups))[groups] * self.roots[:, np.newaxis]
        self.constants = constants / np.linalg.norm(constants, axis=0)
        self.by_group = _adder(self.group_of_row, rows.shares, count(groups))
        self.by_unit = _adder(self.units, rows.shares, self.size)
        cells = self.units * len(groups) + slices
        self.by_cell = _adder(cells, rows.shares / self.roots[slices], self.size * len(groups))
        self.unit_shares = totals_by(self.units, rows.shares)
        self.unit_means = self.by_unit @ rows.scores / self.unit_shares[:, np.newaxis]

    def contrasts(self, values: Floats, leading: Floats | None = None) -> Floats:
        """By cluster, slice and column: the sums, less those of the constant and `leading`."""
        means = self.by_group @ values / self.by_group.sum(axis=1)[:, np.newaxis]
        sums = self.by_cell @ (values - means[self.group_of_row])
        sums = sums.reshape(self.size, len(self.roots), -1)
        for used in self.constants, leading:
            sums = sums if used is None else sums - used @ (used.T @ sums)
        return sums

    def products(self, first: Floats, second: Floats) -> Floats:
        """The same for the products of one score with some others, or pHd's tilted sums."""
        tilts, shares = self.rows.tilts, self.rows.shares
        values = first[:, np.newaxis] * second
        if tilts is None:
            return self.contrasts(values)
        tilts = tilts / np.abs(tilts).max()
        values = (values - shares @ values) * tilts[:, np.newaxis]
        values -= (shares * tilts @ first) * second + np.outer(first, shares * tilts @ second)
        return self.by_unit @ values

    def shortfall(self, fitted: Floats) -> float:
        """What centring, and fitting these columns of the clusters' means, leave of the noise."""
        leverages = self.unit_shares * (1 + (fitted**2).sum(axis=1))
        return max(1 - float(self.unit_shares @ leverages), 1 / self.size)


def _adder(labels: Labels | Indices, weights: Floats, size: int) -> csr_array:
    return csr_array((weights, (labels, np.arange(len(labels)))), (size, len(labels)))


def _gram(sums: Floats) -> Floats:
    flat = sums.reshape(len(sums), -1)
    return flat @ flat.T


def _flipped(gram: Floats, shortfall: float) -> ChiSquare:
    """From the first three moments of the sum of the entries, under flips of sign."""
    gram = gram / (gram.trace() or 1)
    pairs = gram - np.diag(gram.diagonal())
    two, three = (pairs**2).sum(), (pairs @ pairs * pairs).sum()
    df = two**3 / three**2 if three > 1e-100 else 0
    return ChiSquare.moved(shortfall * gram.sum(), gram.trace(), 2 * two, df)


def measure_clusters(kernel: Kernel, rows: ClusteredRows) -> Clustered:
    adder, none = _Adder(kernel, rows), np.empty((0, 0))
    if not kernel.second_order:
        return _of_means(adder)
    with_means = kernel.null_law is NullLaw.SECOND_MOMENTS
    features = [
        _flipped(
            _gram(adder.products(rows.scores @ axis, rows.scores)),
            adder.shortfall(adder.unit_means[:, :0]),
        )
        for axis in rows.residual_axes.T
    ]
    dimensions = list(_of_second_moments(adder, with_means))[::-1]
    return Clustered(np.array(dimensions), np.array(features), none, none, none)


def _of_second_moments(adder: _Adder, with_means: bool) -> Iterator[ChiSquare]:
    """From the last null dimension to the first, each adding a row and a column of the matrix."""
    scores, gram = adder.rows.scores, np.zeros((adder.size, adder.size))
    for k in reversed(range(scores.shape[1])):
        sums = adder.products(scores[:, k], scores[:, k:])
        sums[..., 1:] *= 2**0.5
        gram += _gram(sums) + (2 * _gram(adder.contrasts(scores[:, [k]])) if with_means else 0)
        if k < MOST_DIMENSIONS:
            yield _flipped(gram, adder.shortfall(adder.unit_means[:, :0]))


def _of_means(adder: _Adder) -> Clustered:
    rows, means = adder.rows, adder.unit_means
    sums = adder.contrasts(rows.scores)
    total, rank = sums.sum(axis=0), rows.scores.shape[1]
    limit = min(rank, len(total) - adder.constants.shape[1], MOST_DIMENSIONS)
    dimensions = [
        _flipped(
            _gram(adder.contrasts(rows.scores[:, k:], np.linalg.qr(total[:, :k])[0])),
            adder.shortfall(means[:, :k]),
        )
        for k in range(limit)
    ]

    # A row adds its residual times its slice's contrast, less what the features explain of that.
    fitted, features, spreads = rows.scores @ total.T, [], []
    for axis in rows.residual_axes.T:
        own = rows.scores @ axis
        others = fitted - np.outer(own, total @ axis)
        terms = sums @ axis - adder.by_unit @ (others * own[:, np.newaxis])
        rest = means - np.outer(means @ axis, axis)
        gram = _gram(terms)
        features.append(_flipped(gram, adder.shortfall(rest)))
        spreads.append(
            2 * ((gram**2).sum() - (gram.diagonal() ** 2).sum()) / (gram.trace() ** 2 or 1)
        )
    # Under the null the tested features' own fit is noise too.
    noise = total.T @ total * (adder.unit_shares @ adder.unit_shares)
    for h, own in enumerate(fitted.T):
        terms = sums[:, h] - adder.by_unit @ (rows.scores * own[:, np.newaxis])
        noise += terms.T @ terms / adder.shortfall(means)
    return Clustered(
        np.array(dimensions), np.array(features), total.T @ total, noise, np.array(spreads)
    )

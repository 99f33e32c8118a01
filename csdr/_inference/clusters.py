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
        self.units, self.rows = rows.clusters % MOST_UNITS, rows
        self.size = int(self.units.max()) + 1
        check_memory(3 * self.size * len(groups) * rows.scores.shape[1], "Use fewer slices")
        self.roots = np.sqrt(totals_by(slices, rows.shares))
        constants = np.eye(count(groups))[groups] * self.roots[:, np.newaxis]
        self.constants = constants / np.linalg.norm(constants, axis=0)
        self.by_unit = _adder(self.units, rows.shares, self.size)
        cells = self.units * len(groups) + slices
        self.by_cell = _adder(cells, rows.shares / self.roots[slices], self.size * len(groups))
        self.cell_sizes = self.by_cell.sum(axis=1).reshape(self.size, -1, 1)
        self.unit_shares = totals_by(self.units, rows.shares)
        self.unit_means = self.by_unit @ rows.scores / self.unit_shares[:, np.newaxis]

    def contrasts(self, factors: Floats | None = None) -> Floats:
        """By cluster, slice and score, the sums of the scores times each row's factor.

        What the groups' means and the clusters' constants explain of them is taken out.
        """
        sums = _times(self.by_cell, factors) @ self.rows.scores
        sums = sums.reshape(self.size, len(self.roots), -1)
        means = self.constants @ (self.constants.T @ sums.sum(axis=0)) / self.roots[:, np.newaxis]
        sums -= self.cell_sizes * means
        return _without(self.constants, sums)

    def products(self, axes: Floats) -> Iterator[Floats]:
        """The same for the products of each of these axes with all, or pHd's tilted sums."""
        tilts, shares, scores = self.rows.tilts, self.rows.shares, self.rows.scores
        if tilts is None:
            yield from map(self.contrasts, axes @ scores.T)
            return
        tilts = tilts / np.abs(tilts).max()
        trend, covariance = shares * tilts @ scores, scores.T * shares @ scores
        totals, unit_tilts = self.unit_means * self.unit_shares[:, np.newaxis], self.by_unit @ tilts
        for axis, own in zip(axes, axes @ scores.T, strict=True):
            sums = _times(self.by_unit, own * tilts) @ scores
            sums -= np.outer(unit_tilts, covariance @ axis)
            yield sums - (trend @ axis) * totals - np.outer(totals @ axis, trend)

    def shortfall(self, fitted: Floats) -> float:
        """What centring, and fitting these columns of the clusters' means, leave of the noise."""
        leverages = self.unit_shares * (1 + (fitted**2).sum(axis=1))
        return max(1 - float(self.unit_shares @ leverages), 1 / self.size)


def _adder(labels: Labels | Indices, weights: Floats, size: int) -> csr_array:
    return csr_array((weights, (labels, np.arange(len(labels)))), (size, len(labels)))


def _times(adder: csr_array, factors: Floats | None) -> csr_array:
    """The adder of rows that are first multiplied by these."""
    if factors is None:
        return adder
    return csr_array(
        (adder.data * factors[adder.indices], adder.indices, adder.indptr), adder.shape
    )


def _without(columns: Floats, sums: Floats) -> Floats:
    return sums - columns @ (columns.T @ sums)


def _gram(sums: Floats) -> Floats:
    flat = sums.reshape(len(sums), -1)
    return flat @ flat.T


class _Flips(NamedTuple):
    """Of the sum of the clusters' products, in units of its mean under flips of sign."""

    observed: float
    two: float  # the traces of the square and the cube of the products of different clusters
    three: float

    @classmethod
    def of_gram(cls, gram: Floats) -> "_Flips":
        pairs = gram / (gram.trace() or np.inf)
        observed = pairs.sum()
        np.fill_diagonal(pairs, 0)
        return cls(observed, float(np.vdot(pairs, pairs)), float(np.vdot(pairs @ pairs.T, pairs)))

    @classmethod
    def of_terms(cls, sums: Floats) -> "_Flips":
        terms = sums.reshape(len(sums), -1)
        if 4 * terms.shape[1] > len(terms):
            return cls.of_gram(_gram(terms))
        terms = terms / (np.linalg.norm(terms) or np.inf)  # the short side has the same traces
        own, square, total = np.vecdot(terms, terms), terms.T @ terms, terms.sum(axis=0)
        cubes = np.vdot(square @ square, square) - 3 * own @ np.vecdot(terms @ square, terms)
        two = max(np.vdot(square, square) - own @ own, 0)
        return cls(total @ total, two, cubes + 2 * own**2 @ own)

    def test(self, shortfall: float) -> ChiSquare:
        df = self.two**3 / self.three**2 if self.three > 1e-14 else 0
        return ChiSquare.moved(shortfall * self.observed, 1.0, 2 * self.two, df)


def measure_clusters(kernel: Kernel, rows: ClusteredRows) -> Clustered:
    adder, none = _Adder(kernel, rows), np.empty((0, 0))
    if not kernel.second_order:
        return _of_means(adder)
    shortfall = adder.shortfall(adder.unit_means[:, :0])
    features = list(map(_Flips.of_terms, adder.products(rows.residual_axes.T)))
    dimensions = list(_of_second_moments(adder, kernel.null_law is NullLaw.SECOND_MOMENTS))[::-1]
    by_dimension, by_feature = (
        np.array([own.test(shortfall) for own in flips]) for flips in (dimensions, features)
    )
    return Clustered(by_dimension, by_feature, none, none, none)


def _of_second_moments(adder: _Adder, with_means: bool) -> Iterator[_Flips]:
    """From the last null dimension to the first, each adding a row and a column of the matrix."""
    axes, gram = np.eye(adder.rows.scores.shape[1]), np.zeros((adder.size, adder.size))
    means = adder.contrasts()
    for k, products in zip(reversed(range(len(axes))), adder.products(axes[::-1]), strict=True):
        sums = products[..., k:]
        sums[..., 1:] *= 2**0.5
        gram += _gram(np.dstack([sums, 2**0.5 * means[..., k]]) if with_means else sums)
        if k < MOST_DIMENSIONS:
            yield _Flips.of_gram(gram)


def _of_means(adder: _Adder) -> Clustered:
    rows, means, sums = adder.rows, adder.unit_means, adder.contrasts()
    total, axes = sums.sum(axis=0), rows.residual_axes
    limit = min(len(axes), len(total) - adder.constants.shape[1], MOST_DIMENSIONS)
    dimensions = []
    for k in range(limit):
        terms = _without(np.linalg.qr(total[:, :k])[0], sums[..., k:])
        dimensions.append(_Flips.of_terms(terms).test(adder.shortfall(means[:, :k])))

    # A row adds its residual times its slice's contrast, less what the features explain of that.
    for h, fitted in enumerate(total @ rows.scores.T):
        sums[:, h] -= _times(adder.by_unit, fitted) @ rows.scores
    # Under the null the tested features' own fit is noise too.
    flat = sums.reshape(-1, len(axes))
    noise = total.T @ total * (adder.unit_shares @ adder.unit_shares)
    noise += flat.T @ flat / adder.shortfall(means)
    squares = adder.by_unit @ np.square(rows.scores @ axes)
    by_feature = np.moveaxis(sums @ axes + squares[:, np.newaxis] * (total @ axes), 2, 0)
    features, spreads = [], []
    for axis, terms in zip(axes.T, by_feature, strict=True):
        flips = _Flips.of_terms(terms)
        features.append(flips.test(adder.shortfall(means - np.outer(means @ axis, axis))))
        spreads.append(2 * flips.two)
    return Clustered(
        np.array(dimensions), np.array(features), total.T @ total, noise, np.array(spreads)
    )

"""The soft envelope's features: smooth functions of y, of W and of both, made without X.

docs/soft-envelope.md lists them. Throughout, a feature is a row of an array.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.catalogue import EMPTY, Catalogue, Kind, catalogue
from csdr._design.hazard import Hazard
from csdr._design.index import TINY, Index, fit_index
from csdr._design.kernels import Kernel
from csdr._native import _core, _quantiles, _scores
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices, Labels

N_KNOTS = 32
MOST_W_LEVELS = 12  # only the commonest levels of a column of W get an indicator
# Bounds in robust standard deviations. A normal y is all but untouched, so a linear one stays
# linear. W is held closer, as its few far rows would set its slope. Products get a soft bound.
Y_BOUND, W_BOUND, SOFT_BOUND = 4.0, 2.5, 1.5
N_WAVES = 9  # half-periods of y's rank: what ten slices can see. Smoother features cover two.
FARTHEST = 1e150  # weighted sums of such values stay finite
CHUNK_ROWS = 1 << 13  # so that temporaries stay in cache


Group = tuple[Kind, Floats]  # features that share their evidence


def softened(z: Floats) -> Floats:
    out = np.empty_like(z)
    _scores.soft_clip(z[0], SOFT_BOUND, out[0])
    return out


class Levels(NamedTuple):
    """The rule for a column of levels. NaN is a level too."""

    levels: Floats
    shares: Floats

    def indicators(self, values: Floats) -> Floats:
        both_missing = np.isnan(self.levels)[:, np.newaxis] & np.isnan(values)
        return ((self.levels[:, np.newaxis] == values) | both_missing).astype(np.float64)

    def main(self, values: Floats) -> Floats:
        return self.indicators(values) / np.sqrt(self.shares)[:, np.newaxis]

    def of_y(self, values: Floats) -> tuple[Floats, list[Group]]:
        main = self.main(values)
        return main, [(Kind.Y, main)]

    def of_w(self, values: Floats) -> list[Group]:
        return [(Kind.MAIN, self.indicators(values))]


class Scores(NamedTuple):
    """The rule for a numeric column."""

    ranks: tuple[Floats, Floats, Floats] | None  # knots, with the rank and its cosine at each
    centre: float
    spread: float
    has_gaps: bool

    def main(self, values: Floats, bound: float = Y_BOUND) -> Floats:
        out = np.empty((1, len(values)))
        _scores.robust_z(values, self.centre, self.spread, bound, out[0])
        return out

    def of_y(self, values: Floats) -> tuple[Floats, list[Group]]:
        z = self.main(values)
        rank, waves = z.copy(), np.zeros((N_WAVES, len(values)))
        if self.ranks:
            _scores.rank_scores(values, *self.ranks, rank[0], waves)
        even = softened(z) ** 2
        return z, [(Kind.Y, rank), (Kind.Y_EVEN, even), (Kind.Y_VALUE, z), (Kind.Y_WAVE, waves[2:])]

    def of_w(self, values: Floats) -> list[Group]:
        z = self.main(values, W_BOUND)
        groups = [(Kind.MAIN, z), (Kind.CURVE, softened(z) ** 2)]
        if self.has_gaps:
            groups.append((Kind.GAP, np.isnan(values)[np.newaxis].astype(np.float64)))
        return groups


Rule = Levels | Scores


def _fit_rule(variable: Variable, weights: Floats | None, most_levels: int | None) -> Rule:
    values = variable.values
    distinct = _quantiles.few_distinct(values, len(variable.levels or ()) or 2)
    if distinct is not None:
        totals = np.bincount(_quantiles.label(values, distinct), weights, len(distinct) + 2)
        shares = (totals / totals.sum()).round(12)
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)][:most_levels]
        return Levels(np.append(distinct, [np.nan, np.nan])[order], shares[order])
    quantiles = _quantiles.quantiles(values, weights, N_KNOTS).clip(-FARTHEST, FARTHEST)
    centre = float(quantiles[N_KNOTS // 2 - 1] + quantiles[N_KNOTS // 2]) / 2
    deviation = float(np.abs(quantiles - centre).sum()) / N_KNOTS
    seen = ~np.isnan(values)
    if deviation == 0:
        own = None if weights is None else weights[seen]
        deviation = float(
            np.average(np.abs(values[seen].clip(-FARTHEST, FARTHEST) - centre), weights=own)
        )
    # A value that fills several quantiles gets their middle rank.
    first, after = quantiles.searchsorted(quantiles), quantiles.searchsorted(quantiles, "right")
    starts = first == np.arange(N_KNOTS)
    middle = (first + after)[starts] / (2 * N_KNOTS)
    ranks = (quantiles[starts], middle, np.cos(np.pi * middle)) if len(middle) > 1 else None
    return Scores(ranks, centre, deviation / 0.8, not seen.all())  # E|z| is 0.8 for a normal z


class Basis(NamedTuple):
    """The rules that make features, with the rows to which they are to be applied."""

    targets: Targets
    y_rules: list[Rule | Hazard]
    w_rules: list[Rule]
    w_index: Index | None
    oddness: float | None  # if y is one column of numbers, its negentropy
    catalogue: Catalogue

    @property
    def width(self) -> int:
        return self.catalogue.width

    def take(self, rows: slice | Indices) -> "Basis":
        return self._replace(targets=self.targets.take(rows))

    def to_array(self) -> Floats:
        out = np.empty((self.width, len(self.targets.y[0].values)))
        for rows, part in _chunks(self.targets):
            groups = self._replace(targets=part).feature_groups()[: self.catalogue.n_groups]
            np.concatenate([features for _, features in groups], out=out[:, rows])
        return out.T

    def method(
        self, kernel: Kernel, size: float, spread: Floats | None = None, dimension: int = 1
    ) -> _core.Method:
        return _core.Method.soft(
            kernel.compiled, *self.catalogue.arrays, self.oddness, size, spread, dimension
        )

    def index_of_w(self) -> Floats:
        assert self.w_index is not None
        return self.w_index.of(_terms(_w_groups(self.w_rules, self.targets)))[0]

    def index_slices(self, edges: Floats) -> Labels:
        parts = (self._replace(targets=part).index_of_w() for _, part in _chunks(self.targets))
        return np.concatenate([_quantiles.label(index, edges) for index in parts])

    def feature_groups(self) -> list[Group]:
        parts = [r.of_y(y.values) for r, y in zip(self.y_rules, self.targets.y, strict=True)]
        groups = [group for _, own in parts for group in own]
        if self.w_index is not None:
            main = np.concatenate([main for main, _ in parts])
            z = main if len(main) == 1 else self.w_index.y_weights[np.newaxis] @ main
            of_w = _w_groups(self.w_rules, self.targets)
            groups += of_w + _products(z, self.w_index.of(_terms(of_w)), of_w)
        return sorted(groups, key=lambda group: group[0])


def _products(z: Floats, index: Floats, of_w: list[Group]) -> list[Group]:
    t, s = softened(z), softened(index)
    square = s * s
    return [
        (Kind.INDEX, index),
        (Kind.SURFACE, np.concatenate([t * s, square])),
        (Kind.SURFACE, np.concatenate([t * square, t * t * s, square * s])),
        *((Kind.SLOPE, t * features) for kind, features in of_w if kind == Kind.MAIN),
        *((Kind.GAP, t * features) for kind, features in of_w if kind == Kind.GAP),
    ]


def _w_groups(rules: list[Rule], targets: Targets) -> list[Group]:
    return [g for rule, w in zip(rules, targets.w, strict=True) for g in rule.of_w(w.values)]


def _terms(of_w: list[Group]) -> Floats:
    return np.concatenate([features for _, features in of_w])


def _chunks(targets: Targets) -> Iterator[tuple[slice, Targets]]:
    n_rows = len(targets.y[0].values)
    for start in range(0, n_rows, CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        yield rows, targets if n_rows <= CHUNK_ROWS else targets.take(rows)


def fit_basis(targets: Targets) -> Basis:
    terms = sum(min(len(w.levels), MOST_W_LEVELS) if w.levels else 3 for w in targets.w)
    terms += 13 * len(targets.y)
    check_memory(4 * terms * (terms + CHUNK_ROWS), "Pass fewer columns of W or of y")
    y_rules = [
        Hazard.of(y.values, targets.weights) if y.censored else _fit_rule(y, targets.weights, None)
        for y in targets.y
    ]
    w_rules = [_fit_rule(w, targets.weights, MOST_W_LEVELS) for w in targets.w]
    n_levels = sum(len(rule.levels) for rule in y_rules if isinstance(rule, Levels))
    check_memory(4 * n_levels * (n_levels + CHUNK_ROWS), "Merge some of y's levels")
    index, oddness = _survey(targets, y_rules, w_rules)
    basis = Basis(targets, y_rules, w_rules, index, oddness, EMPTY)
    groups = tuple((kind, len(rows)) for kind, rows in basis.take(slice(1)).feature_groups())
    return basis._replace(catalogue=catalogue(groups, targets.size.effective, oddness is not None))


def _survey(
    targets: Targets, y_rules: list[Rule | Hazard], w_rules: list[Rule]
) -> tuple[Index | None, float | None]:
    """The index of W and the oddness of y, from one pass over the two."""
    products = sums = powers = np.zeros(1)
    for _, part in _chunks(targets):
        of_w = _w_groups(w_rules, part)
        main = [rule.main(y.values) for rule, y in zip(y_rules, part.y, strict=True)]
        rows = np.concatenate([*main, *(features for _, features in of_w)])
        weighted = rows if part.weights is None else rows * part.weights
        products, sums = products + weighted @ rows.T, sums + weighted.sum(axis=1)
        cubes = weighted[0] * rows[0] * rows[0]
        powers = powers + np.array([cubes.sum(), cubes @ rows[0]])
    total, count = targets.size.total, sum(map(len, main))
    mean = sums / total
    covariance = products / total - mean * mean[:, np.newaxis]
    oddness = None
    if count == 1 and isinstance(y_rules[0], Scores):
        oddness = _negentropy(float(mean[0]), float(covariance[0, 0]), *(powers / total).tolist())
    if not of_w:
        return None, oddness
    curved = np.array([kind == Kind.CURVE for kind, features in of_w for _ in features])
    return fit_index(mean, covariance, curved, targets.size.effective), oddness


def _negentropy(mean: float, variance: float, cube: float, fourth: float) -> float:
    """From moments about 0, by Jones and Sibson's (1987) series. Light tails do no harm."""
    variance = max(variance, TINY)
    third = cube - 3 * mean * variance - mean**3
    fourth -= 4 * mean * third + 6 * mean**2 * variance + mean**4
    return third**2 / variance**3 / 12 + max(fourth / variance**2 - 3, 0) ** 2 / 48

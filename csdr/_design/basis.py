"""The soft envelope's features: smooth functions of y, of W and of both, made without X.

docs/soft-envelope.md lists them. Throughout, a feature is a row of an array.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from csdr._data.targets import Targets
from csdr._data.variables import MOST_NUMERIC_LEVELS, Variable
from csdr._design.kernels import Kernel
from csdr._native import _core, _quantiles, _scores
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices, Labels

N_KNOTS = 32
MOST_W_LEVELS = 12  # only the commonest levels of a column of W get an indicator
MILD, FIRM = 4.0, 1.5  # bounds of the two soft clips, in robust standard deviations
N_WAVES = 9  # half-periods of y's rank: what ten slices can see. Smoother features cover two.
CURVE_DOUBT = 8.0  # the t^2 that halves a curved term of the index; it is 1 for the others
ROWS_PER_FEATURE = 4  # with fewer rows, the last kinds are left out
CHUNK_ROWS = 1 << 13  # so that temporaries stay in cache
TINY = 1e-9


class Kind(IntEnum):
    """In the order in which features are orthogonalised. Those before INDEX involve y alone."""

    Y = 0
    Y_EVEN = 1
    Y_SHAPE = 2
    Y_WAVE = 3
    INDEX = 4
    SURFACE = 5
    GAP = 6
    MAIN = 7
    SLOPE = 8
    CURVE = 9
    RAW = 10


PRIOR_PENALTY = np.array([0.5, 10, 60, 100, 10, 40, 40, 1000, 1000, 1000, 1000])  # by kind

Group = tuple[Kind, Floats]  # features that share their evidence


def clipped(z: Floats, bound: float) -> Floats:
    out = np.empty_like(z)
    _scores.soft_clip(z[0], bound, out[0])
    return out


class Levels(NamedTuple):
    """The rule for a column of levels. NaN is a level too."""

    levels: Floats
    shares: Floats

    def indicators(self, values: Floats) -> Floats:
        both_missing = np.isnan(self.levels)[:, np.newaxis] & np.isnan(values)
        return ((self.levels[:, np.newaxis] == values) | both_missing).astype(np.float64)

    def of_y(self, values: Floats) -> tuple[Floats, list[Group]]:
        indicators = self.indicators(values)
        return indicators / np.sqrt(self.shares)[:, np.newaxis], [(Kind.Y, indicators)]

    def of_w(self, values: Floats) -> list[Group]:
        return [(Kind.MAIN, self.indicators(values))]


class Scores(NamedTuple):
    """The rule for a numeric column."""

    ranks: tuple[Floats, Floats, Floats] | None  # knots, with the normal score and cosine at each
    centre: float
    spread: float
    has_gaps: bool

    def z(self, values: Floats) -> Floats:
        out = np.empty((1, len(values)))
        _scores.robust_z(values, self.centre, self.spread, out[0])
        return out

    def of_y(self, values: Floats) -> tuple[Floats, list[Group]]:
        z = self.z(values)
        normal, waves = np.zeros_like(z), np.zeros((N_WAVES, len(values)))
        if self.ranks:
            _scores.rank_scores(values, *self.ranks, normal[0], waves)
        return z, [
            (Kind.Y, normal),
            (Kind.Y_EVEN, clipped(z, FIRM) ** 2),
            (Kind.Y_SHAPE, clipped(z, MILD)),
            (Kind.Y_SHAPE, z),
            (Kind.Y_WAVE, waves[2:]),
        ]

    def of_w(self, values: Floats) -> list[Group]:
        z = self.z(values)
        groups = [(Kind.MAIN, clipped(z, MILD)), (Kind.CURVE, clipped(z, FIRM) ** 2), (Kind.RAW, z)]
        if self.has_gaps:
            groups.append((Kind.GAP, np.isnan(values)[np.newaxis].astype(np.float64)))
        return groups


Rule = Levels | Scores


def _fit_rule(
    variable: Variable, weights: Floats | None, most_levels: int | None, few: int
) -> Rule:
    values = variable.values
    distinct = _quantiles.few_distinct(values, len(variable.levels or ()) or few)
    if distinct is not None:
        totals = np.bincount(_quantiles.label(values, distinct), weights, len(distinct) + 2)
        shares = (totals / totals.sum()).round(12)
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)][:most_levels]
        return Levels(np.append(distinct, [np.nan, np.nan])[order], shares[order])
    quantiles = _quantiles.quantiles(values, weights, N_KNOTS)
    centre = float(quantiles[N_KNOTS // 2 - 1] + quantiles[N_KNOTS // 2]) / 2
    deviation = float(np.abs(quantiles - centre).sum()) / N_KNOTS
    seen = ~np.isnan(values)
    if deviation == 0:
        own = None if weights is None else weights[seen]
        deviation = float(np.average(np.abs(values[seen] - centre), weights=own))
    # A value that fills several quantiles gets their middle rank.
    first, after = quantiles.searchsorted(quantiles), quantiles.searchsorted(quantiles, "right")
    starts = first == np.arange(N_KNOTS)
    middle = (first + after)[starts] / (2 * N_KNOTS)
    ranks = (quantiles[starts], ndtri(middle), np.cos(np.pi * middle)) if len(middle) > 1 else None
    return Scores(ranks, centre, deviation / 0.8, not seen.all())  # E|z| is 0.8 for a normal z


class Basis(NamedTuple):
    """The rules that make features, with the rows to which they are to be applied."""

    targets: Targets
    y_rules: list[Rule]
    w_rules: list[Rule]
    y_weights: Floats  # combine y's main features into one score
    slope: Floats  # with the intercept, combines W's terms into one index of unit variance
    intercept: float
    kinds: Labels
    groups: Labels

    @property
    def width(self) -> int:
        return len(self.kinds)

    def take(self, rows: slice | Indices) -> "Basis":
        return self._replace(targets=self.targets.take(rows))

    def to_array(self) -> Floats:
        out = np.empty((self.width, len(self.targets.y[0].values)))
        for rows, part in _chunks(self.targets):
            groups = self._replace(targets=part).feature_groups()[: self.groups[-1] + 1]
            np.concatenate([features for _, features in groups], out=out[:, rows])
        return out.T

    def method(self, kernel: Kernel, *, resampled: bool = False) -> _core.Method:
        kinds = self.kinds
        of_y, size = int(kinds.searchsorted(Kind.INDEX)), self.targets.size.effective
        if resampled:
            size /= 2  # a resample carries the sample's noise as well as its own
        places = kinds.searchsorted(kinds).astype(np.int32)
        return _core.Method.soft(
            kernel.compiled, places, self.groups, PRIOR_PENALTY[kinds], of_y, size
        )

    def index_slices(self, edges: Floats) -> Labels:
        parts = (self._index(_w_groups(self.w_rules, part)) for _, part in _chunks(self.targets))
        return np.concatenate([_quantiles.label(index[0], edges) for index in parts])

    def feature_groups(self) -> list[Group]:
        main, of_y = _y_groups(self.y_rules, self.targets)
        of_w = _w_groups(self.w_rules, self.targets)
        z = main if len(main) == 1 else self.y_weights[np.newaxis] @ main
        index = self._index(of_w)
        mild, firm, s = clipped(z, MILD), clipped(z, FIRM), clipped(index, FIRM)
        square = s * s
        of_both = [
            (Kind.INDEX, index),
            (Kind.SURFACE, np.concatenate([mild * s, square])),
            (Kind.SURFACE, np.concatenate([mild * square, firm * firm * s, square * s])),
            *((Kind.SLOPE, mild * features) for kind, features in of_w if kind == Kind.MAIN),
        ]
        gaps = [(Kind.GAP, mild * features) for kind, features in of_w if kind == Kind.GAP]
        return sorted(of_y + of_both + of_w + gaps, key=lambda group: group[0])

    def _index(self, of_w: list[Group]) -> Floats:
        return self.slope[np.newaxis] @ _terms(of_w) + self.intercept


def _y_groups(rules: list[Rule], targets: Targets) -> tuple[Floats, list[Group]]:
    parts = [rule.of_y(y.values) for rule, y in zip(rules, targets.y, strict=True)]
    return np.concatenate([main for main, _ in parts]), [g for _, groups in parts for g in groups]


def _w_groups(rules: list[Rule], targets: Targets) -> list[Group]:
    return [g for rule, w in zip(rules, targets.w, strict=True) for g in rule.of_w(w.values)]


def _terms(of_w: list[Group]) -> Floats:
    return np.concatenate([features for kind, features in of_w if kind != Kind.RAW])


def _chunks(targets: Targets) -> Iterator[tuple[slice, Targets]]:
    for start in range(0, len(targets.y[0].values), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        yield rows, targets.take(rows)


def fit_basis(targets: Targets, few: int = MOST_NUMERIC_LEVELS) -> Basis:
    terms = sum(min(len(w.levels), MOST_W_LEVELS) if w.levels else 3 for w in targets.w)
    terms += 13 * len(targets.y)
    check_memory(4 * terms * (terms + CHUNK_ROWS), "Pass fewer columns of W or of y")
    y_rules = [_fit_rule(y, targets.weights, None, few) for y in targets.y]
    w_rules = [_fit_rule(w, targets.weights, MOST_W_LEVELS, few) for w in targets.w]
    n_levels = sum(len(rule.levels) for rule in y_rules if isinstance(rule, Levels))
    check_memory(4 * n_levels * (n_levels + CHUNK_ROWS), "Merge some of y's levels")
    n = targets.size.effective
    y_weights, slope, intercept = _fit_index(targets, y_rules, w_rules)
    unknown = np.empty(0, np.int32)
    basis = Basis(targets, y_rules, w_rules, y_weights, slope, intercept, unknown, unknown)

    groups = basis.take(slice(1)).feature_groups()
    sizes = [len(features) for _, features in groups]
    kinds = np.array([kind for kind, _ in groups], np.int32).repeat(sizes)
    kept = (kinds <= Kind.INDEX) | (kinds.searchsorted(kinds, "right") <= n / ROWS_PER_FEATURE)
    numbers = np.arange(len(groups), dtype=np.int32).repeat(sizes)
    return basis._replace(kinds=kinds[kept], groups=numbers[kept])


def _fit_index(
    targets: Targets, y_rules: list[Rule], w_rules: list[Rule]
) -> tuple[Floats, Floats, float]:
    """Regress a score of y on W's terms, by a ridge that eases off for the clear ones."""
    products = sums = np.zeros(1)
    for _, part in _chunks(targets):
        of_w = _w_groups(w_rules, part)
        main = [_main(rule, y.values) for rule, y in zip(y_rules, part.y, strict=True)]
        rows = np.concatenate([*main, _terms(of_w)])
        weighted = rows if part.weights is None else rows * part.weights
        products, sums = products + weighted @ rows.T, sums + weighted.sum(axis=1)
    n, count = targets.size.effective, sum(map(len, main))
    mean = sums / targets.size.total
    covariance = products / targets.size.total - mean * mean[:, np.newaxis]

    scale = np.sqrt(np.abs(covariance.diagonal()[count:]) + TINY)
    gram = covariance[count:, count:] / (scale * scale[:, np.newaxis])
    cross = covariance[:count, count:] / scale
    y_weights = np.ones(1) if count == 1 else np.linalg.eigh(cross @ cross.T)[1][:, -1]
    cross, variance = y_weights @ cross, y_weights @ covariance[:count, :count] @ y_weights

    pilot = np.linalg.solve(gram + np.diag(np.full(len(gram), gram.trace() / n + TINY)), cross)
    noise = abs(variance - pilot @ cross) / n + TINY
    doubt = [
        CURVE_DOUBT if kind == Kind.CURVE else 1 for kind, f in of_w if kind != Kind.RAW for _ in f
    ]
    slope = np.linalg.solve(gram + np.diag(np.multiply(doubt, noise) / (pilot**2 + TINY)), cross)
    size = slope @ gram @ slope
    slope = slope / (scale * np.sqrt(size)) if size > TINY**3 else np.zeros_like(slope)
    return y_weights, slope, -float(slope @ mean[count:])


def _main(rule: Rule, values: Floats) -> Floats:
    return rule.of_y(values)[0] if isinstance(rule, Levels) else clipped(rule.z(values), MILD)

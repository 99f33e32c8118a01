"""The soft envelope's features: smooth functions of y, of W and of both, made without X.

docs/soft-envelope.md lists them. Throughout, a feature is a row of an array. A numeric y may be a
stack of responses, and then whatever depends on it has that leading axis too.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.catalogue import EMPTY, Catalogue, Kind, catalogue
from csdr._design.hazard import Hazard
from csdr._design.index import TINY, Index, fit_index
from csdr._design.kernels import Kernel
from csdr._native import _core, _quantiles, _scores
from csdr._support.resources import check_memory, in_order
from csdr._support.typing import Floats, Indices, Labels

N_KNOTS = 32
MOST_W_LEVELS = 12  # only the commonest levels of a column of W get an indicator
# Bounds in robust standard deviations. A normal y is all but untouched, so a linear one stays
# linear. W is held closer, as its few far rows would set its slope. Products get a soft bound.
Y_BOUND, W_BOUND, SOFT_BOUND = 4.0, 2.5, 1.5
N_WAVES = 9  # half-periods of y's rank: what ten slices can see. Smoother features cover two.
FARTHEST = 1e150  # weighted sums of such values stay finite
CHUNK_ROWS = 1 << 14  # so that temporaries stay in cache
SURVEY_ROWS = 1 << 16  # the same over all the columns, where each makes only a few features


Group = tuple[Kind, Floats]  # features that share their evidence


def _rows(values: Floats) -> Floats:
    return np.ascontiguousarray(values).reshape(math.prod(values.shape[:-1]), values.shape[-1])


def _joined(features: list[Floats], out: Floats | None = None) -> Floats:
    """The first has the leading axes of the result."""
    leading = features[0].shape[:-2]
    if leading:
        features = [np.broadcast_to(own, (*leading, *own.shape[-2:])) for own in features]
    return np.concatenate(features, axis=-2, out=out)


def softened(z: Floats) -> Floats:
    out = np.empty_like(z)
    _scores.soft_clip(z.ravel(), SOFT_BOUND, out.ravel())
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
    """The rule for a numeric column. Its arrays have an entry for each response, or just one."""

    quantiles: Floats
    centres: Floats
    spreads: Floats
    has_gaps: bool

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Scores":
        rows, has_gaps = _rows(values), bool(np.isnan(values).any())
        quantiles = _quantiles.quantiles(rows, weights, N_KNOTS).clip(-FARTHEST, FARTHEST)
        centres = (quantiles[:, N_KNOTS // 2 - 1] + quantiles[:, N_KNOTS // 2]) / 2
        deviations = np.abs(quantiles - centres[:, np.newaxis]).sum(axis=1) / N_KNOTS
        for j in np.flatnonzero(deviations == 0):
            seen = ~np.isnan(rows[j])
            distances = np.abs(rows[j, seen].clip(-FARTHEST, FARTHEST) - centres[j])
            deviations[j] = np.average(
                distances, weights=None if weights is None else weights[seen]
            )
        return cls(quantiles, centres, deviations / 0.8, has_gaps)  # 0.8 is E|z| of a normal z

    def main(self, values: Floats, bound: float = Y_BOUND) -> Floats:
        out = np.empty(values.shape)
        _scores.robust_z(_rows(values), self.centres, self.spreads, bound, _rows(out))
        return out[..., np.newaxis, :]

    def of_y(self, values: Floats) -> tuple[Floats, list[Group]]:
        z, rows = self.main(values), _rows(values)
        rank, waves = z.copy(), np.zeros((len(rows), N_WAVES, rows.shape[1]))
        _scores.rank_scores(rows, self.quantiles, _rows(rank), waves)
        fast = waves[:, 2:].reshape(*values.shape[:-1], N_WAVES - 2, rows.shape[1])
        even = softened(z) ** 2
        return z, [(Kind.Y, rank), (Kind.Y_EVEN, even), (Kind.Y_VALUE, z), (Kind.Y_WAVE, fast)]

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
    return Scores.of(values, weights)


class Basis(NamedTuple):
    """The rules that make features, with the rows to which they are to be applied."""

    targets: Targets
    y_rules: list[Rule | Hazard]
    w_rules: list[Rule]
    w_index: Index | None
    oddness: Floats | None  # if y is one column of numbers, its negentropy
    catalogue: Catalogue

    @property
    def width(self) -> int:
        return self.catalogue.width

    def take(self, rows: slice | Indices) -> "Basis":
        return self._replace(targets=self.targets.take(rows))

    def to_array(self) -> Floats:
        *leading, n_rows = self.targets.y[0].values.shape
        out = np.empty((*leading, self.width, n_rows))
        for rows, part in _chunks(self.targets):
            groups = self._replace(targets=part).feature_groups()[: self.catalogue.n_groups]
            _joined([features for _, features in groups], out[..., rows])
        return out.mT

    def method(
        self, kernel: Kernel, size: float, spread: Floats | None = None, dimension: int = 1
    ) -> _core.Method:
        """Of the first response, if there are many."""
        oddness = None if self.oddness is None else self.oddness.flat[0]
        return _core.Method.soft(
            kernel.compiled, *self.catalogue.arrays, oddness, size, spread, dimension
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
            main = _joined([main for main, _ in parts])
            z = main if main.shape[-2] == 1 else self.w_index.y_weights @ main
            of_w = _w_groups(self.w_rules, self.targets)
            groups += of_w + _products(z, self.w_index.of(_terms(of_w)), of_w)
        return sorted(groups, key=lambda group: group[0])


def _products(z: Floats, index: Floats, of_w: list[Group]) -> list[Group]:
    t, s = softened(z), softened(index)
    square = s * s
    return [
        (Kind.INDEX, index),
        (Kind.SURFACE, _joined([t * s, square])),
        (Kind.SURFACE, _joined([t * square, t * t * s, square * s])),
        *((Kind.SLOPE, t * features) for kind, features in of_w if kind == Kind.MAIN),
        *((Kind.GAP, t * features) for kind, features in of_w if kind == Kind.GAP),
    ]


def _w_groups(rules: list[Rule], targets: Targets) -> list[Group]:
    return [g for rule, w in zip(rules, targets.w, strict=True) for g in rule.of_w(w.values)]


def _terms(of_w: list[Group]) -> Floats:
    return np.concatenate([features for _, features in of_w])


def _chunks(targets: Targets) -> Iterator[tuple[slice, Targets]]:
    n_rows = targets.y[0].values.shape[-1]
    for start in range(0, n_rows, CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        yield rows, targets if n_rows <= CHUNK_ROWS else targets.take(rows)


def fit_basis(targets: Targets, threads: int = 1) -> Basis:
    terms = sum(min(len(w.levels), MOST_W_LEVELS) if w.levels else 3 for w in targets.w)
    terms += 13 * len(targets.y)
    check_memory(4 * terms * (terms + CHUNK_ROWS), "Pass fewer columns of W or of y")
    columns, n_y = [*targets.y, *targets.w], len(targets.y)

    def fit_rule(j: int) -> Any:
        if columns[j].censored:
            return Hazard.of(columns[j].values, targets.weights)
        return _fit_rule(columns[j], targets.weights, None if j < n_y else MOST_W_LEVELS)

    threads = threads if len(columns[0].values) > SURVEY_ROWS else 1
    rules = list(in_order(fit_rule, range(len(columns)), threads))
    y_rules, w_rules = rules[:n_y], rules[n_y:]
    n_levels = sum(len(rule.levels) for rule in y_rules if isinstance(rule, Levels))
    check_memory(4 * n_levels * (n_levels + CHUNK_ROWS), "Merge some of y's levels")
    index, oddness = _survey(targets, y_rules, w_rules, threads)
    basis = Basis(targets, y_rules, w_rules, index, oddness, EMPTY)
    groups = tuple((kind, own.shape[-2]) for kind, own in basis.take(slice(1)).feature_groups())
    return basis._replace(catalogue=catalogue(groups, targets.size.effective, oddness is not None))


def with_responses(basis: Basis, values: Floats, ordered: Floats) -> Basis:
    """Refit the basis of one unweighted numeric y to a stack of such, also given sorted."""
    targets = basis.targets._replace(y=[Variable("y", values)])
    y_rules: list[Rule | Hazard] = [Scores.of(ordered, None)]
    index, oddness = _survey(targets, y_rules, basis.w_rules, 1)
    return basis._replace(targets=targets, y_rules=y_rules, w_index=index, oddness=oddness)


def _survey(
    targets: Targets, y_rules: list[Rule | Hazard], w_rules: list[Rule], threads: int
) -> tuple[Index | None, Floats | None]:
    """The index of W and the oddness of y, from one pass over the two."""
    step = max(CHUNK_ROWS, SURVEY_ROWS // (1 + len(w_rules)))
    starts = range(0, targets.y[0].values.shape[-1], step)

    def of_chunk(start: int) -> list[Floats]:
        part = targets if len(starts) == 1 else targets.take(slice(start, start + step))
        main = [rule.main(y.values) for rule, y in zip(y_rules, part.y, strict=True)]
        rows = _joined([*main, *(features for _, features in _w_groups(w_rules, part))])
        weighted, z = rows if part.weights is None else rows * part.weights, rows[..., 0, :]
        cubes = weighted[..., 0, :] * z * z
        multiply = np.dot if rows.ndim == 2 else np.matmul  # which keeps the GIL for a small result
        powers = cubes.sum(axis=-1), np.einsum("...i,...i", cubes, z)
        return [multiply(weighted, rows.mT), weighted.sum(axis=-1), *powers]

    products, sums, cube, fourth = reduce(_add_each, in_order(of_chunk, starts, threads))
    total = targets.size.total
    mean = sums / total
    covariance = products / total - mean[..., np.newaxis, :] * mean[..., np.newaxis]
    oddness = None
    if len(y_rules) == 1 and isinstance(y_rules[0], Scores):
        oddness = _negentropy(mean.T[0], covariance.T[0, 0], cube / total, fourth / total)
    if not w_rules:
        return None, oddness
    of_w = _w_groups(w_rules, targets.take(slice(1)))
    curved = np.array([kind == Kind.CURVE for kind, features in of_w for _ in features])
    return fit_index(mean, covariance, curved, targets.size.effective), oddness


def _add_each(totals: list[Floats], more: list[Floats]) -> list[Floats]:
    return list(map(np.add, totals, more))


def _negentropy(mean: Floats, variance: Floats, cube: Floats, fourth: Floats) -> Floats:
    """From moments about 0, by Jones and Sibson's (1987) series. Light tails do no harm."""
    variance = np.maximum(variance, TINY)
    third = cube - 3 * mean * variance - mean**3
    fourth = fourth - (4 * mean * third + 6 * mean**2 * variance + mean**4)
    return third**2 / variance**3 / 12 + np.maximum(fourth / variance**2 - 3, 0) ** 2 / 48

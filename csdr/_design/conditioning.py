"""The design of a partial kernel, which compares rows only at like values of W."""

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.adjusters import Adjusters, binned_parts, fitted_parts
from csdr._design.balance import balanced, propensity
from csdr._design.design import Design, Layout, Rules
from csdr._design.slicing import choose_w_slices, combine_all, slice_column, slice_response
from csdr._native import _labels, _quantiles
from csdr._native._labels import count
from csdr._support.typing import Floats, Indices, Labels, totals_by

LEAST_STRATUM_ROWS = 15  # a row's rank among fewer says too little of its y
ROWS_PER_VALUE = 6  # with two rows for each slice of y, a value that repeats is a stratum
MOST_VALUES = 1024
MOST_SEPARATE_SLICES = 10  # of W. With more, partial SAVE's error is at least doubled
SIZE_CLASSES = 1.5, 2.5, 3.5, 4.5, 7.5, 15.5  # centring leaves 1 - 1/rows of a slice's variance


def partial_design(targets: Targets, rules: Rules, columns: int) -> Design:
    counts = choose_w_slices(targets, rules)
    w = combine_all([slice_column(targets.w[j], targets.weights, n) for j, n in counts.items()])[0]
    unsliced = [j for j in range(len(targets.w)) if j not in counts]
    curved = [
        j
        for j, variable in enumerate(targets.w)
        if (rules.adjusts or j in unsliced) and _varies_inside(variable, counts.get(j, 1))
    ]
    fitted, by_slice = fitted_parts(targets, curved, unsliced), rules.kernel.by_slice
    features, strata = Adjusters(binned_parts(targets.binned) + fitted), w
    if rules.adjusts and curved and (by_slice or not all(y.levels for y in targets.y)):
        strata = _strata(targets, [targets.w[j] for j in curved], w)
    if rules.adjusts and fitted and by_slice:
        strata = _narrowed(targets, strata, _score(targets, curved, unsliced, Adjusters(fitted)))
    places, families = slice_response(targets, rules.n_slices, within=strata), w
    if by_slice and (rules.finds_codes or strata is not w):
        families = _families(targets, w, strata, places, columns, rules.finds_codes)
        w = _labels.combine(w, families)[0]
    cells, rows = _labels.combine(w, places)
    w, places, families = w[rows], places[rows], families[rows]
    joint, first_cells = _labels.combine(families, places)
    y = np.arange(len(w), dtype=np.int32) - w.searchsorted(w).astype(np.int32)
    return Design(
        Layout(columns, y, w, joint, families[first_cells]),
        joint if by_slice and len(curved) > 1 else rules.scatter(len(y), columns).groups(y),
        targets.size,
        cells,
        targets.weights,
        features if features.width else None,
    )


def _varies_inside(variable: Variable, n_slices: int | None) -> bool:
    if variable.levels is not None or n_slices is None:
        return False
    return _quantiles.few_distinct(variable.values, n_slices) is None


def _strata(targets: Targets, curved: list[Variable], w: Labels) -> Labels:
    """Narrow ranges of W, inside which y is cut, so that its slices do not follow W.

    The regression on W mends only the mean of X. This keeps its spread from passing for signal.
    """
    n = targets.size.observations
    if len(curved) == 1:
        values = _quantiles.few_distinct(
            curved[0].values, min(int(n / ROWS_PER_VALUE), MOST_VALUES)
        )
        if values is not None:
            by_value = _labels.combine(w, _quantiles.label(curved[0].values, values))[0]
            cells = _labels.combine(by_value, slice_response(targets, 2, within=by_value))[1]
            if ROWS_PER_VALUE * count(by_value) <= n and len(cells) > 1.5 * count(by_value):
                return by_value
    pieces = int((n / count(w) / max(n**0.5, LEAST_STRATUM_ROWS)) ** (1 / len(curved)))
    for variable in curved if pieces > 1 else ():
        w = _cut_inside(w, variable.values, targets.weights, pieces)
    return w


def _cut_inside(strata: Labels, values: Floats, weights: Floats | None, pieces: int) -> Labels:
    inner = _quantiles.label_within(values, weights, strata, count(strata), pieces)
    return _labels.combine(strata, inner)[0]


def _score(targets: Targets, curved: list[int], unsliced: list[int], features: Adjusters) -> Floats:
    """Along which y follows W inside its slices."""
    if len(curved) == 1 and not unsliced:
        return targets.w[curved[0]].values
    return propensity(features, slice_response(targets, 3), targets.weights)


def _narrowed(targets: Targets, strata: Labels, score: Floats) -> Labels:
    """A few rows of large spread can decide a covariance, so its strata are as narrow as can be."""
    pieces = int(targets.size.observations / count(strata) / LEAST_STRATUM_ROWS)
    return _cut_inside(strata, score, targets.weights, pieces) if pieces > 1 else strata


def _families(
    targets: Targets, w: Labels, strata: Labels, places: Labels, columns: int, pools: bool
) -> Labels:
    """Of each row. The covariances of y's slices are compared inside a family."""
    cells, rows = _labels.combine(strata, places)
    shares = totals_by(cells, targets.weights) / targets.size.total
    families, in_stratum, places = w[rows], strata[rows], places[rows]
    if pools:
        slices = np.bincount(families[_labels.combine(families, places)[1]])
        sizes = totals_by(families, shares) * targets.size.observations
        families = _pooled(sizes, slices * (columns + 1))[families]
    table, by_stratum = np.zeros((count(strata), count(places))), np.empty(count(strata), np.int32)
    table[in_stratum, places], by_stratum[in_stratum] = shares * targets.size.effective, families
    return balanced(by_stratum, table, 2 * (columns + 1))[strata]


def _pooled(rows: Floats, needed: Indices) -> Labels:
    """Slices of W with too few rows for covariances share theirs with others of their size."""
    pooled = (rows <= needed + 1e-6) | (len(rows) > MOST_SEPARATE_SLICES)
    classes = np.digitize(rows.round(6), SIZE_CLASSES)
    own = len(SIZE_CLASSES) + 1 + np.arange(len(rows))
    families = np.where(pooled, classes, own).astype(np.int32)
    return _labels.combine(families, families)[0]

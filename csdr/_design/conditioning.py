"""The design of a partial kernel, which compares rows only at like values of W."""

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.adjusters import Adjusters, binned_parts, fitted_parts
from csdr._design.design import Design, Layout, Rules
from csdr._design.slicing import choose_w_slices, combine_all, slice_column, slice_response
from csdr._native import _labels, _quantiles
from csdr._native._labels import count
from csdr._support.typing import Floats, Labels, totals_by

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
    features = Adjusters(binned_parts(targets.binned) + fitted_parts(targets, curved, unsliced))

    strata = _strata(targets, [targets.w[j] for j in curved], w) if rules.adjusts else w
    places = slice_response(targets, rules.n_slices, within=strata)
    cells, rows = _labels.combine(w, places)
    w, places = w[rows], places[rows]
    families = w
    if rules.kernel.by_slice and rules.finds_codes:
        sizes = totals_by(cells, targets.weights) * (targets.size.observations / targets.size.total)
        families = _families(w, totals_by(w, sizes), columns)
    joint, first_cells = _labels.combine(families, places)
    y = np.arange(len(w), dtype=np.int32) - w.searchsorted(w).astype(np.int32)
    return Design(
        Layout(columns, y, w, joint, families[first_cells]),
        rules.scatter(len(y), columns).groups(y),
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
    if not curved or all(variable.levels for variable in targets.y):
        return w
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
        inner = _quantiles.label_within(variable.values, targets.weights, w, count(w), pieces)
        w = _labels.combine(w, inner)[0]
    return w


def _families(w: Labels, rows: Floats, columns: int) -> Labels:
    """Slices of W with too few rows for covariances share theirs with others of their size."""
    small = rows <= np.bincount(w) * (columns + 1) + 1e-6
    pooled = small | (len(rows) > MOST_SEPARATE_SLICES)
    classes = np.digitize(rows.round(6), SIZE_CLASSES)
    own = len(SIZE_CLASSES) + 1 + np.arange(len(rows))
    families = np.where(pooled, classes, own).astype(np.int32)[w]
    return _labels.combine(families, families)[0]

"""From y and W to the cell of each row, and the slices of each cell."""

import math

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable, as_numbers, varying_columns
from csdr._design.design import Design, Layout, Rules, Scatter, SliceCount
from csdr._design.hazard import Hazard
from csdr._native import _labels, _quantiles
from csdr._native._labels import count
from csdr._support.typing import Floats, Indices, Labels

# What n_w_slices="auto" keeps to. The paper has 2 slices of W at n = 150 and 3 at n = 250.
ROWS_FOR_THREE_SLICES = 200
MOST_W_SLICES = 128  # bounds the moments' size
ROWS_PER_MEAN = 5  # in the average joint slice; the paper's smallest has 9
ROWS_PER_COVARIANCE = 25
MOST_SORTED = 1 << 17  # values; up to this, NumPy sorts faster than edges are selected


def direct_design(targets: Targets, rules: Rules, columns: int) -> Design:
    """A cell for each slice of y."""
    cells = slice_response(targets, rules.n_slices)
    y = np.arange(count(cells), dtype=np.int32)
    layout = Layout(columns, y, np.zeros(len(y), np.int32), y)
    groups = rules.scatter(len(y), columns).groups(y)
    return Design(
        layout, groups, targets.size, cells, targets.weights, ordered=_is_ordered(targets)
    )


def _is_ordered(targets: Targets) -> bool:
    first, *others = varying_columns(targets.y)
    return not others and (first.levels is None or as_numbers(first.levels) is not None)


def envelope_design(
    targets: Targets, rules: Rules, columns: int, counts: dict[int, SliceCount] | None = None
) -> Design:
    """A cell for each joint slice and slice of y that meet."""
    counts = counts or choose_w_slices(targets, rules)
    by_column = {j: slice_column(targets.w[j], targets.weights, n) for j, n in counts.items()}
    w = combine_all(list(by_column.values()))[0]
    joint = _labels.combine(w, slice_response(targets, rules.n_nested_slices, within=w))[0]
    y = slice_response(targets, rules.n_slices)
    cells, rows = _labels.combine(joint, y)
    y = y[rows]
    first, *others = varying_columns(targets.y)
    response = Variable(
        "y", y.astype(np.float64), list(range(count(y))) if others else first.levels
    )
    extras = [
        targets.w[j]._replace(
            values=np.where(np.isnan(targets.w[j].values[rows]), np.nan, own[rows])
        )
        for j, own in by_column.items()
    ]
    return Design(
        Layout(columns, y, w[rows], joint[rows]),
        rules.scatter(len(y), columns).groups(y),
        targets.size,
        cells,
        targets.weights,
        cell_slices=Targets([response], extras, None, targets.size),
        ordered=_is_ordered(targets),
    )


def column_edges(values: Floats, weights: Floats | None, n_slices: SliceCount) -> Floats:
    if n_slices is not None and n_slices < len(values):
        is_short = weights is None and len(values) <= MOST_SORTED
        return _quantiles.slice_edges(np.sort(values) if is_short else values, weights, n_slices)
    distinct = _quantiles.few_distinct(values, 256)
    return (np.unique(values[~np.isnan(values)]) if distinct is None else distinct)[:-1]


def slice_column(variable: Variable, weights: Floats | None, n_slices: SliceCount) -> Labels:
    if variable.levels is not None:
        return variable.codes()
    return _quantiles.label(variable.values, column_edges(variable.values, weights, n_slices))


def slice_response(targets: Targets, n_slices: SliceCount, within: Labels | None = None) -> Labels:
    """Cut y inside each slice of `within`, and give each row's place in its slice.

    Each column of y is cut inside those before it.
    """
    columns = varying_columns(targets.y)
    if columns[0].censored:  # these slices only fix the signs
        score = Hazard.of(columns[0].values, targets.weights).main(columns[0].values)[0]
        columns = [Variable("y", score.round(9))]
    if n_slices is not None and len(columns) > 1:
        n_slices = max(2, round(n_slices ** (1 / len(columns))))
    places = None
    for variable in columns:
        outer = _nest(within, places)
        if outer is None:
            inner = slice_column(variable, targets.weights, n_slices)
        elif n_slices is None or variable.levels is not None or n_slices >= len(outer):
            inner = slice_column(variable, targets.weights, None)
        else:
            inner = _quantiles.label_within(
                variable.values, targets.weights, outer, count(outer), n_slices
            )
        places = _nest(places, inner)
    assert places is not None
    return places


def _nest(outer: Labels | None, inner: Labels | None) -> Labels | None:
    if outer is None or inner is None:
        return inner if outer is None else outer
    return _labels.combine(outer, inner)[0]


def choose_w_slices(targets: Targets, rules: Rules) -> dict[int, SliceCount]:
    """The number of slices for each column of W that is sliced."""
    columns = range(len(targets.w))
    if not isinstance(rules.n_w_slices, str):
        return dict.fromkeys(columns, rules.n_w_slices)
    n = targets.size.effective
    rows = ROWS_PER_COVARIANCE if rules.needed_scatter is Scatter.BY_CELL else ROWS_PER_MEAN
    nested = rules.n_slices if rules.kernel.partial else rules.n_nested_slices
    budget = min(n / (rows * (nested or 3)), MOST_W_SLICES)
    for n_slices in (2,) if n < ROWS_FOR_THREE_SLICES else (3, 2):
        if math.prod(_most_slices(variable, n_slices) for variable in targets.w) <= budget:
            return dict.fromkeys(columns, n_slices)

    # Even two slices a column are too many, so keep the columns that say most about y.
    response = slice_response(targets, 3)
    halves = [slice_column(variable, targets.weights, 2) for variable in targets.w]
    strengths = [round(_association(labels, response, targets), 6) for labels in halves]
    chosen: list[int] = []
    combined = np.zeros_like(response)
    # A partial kernel slices labels first, and for as long as y can be cut inside them.
    first = [rules.kernel.partial and variable.levels is not None for variable in targets.w]
    for j in sorted(columns, key=lambda j: (not first[j], -strengths[j])):
        candidate, cells = _labels.combine(combined, halves[j])
        if len(cells) <= (n / 3 if first[j] else budget) or not combined.any():
            chosen.append(j)
            combined = candidate
    return dict.fromkeys(sorted(chosen), 2)


def _most_slices(variable: Variable, n_slices: int) -> int:
    missing = bool(np.isnan(variable.values).any())
    if variable.levels is not None:
        return len(variable.levels) + missing
    distinct = _quantiles.few_distinct(variable.values, n_slices)
    return (n_slices if distinct is None else len(distinct)) + missing


def _association(first: Labels, second: Labels, targets: Targets) -> float:
    """Pearson's statistic for independence, in standard deviations above its null mean."""
    pairs, rows = _labels.combine(first, second)
    joint, by_first, by_second = (np.bincount(a, targets.weights) for a in (pairs, first, second))
    df = (np.count_nonzero(by_first) - 1) * (np.count_nonzero(by_second) - 1)
    contingency = (joint / by_first[first[rows]]) @ (joint / by_second[second[rows]]) - 1
    return float(targets.size.effective * contingency - df) / math.sqrt(2 * df) if df else -math.inf


def combine_all(columns: list[Labels]) -> tuple[Labels, Indices]:
    """Number the combinations of labels that occur, and give one row that has each."""
    combined = np.zeros(len(columns[0]), np.int32)
    for labels in columns:
        combined, rows = _labels.combine(combined, labels)
    return combined, rows


def distinct_rows(variables: list[Variable]) -> tuple[Labels, Indices]:
    return combine_all([slice_column(variable, None, None) for variable in variables])

"""Numbers that may be codes for classes or sites, and so must not be merged with their neighbours.

The rule looks only at how many rows each value has, so an increasing function of a column changes
nothing. Counts and ages have many thin values in their tails, and stay measurements.
`benchmarks/accuracy.py codes` measures what the rule costs them.
"""

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable, as_numbers, varying_columns
from csdr._design.design import Design, Rules, Scatter
from csdr._native import _quantiles
from csdr._support.typing import Floats, Labels, totals_by

MOST_CODES = 256  # numbers with more distinct values are always measurements
# With fewer rows a value, SIR on a weak signal loses over 10% to the further slices.
ROWS_PER_CLASS = 20
ROWS_PER_SITE = 30  # y is cut in three inside each
THIN_SHARE = 0.1  # of the values, that may have fewer rows: some classes are rare
# With so many rows a value on average, slices' means lose under 1%, however thin the tails.
AMPLE_ROWS = 100
MOST_SURE_CODES = 32  # classes seldom number more, and ages seldom fewer
ROWS_PER_COLUMN = 5  # for a slice's covariance


def with_codes_as_levels(targets: Targets, rules: Rules, columns: int) -> Targets:
    if targets.size.observations < 3 * ROWS_PER_CLASS:
        return targets
    y, w, by_means = (
        targets.y,
        targets.w,
        not (rules.kernel.by_slice or rules.least_scatter is Scatter.BY_CELL),
    )
    least = 0 if by_means else ROWS_PER_COLUMN * columns
    if rules.finds_codes:
        rows = max(ROWS_PER_CLASS, least) * _slices_of_others(y)
        y = [_as_levels(variable, targets, rows, by_means and len(y) == 1) for variable in y]
    if w and rules.n_w_slices == "auto":
        # A partial kernel is wrong if codes are merged, and adjusts for what it cannot slice.
        crossed = rules.crosses_w and not rules.kernel.partial
        rows = max(ROWS_PER_SITE, least) * (_slices_of_others(w) if crossed else 1)
        w = [
            _as_levels(variable, targets, rows, by_means and rules.kernel.partial) for variable in w
        ]
    return Targets(y, w, *targets[2:])


def coarser_slices(targets: Targets, rules: Rules, design: Design) -> Labels | None:
    """Each cell's slice if y were a measurement, where many codes would cost SAVE much.

    On evenly spread ages, a slice for each year made its error up to 15 times as large.
    """
    y, *others = targets.y
    if not rules.finds_codes or rules.kernel.partial or others:
        return None
    if len(y.levels or ()) <= MOST_SURE_CODES or as_numbers(y.levels or []) is None:
        return None
    weights = totals_by(y.codes(), targets.weights)
    codes = np.arange(len(weights), dtype=np.float64)
    return _quantiles.label(codes, _quantiles.slice_edges(codes, weights, rules.n_slices or 10))[
        design.layout.y
    ]


def most_codes(rows: float, enough: float = ROWS_PER_CLASS) -> int:
    return int(min(rows / enough / (1 - THIN_SHARE), MOST_CODES))


def are_codes(
    rows: Floats, n: float, enough: float = ROWS_PER_CLASS, if_ample: bool = True
) -> bool:
    """From the rows that each of a few distinct values has."""
    thin = np.count_nonzero(rows < enough - 1e-6) / len(rows)
    return bool(thin <= THIN_SHARE or (if_ample and n >= AMPLE_ROWS * len(rows)))


def _slices_of_others(variables: list[Variable]) -> float:
    return 2.0 ** min(len(varying_columns(variables)) - 1, 64)


def _as_levels(variable: Variable, targets: Targets, enough: float, if_ample: bool) -> Variable:
    n = targets.size.observations
    most = most_codes(n, enough)
    distinct = (
        None
        if variable.levels or variable.censored
        else _quantiles.few_distinct(variable.values, most)
    )
    if distinct is None or len(distinct) < 2:
        return variable
    codes = _quantiles.label(variable.values, distinct)
    rows = totals_by(codes, targets.weights)[: len(distinct)] * (n / targets.size.total)
    if not are_codes(rows, n, enough, if_ample):
        return variable
    positions = np.where(codes < len(distinct), codes, np.nan)
    return Variable(variable.name, positions, distinct.tolist())

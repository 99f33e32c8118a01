"""Values so far from the rest of their column that they erase it, as 9999 for "missing" does."""

from typing import Any

import numpy as np

from csdr._data.table import Table
from csdr._native import _core
from csdr._support.errors import warn
from csdr._support.typing import Floats

GLIMPSE_ROWS = 256
LEAST_ROWS = 8  # fewer do not show how the rest of a column varies
SWAMPED = 5  # times the spread of the rest: the column then keeps under 4% of its signal


def glimpse(table: Table) -> Table:
    """A few rows, from all parts of the table, in a copy that does not keep it alive."""
    rows = table.take(slice(None, None, table.n_rows // GLIMPSE_ROWS + 1)).to_array()
    return Table([rows], len(rows), table.n_columns, table.names)


def join_glimpses(first: Table, second: Table) -> Table:
    rows = np.vstack([first.to_array(), second.to_array()])
    return glimpse(Table([rows], len(rows), first.n_columns, first.names))


def wild_values(
    means: Floats, deviations: Floats, extremes: Floats, rows: Table, n: float
) -> dict[int, float]:
    """The farthest value of each column whose other values vary, but too little to count."""
    found: dict[int, float] = {}
    lopsided = _core.lopsided(means, deviations, extremes, n)
    values = glimpse(rows).to_array() if lopsided else np.empty(0)
    for j in lopsided:
        mean, deviation, gaps = means[j], deviations[j], extremes[:, j] - means[j]
        if -gaps[0] * gaps[1] < 1.005 * deviation**2 and len(np.unique(values[:, j])) <= 2:
            continue  # it has two values, which is the equality of Bhatia and Davis's bound
        farthest = np.abs(gaps).max()
        rest = values[np.abs(values[:, j] - mean) < farthest / 2, j]
        alone = farthest**2 > n * deviation**2 / 2  # one row holds most of the variance
        if alone if len(rest) < LEAST_ROWS else 0 < SWAMPED * rest.std() < deviation:
            found[j] = float(extremes[np.abs(gaps).argmax(), j])
    return found


def warn_of_wild_values(
    means: Floats, deviations: Floats, extremes: Floats | None, rows: Table | None, n: float
) -> None:
    if extremes is None or rows is None:
        return
    wild = wild_values(means, deviations, extremes, rows, n)
    if wild:
        warn(
            f"X holds {describe_values(wild, rows.names)}, so far from the other values that they "
            "no longer count. If that is a code for missing, drop or impute those rows; if it is "
            "real, transform the column."
        )


def describe_values(by_column: dict[int, float], names: list[Any] | None) -> str:
    return " and ".join(
        f"{value:g} in column {j if names is None else repr(names[j])}"
        for j, value in by_column.items()
    )

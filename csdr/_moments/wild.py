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
    columns = np.array(_core.lopsided(means, deviations, extremes, n), np.intp)
    if not len(columns):
        return {}
    deviations, gaps = deviations[columns], extremes[:, columns] - means[columns]
    values = glimpse(rows).to_array()[:, columns]
    offsets, farthest = values - means[columns], np.abs(gaps).max(axis=0)
    near = np.abs(offsets) < farthest / 2
    count = near.sum(axis=0)
    rest = (values - values[near.argmax(axis=0), np.arange(len(columns))]) * near
    mean, square = (own.sum(axis=0) / np.maximum(count, 1) for own in (rest, rest**2))
    swamped = (square > 0) & (SWAMPED**2 * (square - mean**2) < deviations**2)
    alone = farthest**2 > n * deviations**2 / 2  # one row holds most of the variance
    # A column with two values meets Bhatia and Davis's bound on the variance.
    binary = (-gaps[0] * gaps[1] < 1.005 * deviations**2) & (square == 0)
    wild = np.where(count < LEAST_ROWS, alone, swamped) & ~binary
    values = extremes[np.abs(gaps).argmax(axis=0), columns]
    return dict(zip(columns[wild].tolist(), values[wild].tolist(), strict=True))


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

"""Columns of y and W, as users hold them, turned into numbers."""

import math
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from csdr._data import frames
from csdr._native import _labels, _quantiles
from csdr._support.typing import Floats, Indices, Input, Labels

MOST_NUMERIC_LEVELS = 10  # where it matters, numbers with no more distinct values are levels


class Variable(NamedTuple):
    """One column. A categorical one holds positions in `levels`. NaN is missing."""

    name: str
    values: Floats
    levels: list[Any] | None = None
    declared: list[Any] | None = None  # an ordered categorical's levels, used or not
    censored: bool = False  # it holds the times' ranks from 1, negated where there was no event

    def take(self, rows: slice | Indices) -> "Variable":
        return self._replace(values=self.values[..., rows])

    def without_unused_levels(self) -> "Variable":
        if self.levels is None:
            return self
        codes = self.codes()
        used = np.bincount(codes, minlength=len(self.levels) + 1)[:-1] > 0
        levels = [level for level, keep in zip(self.levels, used, strict=True) if keep]
        return self._replace(values=np.append(used.cumsum() - 1.0, np.nan)[codes], levels=levels)

    def varies(self) -> bool:
        return _quantiles.few_distinct(self.values, 1) is None

    def classes(self) -> list[Any] | None:
        """Its levels, or its distinct numbers if they are few."""
        if self.levels is not None:
            return self.levels
        distinct = _quantiles.few_distinct(self.values, MOST_NUMERIC_LEVELS)
        return None if distinct is None else distinct.tolist()

    def codes(self) -> Labels:
        """The positions of a categorical variable's levels, with missing after the last."""
        return np.fmin(self.values, len(self.levels or ())).astype(np.int32)


def read_variables(
    data: Input, name: str, n_rows: int, *, bool_as_number: bool = False
) -> list[Variable]:
    if isinstance(data, np.ndarray) and data.dtype.names and name == "y":
        return [_read_censored(np.asarray(data), n_rows)]
    columns = _split_columns(frames.plain_values(data), name)
    if not columns:
        raise ValueError(f"{name} has no columns.")
    if len(columns[0][1]) != n_rows:
        raise ValueError(f"{name} has {len(columns[0][1])} rows, but X has {n_rows}.")
    return [_read_column(column, label, bool_as_number) for label, column in columns]


def _read_censored(y: NDArray[Any], n_rows: int) -> Variable:
    fields = sorted(y.dtype.names or (), key=lambda field: y.dtype[field].kind != "b")
    kinds = "".join(y.dtype[field].kind for field in fields)
    if kinds not in ("bf", "bi", "bu") or y.ndim != 1:
        raise ValueError("y has records that are not an event and a time. See csdr.censored.")
    (time,) = read_variables(y[fields[1]], "y", n_rows)
    ranks = np.unique(time.values, return_inverse=True)[1] + 1.0
    ranks = np.where(np.isfinite(time.values), ranks, time.values)
    return Variable("y", np.where(y[fields[0]], ranks, -ranks), censored=True)


def _split_columns(data: Input, name: str) -> list[tuple[str, Input]]:
    if type(data) is not np.ndarray:
        if isinstance(data, Mapping | Set) or hasattr(data, "toarray"):
            raise ValueError(
                f"{name} must be a dense array or a data frame with a row for each row of X, "
                f"not a {type(data).__name__}."
            )
        if frames.is_dask(data):
            raise ValueError(f"{name} must be in memory here. Pass {name}.compute().")
        keys = frames.column_names(data, name)
        if keys is not None:
            names = (f"Column {key!r} of {name}" for key in keys)
            return list(zip(names, frames.frame_series(data), strict=True))
        series = frames.as_series(data)
        if series is not None:
            return [(name, series)]
        data = _as_array(data)
    if data.ndim == 1:
        return [(name, data)]
    if data.ndim != 2:
        raise ValueError(f"{name} must have one or two axes, but its shape is {data.shape}.")
    return [(f"Column {j} of {name}", column) for j, column in enumerate(data.T)]


def _as_array(data: Input) -> NDArray[Any]:
    if np.ma.is_masked(data):
        return np.where(data.mask, np.array(None), data.data)
    array = np.asarray(data)
    if array.dtype.kind in "US" and isinstance(data, Sequence):
        return np.array(data, dtype=object)  # NumPy would turn NaN and numbers into text
    return array


def _read_column(column: Input, name: str, bool_as_number: bool) -> Variable:
    if type(column) is not np.ndarray:
        column = frames.series_values(column, name)
        if isinstance(column, frames.Coded):
            return from_levels(name, *column)
    kind = column.dtype.kind
    if kind in "fiu" or (kind == "b" and bool_as_number):
        return Variable(name, np.ascontiguousarray(column, dtype=np.float64))
    if kind == "b":
        return Variable(name, column.astype(np.float64), [False, True]).without_unused_levels()
    if kind in "Mm":
        return Variable(name, _microseconds(column))
    if kind in "US":
        return from_levels(name, *_labels.code_text(column))
    if kind not in "OT":
        raise ValueError(f"{name} has the dtype {column.dtype}, but must hold numbers or labels.")
    try:
        codes, levels = _labels.code_objects(np.require(column, object, "W"))
    except TypeError as error:
        raise ValueError(f"{name} must hold numbers or labels: {error}.") from None
    numbers = [_as_number(level) for level in levels]
    if None not in numbers:
        return Variable(name, np.array(numbers)[codes])
    # Each NaN may be an object of its own, and so a level.
    if (
        sum(number is not None and not math.isnan(number) for number in numbers)
        > MOST_NUMERIC_LEVELS
    ):
        raise ValueError(
            f"{name} mixes numbers with labels such as {levels[numbers.index(None)]!r}. Use NaN "
            "for a missing number."
        )
    return from_levels(name, codes, levels)


def from_levels(name: str, codes: Input, levels: list[Any], ordered: bool = False) -> Variable:
    """Make a variable from positions in `levels`, where -1 is missing, and sort the levels."""
    used = np.zeros(len(levels) + 1, bool)
    used[codes] = True
    order = [i for i, level in enumerate(levels) if used[i] and not _is_missing(level)]
    plain = [_builtin(level) for level in levels]
    if not ordered:
        order.sort(key=lambda i: (isinstance(plain[i], str), plain[i]))
        numbers = as_numbers([plain[i] for i in order])
        if numbers is not None:  # "10" comes after "9"
            order = [order[i] for i in numbers.argsort(kind="stable")]
    position = np.full(len(levels) + 1, np.nan)
    position[order] = np.arange(len(order))
    return Variable(name, position[codes], [plain[i] for i in order], plain if ordered else None)


def as_numbers(levels: list[Any]) -> Floats | None:
    """The numbers that the levels are, or spell."""
    try:
        return np.array([float(level) for level in levels])
    except (TypeError, ValueError):
        return None


def _microseconds(times: NDArray[Any]) -> Floats:
    """One unit for all times, so that chunks and edges agree."""
    elapsed = times - np.datetime64(0, "us") if times.dtype.kind == "M" else times
    return elapsed / np.timedelta64(1, "us")


def _is_missing(level: Any) -> bool:
    return level is None or type(level).__name__ == "NAType" or bool(level != level)


def _as_number(level: Any) -> float | None:
    if _is_missing(level):
        return math.nan
    if isinstance(level, Real | Decimal) and not isinstance(level, bool):
        return float(level)
    if isinstance(level, datetime) and level.tzinfo:
        level = level.astimezone(UTC).replace(tzinfo=None)
    if isinstance(level, date | timedelta):
        return float(
            _microseconds(np.array(level, "M8[us]" if isinstance(level, date) else "m8[us]"))
        )
    return None


def _builtin(level: Any) -> bool | int | float | str:
    """Levels are stored with the estimator, so they are reduced to plain numbers and text."""
    level = level.item() if isinstance(level, np.generic) else level
    return level if type(level) in (bool, int, float, str) else str(level)


def varying_columns(variables: list[Variable]) -> list[Variable]:
    """The columns that are not constant, or the first if all are."""
    if len(variables) < 2:
        return variables
    return [variable for variable in variables if variable.varies()] or variables[:1]


def join_variables(first: Variable, second: Variable) -> Variable:
    if first.levels is None and second.levels is None:
        return first._replace(values=np.concatenate([first.values, second.values]))
    # A chunk in which a column is wholly missing does not say what type it has.
    if any(part.levels is None and not np.isnan(part.values).all() for part in (first, second)):
        raise ValueError(f"{first.name} holds numbers in one chunk and labels in another.")
    declared = first.declared or second.declared
    levels = list(dict.fromkeys([*(declared or ()), *(first.levels or ()), *(second.levels or ())]))
    place = {level: i for i, level in enumerate(levels)}
    codes = [
        np.array([*(place[level] for level in part.levels or ()), -1])[part.codes()]
        for part in (first, second)
    ]
    return from_levels(first.name, np.concatenate(codes), levels, declared is not None)

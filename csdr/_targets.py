"""y, W and the weights, as users hold them, checked and turned into columns of numbers."""

import math
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from csdr import _labels, _quantiles
from csdr._table import frame_columns, is_dask, is_frame
from csdr._typing import Data, Floats, Indices, Labels

MOST_NUMERIC_LEVELS = 10  # where it matters, numbers with no more distinct values are levels


class Variable(NamedTuple):
    """One column. A categorical one holds positions in `levels`. NaN is missing."""

    name: str
    values: Floats
    levels: list[Any] | None = None
    declared: list[Any] | None = None  # an ordered categorical's levels, used or not

    def take(self, rows: slice | Indices) -> "Variable":
        return self._replace(values=self.values[rows])

    def without_unused_levels(self) -> "Variable":
        if self.levels is None:
            return self
        codes = self.codes()
        used = np.bincount(codes, minlength=len(self.levels) + 1)[:-1] > 0
        levels = [level for level, keep in zip(self.levels, used, strict=True) if keep]
        return self._replace(values=np.append(used.cumsum() - 1.0, np.nan)[codes], levels=levels)

    def classes(self) -> list[Any] | None:
        """Its levels, or its distinct numbers if they are few."""
        if self.levels is not None:
            return self.levels
        distinct = _quantiles.few_distinct(self.values, MOST_NUMERIC_LEVELS)
        return None if distinct is None else distinct.tolist()

    def codes(self) -> Labels:
        """The positions of a categorical variable's levels, with missing after the last."""
        return np.fmin(self.values, len(self.levels or ())).astype(np.int32)


class SampleSize(NamedTuple):
    """Whole-number weights count rows. Any others only say how much each row matters."""

    total: float
    squares: float
    whole: bool
    n_rows: int  # those with weight

    @property
    def effective(self) -> float:
        return self.total if self.whole else self.total / self.squares * self.total

    def merge(self, other: "SampleSize") -> "SampleSize":
        return SampleSize(
            self.total + other.total,
            self.squares + other.squares,
            self.whole and other.whole,
            self.n_rows + other.n_rows,
        )

    @property
    def observations(self) -> float:
        return self.total if self.whole else self.n_rows


class Targets(NamedTuple):
    y: list[Variable]
    w: list[Variable]
    weights: Floats | None
    size: SampleSize

    def take(self, rows: slice | Indices) -> "Targets":
        weights = None if self.weights is None else self.weights[rows]
        y, w = ([variable.take(rows) for variable in group] for group in (self.y, self.w))
        return Targets(y, w, weights, self.size)


def read_targets(y: Data, W: Data, sample_weight: Data, n_rows: int) -> Targets:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    responses = read_variables(y, "y", n_rows)
    for response in responses:
        if not np.isfinite(response.values).all():
            problem = "NaN or None" if np.isnan(response.values).any() else "infinity"
            raise ValueError(f"{response.name} contains {problem}. Drop those rows.")
    extras = [] if W is None else read_variables(W, "W", n_rows)
    for extra in extras:
        if np.isinf(extra.values).any():
            raise ValueError(f"{extra.name} contains infinity. Use NaN for a missing value.")
    if sample_weight is None:
        return Targets(responses, extras, None, SampleSize(n_rows, n_rows, True, n_rows))

    weights = read_weights(sample_weight, n_rows)
    if weights.any() and not weights.all():
        # A row without weight borrows its values from one with, so that it adds no level or slice.
        source = np.where(weights > 0, np.arange(n_rows), weights.argmax())
        responses, extras = (
            [variable.take(source).without_unused_levels() for variable in group]
            for group in (responses, extras)
        )
    whole = bool((weights == np.rint(weights)).all())
    size = SampleSize(
        float(weights.sum()), float(weights @ weights), whole, int(np.count_nonzero(weights))
    )
    return Targets(responses, extras, weights, size)


def read_weights(sample_weight: Data, n_rows: int) -> Floats:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    column, *others = read_variables(sample_weight, "sample_weight", n_rows, bool_as_number=True)
    if others or column.levels is not None:
        raise ValueError("sample_weight must be one number for each row.")
    least, most = column.values.min(), column.values.max()
    if not np.isfinite(least + most):
        raise ValueError("sample_weight contains NaN or infinity.")
    if least < 0:
        raise ValueError(f"sample_weight contains a negative weight, {least:g}.")
    if most > 0 and not 1e-100 < most < 1e100:
        raise ValueError(f"sample_weight's largest value is {most:g}. Rescale it towards 1.")
    return column.values


def read_variables(
    data: Data, name: str, n_rows: int, *, bool_as_number: bool = False
) -> list[Variable]:
    columns = _split_columns(data, name)
    if not columns:
        raise ValueError(f"{name} has no columns.")
    if len(columns[0][1]) != n_rows:
        raise ValueError(f"{name} has {len(columns[0][1])} rows, but X has {n_rows}.")
    return [_read_column(column, label, bool_as_number) for label, column in columns]


def _split_columns(data: Data, name: str) -> list[tuple[str, Data]]:
    if type(data) is not np.ndarray:
        if isinstance(data, Mapping | Set) or hasattr(data, "toarray"):
            raise ValueError(
                f"{name} must be a dense array or a data frame with a row for each row of X, "
                f"not a {type(data).__name__}."
            )
        if is_dask(data):
            return _split_columns(data.compute(), name)
        if is_frame(data):
            return [(f"Column {key!r} of {name}", column) for key, column in frame_columns(data)]
        if hasattr(data, "to_numpy"):  # a series, whose type may say more than its values
            return [(name, data)]
        data = _as_array(data)
    if data.ndim == 1:
        return [(name, data)]
    if data.ndim != 2:
        raise ValueError(f"{name} must have one or two axes, but its shape is {data.shape}.")
    return [(f"Column {j} of {name}", column) for j, column in enumerate(data.T)]


def _as_array(data: Data) -> NDArray[Any]:
    if np.ma.is_masked(data):
        return np.where(data.mask, np.array(None), data.data)
    array = np.asarray(data)
    if array.dtype.kind in "US" and isinstance(data, Sequence):
        return np.array(data, dtype=object)  # NumPy would turn NaN and numbers into text
    return array


def _read_column(column: Data, name: str, bool_as_number: bool) -> Variable:
    if type(column) is not np.ndarray:
        categorical = _read_categorical(column, name)
        if categorical is not None:
            return categorical
        column = np.asarray(column)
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
    if len(numbers) - numbers.count(None) > MOST_NUMERIC_LEVELS:
        raise ValueError(
            f"{name} mixes numbers with labels such as {levels[numbers.index(None)]!r}. Use NaN "
            "for a missing number."
        )
    return from_levels(name, codes, levels)


def _read_categorical(series: Data, name: str) -> Variable | None:
    """Read a series whose own library knows its levels, or can find them faster than we can."""
    kind = str(series.dtype if hasattr(series, "dtype") else None).lower()
    if kind == "category":
        values: Data = getattr(series, "array", series)
        return from_levels(name, values.codes, values.categories.tolist(), bool(values.ordered))
    if kind.startswith("enum"):
        codes = series.to_physical().cast(int).fill_null(-1).to_numpy()
        return from_levels(name, codes, series.dtype.categories.to_list(), ordered=True)
    if hasattr(series, "replace_strict") and kind.startswith(("str", "categorical")):
        text = series.cast(str)
        labels = text.drop_nulls().unique().to_list()
        codes = text.replace_strict(labels, list(range(len(labels))), default=-1).cast(int)
        return from_levels(name, codes.to_numpy(), labels)
    if hasattr(series, "factorize") and kind.startswith(("str", "large_str", "dictionary")):
        codes, levels = series.factorize()
        return from_levels(name, codes, levels.tolist())
    return None


def from_levels(name: str, codes: Data, levels: list[Any], ordered: bool = False) -> Variable:
    """Make a variable from positions in `levels`, where -1 is missing, and sort the levels."""
    used = np.zeros(len(levels) + 1, bool)
    used[codes] = True
    order = [i for i, level in enumerate(levels) if used[i] and not _is_missing(level)]
    plain = [_builtin(level) for level in levels]
    if not ordered:
        order.sort(key=lambda i: (isinstance(plain[i], str), plain[i]))
    position = np.full(len(levels) + 1, np.nan)
    position[order] = np.arange(len(order))
    return Variable(name, position[codes], [plain[i] for i in order], plain if ordered else None)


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

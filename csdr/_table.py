"""X, as users hold it, in the form that the core reads without a copy."""

from datetime import date, time, timedelta
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from csdr._typing import Data, Floats, Indices

READ_IN_PLACE = frozenset(np.dtype(code) for code in ("f8", "f4", "i8", "i4", "u1"))
# Up to this many values, copying a data frame whole is quicker than viewing each column.
SMALL_FRAME = 200_000


class Table(NamedTuple):
    """Blocks of columns, side by side."""

    blocks: list[NDArray[Any]]
    n_rows: int
    n_columns: int
    names: list[Any] | None = None

    def take(self, rows: slice | Indices) -> "Table":
        blocks = [block[rows] for block in self.blocks]
        return self._replace(blocks=blocks, n_rows=len(blocks[0]))

    def columns(self, mask: NDArray[np.bool_]) -> "Table":
        masks = np.split(mask, np.cumsum([block.shape[1] for block in self.blocks[:-1]], dtype=int))
        blocks = [block[:, own] for block, own in zip(self.blocks, masks, strict=True) if own.any()]
        return Table(blocks, self.n_rows, int(mask.sum()))

    def to_array(self) -> Floats:
        return np.concatenate(self.blocks, axis=1, dtype=np.float64)

    def explain_non_finite(self) -> NoReturn:
        """Raise the error for sums of squares that were not finite."""
        sizes = np.concatenate([np.maximum(b.max(0), -1.0 * b.min(0)) for b in self.blocks])
        column = int(sizes.argmax())  # the first NaN, if there is one
        if np.isnan(sizes[column]):
            problem = "NaN", "Drop or impute those rows"
        elif np.isinf(sizes[column]):
            problem = "infinity", "Drop or replace those values"
        else:
            problem = "values whose squares overflow", "Rescale it"
        name = self.names[column] if self.names else column
        raise ValueError(f"X contains {problem[0]} in column {name!r}. {problem[1]}.")


def is_frame(data: Data) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def frame_columns(frame: Data) -> list[tuple[Any, Data]]:
    """The names and series of a pandas or polars data frame."""
    if hasattr(frame, "iter_columns"):
        return [(series.name, series) for series in frame.iter_columns()]
    return list(frame.items())


def read_table(X: Data) -> Table:
    if is_frame(X) and 0 not in X.shape:
        return Table(_frame_blocks(X), X.shape[0], X.shape[1], list(X.columns))
    if type(X) is not np.ndarray or X.ndim != 2 or X.size == 0:
        if np.ma.is_masked(X):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return Table([_numeric(X, "X")], *X.shape)


def _frame_blocks(frame: Data) -> list[NDArray[Any]]:
    dtypes = set(frame.dtypes)
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    if plain and frame.size <= SMALL_FRAME:
        return [frame.to_numpy(np.float64)]
    columns = [_series_column(series, name) for name, series in frame_columns(frame)]
    if len(dtypes) == 1 and not columns[0].flags.c_contiguous and plain:
        return [_numeric(frame.to_numpy(), "X")]  # a view of a row-major array
    return columns


def _series_column(series: Data, name: Any) -> NDArray[Any]:
    values = np.asarray(series)
    if values.dtype == object and hasattr(series, "isna"):
        values = np.where(series.isna(), np.nan, values)
    return _numeric(values[:, np.newaxis], f"Column {name!r} of X")


def _numeric(block: NDArray[Any], name: str) -> NDArray[Any]:
    if block.dtype in READ_IN_PLACE:
        return block
    kind = block.dtype.kind
    if kind == "b":
        return block.view(np.uint8)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    text = kind in "UST" or (kind == "O" and any(isinstance(v, str | bytes) for v in block.flat))
    dates = kind in "Mm" or (kind == "O" and any(_is_time(value) for value in block.flat))
    if text or dates or kind == "V":
        held = "text" if text else "dates or times" if dates else "records"
        raise ValueError(f"{name} holds {held}, but must be numeric. Encode it as numbers first.")
    return block.astype(np.float64)


def _is_time(value: object) -> bool:
    return isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64)


def is_dask(data: Data) -> bool:
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None

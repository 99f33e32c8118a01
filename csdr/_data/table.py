"""X, as users hold it, in the form that the core reads without a copy."""

from datetime import date, time, timedelta
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from csdr._data import frames
from csdr._native import _core
from csdr._support.typing import Floats, Indices, Input

READ_IN_PLACE = frozenset(np.dtype(code) for code in ("f8", "f4", "i8", "i4", "u1"))


class Table(NamedTuple):
    """Blocks of columns, side by side."""

    blocks: list[NDArray[Any]]
    n_rows: int
    n_columns: int
    names: list[Any] | None = None
    rows: Indices | None = None  # if set, the table is these rows of the blocks

    def take(self, rows: slice | Indices) -> "Table":
        """Choose rows, without copying them."""
        if isinstance(rows, slice) and self.rows is None:
            blocks = [block[rows] for block in self.blocks]
            return self._replace(blocks=blocks, n_rows=len(blocks[0]))
        chosen: Any = rows if self.rows is None else self.rows[rows]
        return self._replace(rows=chosen, n_rows=len(chosen))

    def columns(self, mask: NDArray[np.bool_]) -> "Table":
        masks = np.split(mask, np.cumsum([block.shape[1] for block in self.blocks[:-1]], dtype=int))
        blocks = [block[:, own] for block, own in zip(self.blocks, masks, strict=True) if own.any()]
        return self._replace(blocks=blocks, n_columns=int(mask.sum()), names=None)

    def with_columns(self, mask: NDArray[np.bool_], values: Floats) -> "Table":
        """Replace these columns. The others are not copied, unless rows have been chosen."""
        columns = [own[:, np.newaxis] for block in self._chosen_blocks() for own in block.T]
        for j, own in zip(mask.nonzero()[0], values.T, strict=True):
            columns[j] = own[:, np.newaxis]
        return self._replace(blocks=columns, rows=None)

    def to_array(self) -> Floats:
        blocks = self._chosen_blocks()
        if self.rows is not None and len(blocks) == 1:  # choosing them has made a copy
            return np.ascontiguousarray(blocks[0], np.float64)
        return np.concatenate(blocks, axis=1, dtype=np.float64)

    def project(self, mean: Floats, components: Floats, threads: int) -> Floats:
        finite, scores = _core.project(self.blocks, self.rows, mean, components, threads)
        if not finite:
            self.explain_non_finite()
        return scores

    def check_finite(self) -> None:
        self.project(np.zeros(self.n_columns), np.ones((1, self.n_columns)), 1)

    def explain_non_finite(self) -> NoReturn:
        """Raise the error for sums of squares that were not finite."""
        blocks = self._chosen_blocks()
        sizes = np.concatenate([np.maximum(b.max(0), -1.0 * b.min(0)) for b in blocks])
        column = int(sizes.argmax())  # the first NaN, if there is one
        if np.isnan(sizes[column]):
            problem = "NaN", "Drop or impute those rows"
        elif np.isinf(sizes[column]):
            problem = "infinity", "Drop or replace those values"
        else:
            problem = "values whose squares overflow", "Rescale it"
        name = self.names[column] if self.names else column
        raise ValueError(f"X contains {problem[0]} in column {name!r}. {problem[1]}.")

    def _chosen_blocks(self) -> list[NDArray[Any]]:
        return self.blocks if self.rows is None else [block[self.rows] for block in self.blocks]


def read_table(X: Input, names: list[Any] | None = None) -> Table:
    """`names` are those of its columns, if they have been read."""
    names = names or frames.column_names(X, "X")
    if names and len(X):
        return Table(_frame_blocks(X, names), len(X), len(names), names)
    if type(X) is not np.ndarray or X.ndim != 2 or X.size == 0:
        if np.ma.is_masked(X):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return Table([_numeric(X, "X")], *X.shape)


def _frame_blocks(frame: Input, names: list[Any]) -> list[NDArray[Any]]:
    plain = frames.plain_blocks(frame)
    if plain is not None:
        return [_numeric(block, "X") for block in plain]
    blocks = []
    for key, series in zip(names, frames.frame_series(frame), strict=True):
        name = f"Column {key!r} of X"
        values = frames.series_values(series, name)
        if frames.is_categorical(series):
            raise ValueError(
                f"{name} is categorical, but must be numeric. One-hot encode it or, if its levels "
                "are measurements, convert it to numbers."
            )
        if isinstance(values, frames.Coded):
            raise _not_numeric(name, "text")
        blocks.append(_numeric(values[:, np.newaxis], name))
    return blocks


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
        raise _not_numeric(name, "text" if text else "dates or times" if dates else "records")
    return block.astype(np.float64)


def _not_numeric(name: str, held: str) -> ValueError:
    return ValueError(f"{name} holds {held}, but must be numeric. Encode it as numbers first.")


def _is_time(value: object) -> bool:
    return isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64)

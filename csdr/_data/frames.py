"""Data frames and series: pandas, polars, Arrow and whatever else narwhals knows."""

from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import NDArray

from csdr._support.typing import Input

# Up to this many values, copying a pandas frame whole is quicker than viewing each column.
SMALL_FRAME = 200_000

NO_FRAMES = np.ndarray, np.generic, list, tuple, float, int  # narwhals takes 0.1 ms to say so

Label = float | str | tuple[Any, ...]


class Coded(NamedTuple):
    """A column of labels, as positions in `levels`. -1 is missing."""

    codes: NDArray[Any]
    levels: list[Any]
    ordered: bool = False


def is_dask(data: Input) -> bool:
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def column_names(data: Input, name: str) -> list[Any] | None:
    """The names of a data frame's columns, or None for anything else."""
    if isinstance(data, NO_FRAMES):
        return None
    if dependencies.is_pandas_dataframe(data):
        return data.columns.tolist()
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{name} is a lazy frame. Pass {name}.collect().")
    return frame.columns if isinstance(frame, nw.DataFrame) else None


def plain_label(name: Any) -> Label:
    """A column's name in a form that any later version of its library can load."""
    if isinstance(name, tuple):
        return tuple(map(plain_label, name))
    return float(name) if isinstance(name, Real) and name == name else str(name)


def frame_series(frame: Input) -> list[nw.Series[Any]]:
    if dependencies.is_pandas_dataframe(frame):  # narwhals refuses names that repeat
        return [nw.from_native(column, series_only=True) for _, column in frame.items()]
    return list(nw.from_native(frame, eager_only=True).iter_columns())


def split_frame(frame: Input, names: list[Any]) -> tuple[Input, Input]:
    """The frame's other columns, and those of them that have these names."""
    if dependencies.is_pandas_dataframe(frame):
        named = np.array([name in names for name in frame.columns], bool)
        return frame.loc[:, ~named], frame.loc[:, named]
    whole = nw.from_native(frame, eager_only=True)
    present = [name for name in whole.columns if name in names]
    return whole.drop(present).to_native(), whole.select(present).to_native()


def take_columns(table: Input, columns: slice) -> Input:
    """Of an array or a frame. Plain numbers come as an array."""
    if isinstance(table, np.ndarray):
        return table[:, columns]
    if dependencies.is_pandas_dataframe(table):
        part = table.iloc[:, columns]
        plain = all(_is_plain_number(dtype) or dtype == np.bool_ for dtype in set(part.dtypes))
        return part.to_numpy(np.float64) if plain else part
    frame = nw.from_native(table, eager_only=True)[:, columns]
    plain = all(dtype.is_float() or dtype.is_integer() for dtype in frame.schema.dtypes())
    return frame.to_numpy() if plain else frame.to_native()


def as_series(data: Input) -> nw.Series[Any] | None:
    """A series, or one of the arrays whose type says more than NumPy can."""
    if isinstance(data, NO_FRAMES):
        return None
    pandas, arrow = dependencies.get_pandas(), dependencies.get_pyarrow()
    if pandas and isinstance(data, pandas.Index | pandas.api.extensions.ExtensionArray):
        data = pandas.Series(data, copy=False)
    elif arrow and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    series = nw.from_native(data, pass_through=True, allow_series=True)
    return series if isinstance(series, nw.Series) else None


def plain_values(data: Input) -> Input:
    """A pandas series of plain numbers as its array, and anything else as it is."""
    is_plain = dependencies.is_pandas_series(data) and _is_plain_number(data.dtype)
    return data.to_numpy() if is_plain else data


def plain_blocks(frame: Input) -> list[NDArray[Any]] | None:
    """The arrays of a pandas frame of plain numbers: views, or one small copy."""
    if not dependencies.is_pandas_dataframe(frame):
        return None
    is_small = len(frame) * len(frame.columns) <= SMALL_FRAME
    head = frame if is_small else frame.iloc[:1]
    values = head.to_numpy()
    if _is_plain_number(values.dtype) and np.may_share_memory(values, head.to_numpy()):
        return [values if is_small else frame.to_numpy()]  # it is held as one array
    if not all(map(_is_plain_number, set(frame.dtypes.tolist()))):
        return None
    return [values] if is_small else [own.to_numpy()[:, np.newaxis] for _, own in frame.items()]


def split_plain_numbers(table: Input) -> tuple[NDArray[np.bool_], NDArray[Any], Input]:
    """Which columns pandas can hand over at once, their values, and a table of the others."""
    if not dependencies.is_pandas_dataframe(table):
        return np.zeros(table.shape[1], bool), np.empty((len(table), 0)), table
    plain = np.array(list(map(_is_plain_number, table.dtypes.tolist())))
    return plain, table.loc[:, plain].to_numpy(np.float64), table.loc[:, ~plain]


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def series_values(series: nw.Series[Any], name: str) -> NDArray[Any] | Coded:
    """The values, in place where the library allows it. A missing one is NaN, NaT or None."""
    native, dtype = series.to_native(), series.dtype
    if dtype.is_nested():
        raise ValueError(
            f"{name} must hold numbers or labels, but holds the nested type {dtype}. Unnest it "
            "into columns."
        )
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _coded(series)
    values = np.asarray(native)
    return (
        np.where(series.is_null().to_numpy(), np.array(None), values)
        if values.dtype == object
        else values
    )


def is_categorical(series: nw.Series[Any]) -> bool:
    return series.dtype in (nw.Categorical, nw.Enum)


def _coded(series: nw.Series[Any]) -> NDArray[Any] | Coded:
    native, arrow = series.to_native(), dependencies.get_pyarrow()
    if series.implementation.is_polars():
        if series.dtype == nw.Enum:
            codes = native.to_physical().cast(int).fill_null(-1).to_numpy()
            return Coded(codes, native.dtype.categories.to_list(), ordered=True)
        text = native.cast(str)
        levels = text.drop_nulls().unique().to_list()
        codes = text.replace_strict(levels, list(range(len(levels))), default=-1).cast(int)
        return Coded(codes.to_numpy(), levels)
    if series.implementation.is_pandas():
        if native.dtype == "category":
            values = native.array
            return Coded(values.codes, values.categories.tolist(), bool(values.ordered))
        if native.dtype == object:  # narwhals judges these by their first values
            return np.asarray(native)
        if not is_categorical(series):
            codes, levels = native.factorize()
            return Coded(codes, levels.tolist())
    column = native if series.implementation.is_pyarrow() else series.to_arrow()
    column = column if isinstance(column, arrow.ChunkedArray) else arrow.chunked_array([column])
    coded = column.dictionary_encode().unify_dictionaries().combine_chunks()
    codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
    return Coded(codes, coded.dictionary.to_pylist(), coded.type.ordered)


def row_index(data: Input) -> Any:
    """The index of a pandas frame or series."""
    if type(data) is np.ndarray:
        return None
    indexed = dependencies.is_pandas_dataframe(data) or dependencies.is_pandas_series(data)
    return data.index if indexed else None


def check_same_order(indexes: dict[str, Any]) -> None:
    """Refuse indexes that would pair the rows otherwise than their positions do."""
    given = [(name, index) for name, index in indexes.items() if index is not None]
    for i, (name, index) in enumerate(given):
        for earlier, theirs in given[:i]:
            if len(index) != len(theirs) or index.nlevels != theirs.nlevels or index.equals(theirs):
                continue
            if index.isin(theirs).all() and theirs.isin(index).all():
                raise ValueError(
                    f"The indexes of {earlier} and {name} hold the same labels in different "
                    f"orders. Pass {name}.loc[{earlier}.index] to match their rows by label, or "
                    f"{name}.to_numpy() to match them by position."
                )


def concatenate(parts: list[Input]) -> Input:
    """Join the parts of a Dask collection, which are arrays or pandas objects."""
    if row_index(parts[0]) is None:
        return (np.ma if any(map(np.ma.is_masked, parts)) else np).concatenate(parts)
    return dependencies.get_pandas().concat([part for part in parts if len(part)] or parts)

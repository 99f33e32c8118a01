"""How a predictor reads its one table: which columns are X, and which are only for training."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from csdr._data import frames
from csdr._data.targets import Data, Given, read_targets
from csdr._data.variables import Variable
from csdr._estimators.columns import Columns, check_columns
from csdr._prediction.encoder import Encoder, Raw, fit_encoder, read_raw
from csdr._support.typing import Input


class Training(NamedTuple):
    data: Data  # encoded, with the training-only columns among W
    encoder: Encoder
    columns: Columns  # of the whole table
    withheld: list[int]  # the positions of the training-only columns


def read_training(X: Input, given: Given, training_only: Any) -> Training:
    X = as_table(X)
    columns, withheld = Columns.of(X, X.shape[1]), positions(X, training_only)
    kept, extra = split(X, withheld)
    targets = read_targets(given, len(X), frames.row_index(X))
    rows = slice(None) if targets.rows is None else targets.rows
    if not targets.size.n_rows:
        raise ValueError("sample_weight is zero for every row. Give some rows a positive weight.")
    raw = read_raw(kept, rows)
    if frames.column_names(X, "X") is None:
        raw = raw._replace(names=[f"x{j}" for j in range(X.shape[1]) if j not in withheld])
    encoder, table = fit_encoder(raw)
    if withheld:
        targets = targets._replace(w=_variables(read_raw(extra, rows)) + targets.w)
    return Training(Data(table, targets), encoder, columns, withheld)


def _variables(raw: Raw) -> list[Variable]:
    variables = map(raw.variable, range(len(raw.names)))
    return [
        own._replace(values=np.ascontiguousarray(own.values)).without_unused_levels()
        for own in variables
    ]


def read_new_rows(predictor: Any, X: Input, withheld: list[int]) -> Raw:
    """The columns that predict, from a table that may or may not have the others."""
    X = as_table(X)
    if withheld:
        known = Columns.known_to(predictor)
        keys: Any = known.names or known.labels
        if keys and frames.column_names(X, "X") is not None:
            X = frames.split_frame(X, [keys[j] for j in withheld])[0]
        elif X.shape[1] == known.size:
            X = split(X, withheld)[0]
        predictor = type(predictor)()
        vars(predictor).update(known.without(withheld).attributes())
    check_columns(predictor, X)
    return read_raw(X)


def as_table(X: Input) -> Input:
    """A data frame as it is, and anything else as an array with two axes."""
    if frames.is_dask(X):
        raise ValueError("A predictor needs X in memory. Pass X.compute(), or use a reducer alone.")
    if frames.column_names(X, "X") and len(X):
        return X
    if np.ma.is_masked(X):
        X = np.where(X.mask, np.array(None), X.data)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # NumPy would turn NaN and numbers into text
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def positions(X: Input, training_only: Any) -> list[int]:
    """Of columns given by name or, where none has such a name, by position."""
    if training_only is None:
        return []
    names, size = frames.column_names(X, "X") or [], X.shape[1]
    found = set()
    for key in [training_only] if isinstance(training_only, str | Integral) else training_only:
        if isinstance(key, bool | np.bool_):
            raise ValueError("training_only must hold names or positions of columns, not a mask.")
        if key in names:
            found.add(names.index(key))
        elif isinstance(key, Integral) and -size <= int(key) < size:
            found.add(int(key) % size)
        else:
            raise ValueError(
                f"training_only has {key!r}, but X has no column with that name or position."
            )
    if len(found) == size:
        raise ValueError("training_only has every column of X, so none is left to predict from.")
    return sorted(found)


def split(X: Input, withheld: list[int]) -> tuple[Input, Input]:
    """The columns that predict, and the others."""
    if not withheld:
        return X, None
    names = frames.column_names(X, "X")
    if names is None:
        return np.delete(X, withheld, axis=1), X[:, withheld]
    return frames.split_frame(X, [names[j] for j in withheld])

"""The names of X's columns: recorded in `fit`, and checked afterwards."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from csdr._data.frames import Label, column_names, plain_label
from csdr._data.table import Table, read_table
from csdr._support.typing import Input


class Columns(NamedTuple):
    size: int
    names: list[str] | None = None  # if they are text, which scikit-learn checks
    labels: list[Label] | None = None  # if they are anything else

    @classmethod
    def of(cls, X: Input, size: int) -> "Columns":
        names = column_names(X, "X")
        if names is None:
            return cls(size)
        text = [type(name) is str for name in names]
        if all(text) and len(set(names)) == size:
            return cls(size, names)
        blank = BaseEstimator()
        validate_data(blank, X, skip_check_array=True)  # it refuses some mixtures
        if hasattr(blank, "feature_names_in_"):
            return cls(size, list(blank.feature_names_in_))
        return cls(size, labels=list(map(plain_label, names)))

    @classmethod
    def known_to(cls, estimator: Any) -> "Columns":
        state = vars(estimator)
        names = state["feature_names_in_"].tolist() if "feature_names_in_" in state else None
        return cls(state["n_features_in_"], names, state.get("_column_labels"))

    def attributes(self) -> dict[str, Any]:
        found: dict[str, Any] = {"n_features_in_": self.size}
        if self.names:
            found["feature_names_in_"] = np.array(self.names, object)
        if self.labels:
            found["_column_labels"] = self.labels
        return found

    def without(self, positions: list[int]) -> "Columns":
        names, labels = (
            keys and [key for j, key in enumerate(keys) if j not in positions]
            for keys in (self.names, self.labels)
        )
        return Columns(self.size - len(positions), names, labels)  # type: ignore[arg-type]

    def check_labels(self, other: "Columns") -> None:
        known: Any = self.labels or self.names
        given: Any = other.labels or other.names
        if not (self.labels or other.labels) or not known or not given or len(known) != len(given):
            return
        unnamed = list(range(len(known)))  # pandas numbers the columns of a frame that has no names
        if known == given or (unnamed in (known, given) and (self.names or other.names)):
            return
        fault = (
            "are not in the same order as" if set(known) == set(given) else "have other names than"
        )
        j = next(j for j, name in enumerate(given) if name != known[j])
        raise ValueError(
            f"The columns of X {fault} in fit: column {j} is {given[j]!r}, and was {known[j]!r}. "
            "Select them as they were in fit to match them by name, or pass X.to_numpy() to match "
            "them by position."
        )


def stand_in(X: Input) -> Input:
    """For a Dask collection, an empty frame or array with its columns."""
    if X.ndim != 2:
        raise ValueError(f"X must have two axes, but it has {X.ndim}.")
    return X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))


def check_columns(estimator: Any, X: Input) -> None:
    known, given = Columns.known_to(estimator), Columns.of(X, X.shape[1])
    if known != given:
        known.check_labels(given)
        validate_data(estimator, X, reset=False, skip_check_array=True)


def read_known_table(estimator: Any, X: Input) -> Table:
    names = column_names(X, "X")
    if names is not None:
        if names != Columns.known_to(estimator).names:
            check_columns(estimator, X)  # wrong names explain more than any fault in the values
        return read_table(X, names)
    table = read_table(X)
    if table.n_columns != estimator.n_features_in_ or "feature_names_in_" in vars(estimator):
        check_columns(estimator, table.blocks[0])
    return table


def feature_names(estimator: Any) -> list[str]:
    return Columns.known_to(estimator).names or [f"x{j}" for j in range(estimator.n_features_in_)]

"""What every estimator shares: parameters, fitted state, `transform` and pickling."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted, validate_data

from csdr._data.frames import Label, column_names, is_dask, plain_label
from csdr._data.table import Table, read_table
from csdr._estimators.persistence import from_state, to_state
from csdr._support.resources import core_threads
from csdr._support.typing import Attributes, Data, Floats

FITTED_PRIVATE = "_column_labels", "_evidence", "_stream", "_waiting"

Constraints = dict[str, list[Any]]
N_JOBS = [
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
    None,
]

_PLAIN = int, float, str, bool, type(None)
_valid_settings: set[tuple[Any, ...]] = set()


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear map from X to a few scores, learnt from y."""

    _parameter_constraints: ClassVar[Constraints]
    n_jobs: int | None
    components_: Floats
    mean_: Floats
    eigenvalues_: Floats
    n_components_: int
    n_features_in_: int

    def transform(self, X: Data) -> Data:
        """Return the scores ``(X - mean_) @ components_.T``. W is never needed.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A Dask array or data frame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        self._check_fitted()
        if is_dask(X):
            from csdr._moments.distributed import lazy_scores, scores_in_memory, stand_in

            self._check_columns(stand_in(X))
            lazy = _get_output_config("transform", self)["dense"] == "default"
            return (lazy_scores if lazy else scores_in_memory)(X, self.mean_, self.components_)
        table = self._read_known_table(X)
        with core_threads(self.n_jobs, table.n_rows * self.components_.size) as threads:
            return table.project(self.mean_, self.components_, threads)

    def _read_known_table(self, X: Data) -> Table:
        if column_names(X, "X") is not None:
            self._check_columns(X)  # wrong names explain more than any fault in the values
            return read_table(X)
        table = read_table(X)
        if table.n_columns != self.n_features_in_ or hasattr(self, "feature_names_in_"):
            self._check_columns(table.blocks[0])
        return table

    def _check_columns(self, X: Data) -> None:
        known, given = vars(self).get("_column_labels"), _column_labels(X)
        names = column_names(X, "X")
        if names is not None and (known or given):
            check_labels(known or feature_names_in(self), given or names)
        validate_data(self, X, reset=False, skip_check_array=True)

    def _check_fitted(self) -> None:
        if "_waiting" in self.__dict__:
            raise NotFittedError(f"The chunks so far do not allow a fit. {self._waiting}")
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_parameters(self) -> None:
        """Validate the parameters, which takes longer than a small fit, once for each setting."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        types = [type(value) for value in values]
        setting = (type(self), *types, *values) if all(kind in _PLAIN for kind in types) else None
        if setting not in _valid_settings:
            self._validate_params()
            if setting and len(_valid_settings) < 1024:
                _valid_settings.add(setting)

    def _warn_without_w(self) -> None:
        warnings.warn(
            f"{type(self).__name__} was given no W, so it returns the direct estimate from X and "
            "y. Pass fit(X, y, W=W); in a Pipeline, pass <step>__W=W.",
            stacklevel=4,
        )

    def _commit(self, fitted: Attributes) -> Self:
        """Replace the fitted state in one step, so that a failure before it changes nothing."""
        kept = {
            name: value
            for name, value in self.__dict__.items()
            if not (name.endswith("_") or name in FITTED_PRIVATE)
        }
        self.__dict__ = kept | fitted
        return self

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return "components_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> Attributes:
        return to_state(super().__getstate__())

    def __setstate__(self, state: Attributes) -> None:
        from_state(self, state)


def describe_columns(X: Data, n_columns: int) -> Attributes:
    """`n_features_in_` and, for a data frame, the names of its columns."""
    if column_names(X, "X") is None:
        return {"n_features_in_": n_columns}
    blank = BaseEstimator()
    validate_data(blank, X, skip_check_array=True)
    labels = _column_labels(X)
    return vars(blank) | ({"_column_labels": labels} if labels else {})


def _column_labels(X: Data) -> list[Label] | None:
    """The names of the columns unless they are text, which scikit-learn checks."""
    names = column_names(X, "X") or []
    return None if all(isinstance(name, str) for name in names) else list(map(plain_label, names))


def check_labels(known: list[Any] | None, given: list[Any] | None) -> None:
    if known is None or given is None or known == given or len(known) != len(given):
        return
    unnamed = list(range(len(known)))  # pandas numbers the columns of a frame that has no names
    if unnamed in (known, given) and any(isinstance(name, str) for name in known + given):
        return
    fault = "are not in the same order as" if set(known) == set(given) else "have other names than"
    j = next(j for j, name in enumerate(given) if name != known[j])
    raise ValueError(
        f"The columns of X {fault} in fit: column {j} is {given[j]!r}, and was {known[j]!r}. "
        "Select them as they were in fit to match them by name, or pass X.to_numpy() to match "
        "them by position."
    )


def feature_names_in(estimator: Reducer) -> list[str] | None:
    return list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def feature_names(estimator: Reducer) -> list[str]:
    default = (f"x{j}" for j in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", default))

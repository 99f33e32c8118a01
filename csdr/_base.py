"""What every estimator shares: parameters, fitted state, `transform` and pickling."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from csdr import _core
from csdr._resources import core_threads
from csdr._table import Table, is_dask, read_table
from csdr._typing import Attributes, Data, Floats

# Raise this with any change to what a pickle holds, and migrate the older in __setstate__.
PICKLE_FORMAT = 1
FITTED_PRIVATE = "_column_numbers", "_evidence", "_stream", "_waiting"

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
            from csdr._dask import lazy_scores, stand_in

            self._check_columns(stand_in(X))
            return lazy_scores(X, self.mean_, self.components_)
        table = self._read_known_table(X)
        with core_threads(self.n_jobs, table.n_rows * self.components_.size) as threads:
            return project(table, self.mean_, self.components_, threads)

    def _read_known_table(self, X: Data) -> Table:
        if hasattr(X, "columns"):
            self._check_columns(X)  # wrong names explain more than any fault in the values
            return read_table(X)
        table = read_table(X)
        if table.n_columns != self.n_features_in_ or hasattr(self, "feature_names_in_"):
            self._check_columns(table.blocks[0])
        return table

    def _check_columns(self, X: Data) -> None:
        validate_data(self, X, reset=False, skip_check_array=True)
        known, given = vars(self).get("_column_numbers"), _column_numbers(X)
        if known and given != known and set(given) == set(known):
            raise ValueError("The columns of X must be in the same order as they were in fit.")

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
        return {**super().__getstate__(), "_format": PICKLE_FORMAT}

    def __setstate__(self, state: Attributes) -> None:
        if state["_format"] > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {state['_format']}, and this "
                f"csdr reads up to {PICKLE_FORMAT}. Upgrade csdr."
            )
        self.__dict__.update({name: value for name, value in state.items() if name != "_format"})


def describe_columns(X: Data, n_columns: int) -> Attributes:
    """`n_features_in_` and, for a data frame, `feature_names_in_`."""
    if not hasattr(X, "columns"):
        return {"n_features_in_": n_columns}
    blank = BaseEstimator()
    validate_data(blank, X, skip_check_array=True)
    numbers = _column_numbers(X)
    return vars(blank) | ({"_column_numbers": numbers} if numbers else {})


def _column_numbers(X: Data) -> list[int]:
    """scikit-learn checks only names that are text."""
    return [int(name) for name in getattr(X, "columns", ()) if isinstance(name, Integral)]


def feature_names(estimator: Reducer) -> list[str]:
    default = (f"x{j}" for j in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", default))


def project(table: Table, mean: Floats, components: Floats, threads: int) -> Floats:
    finite, scores = _core.project(table.blocks, mean, components, threads)
    if not finite:
        table.explain_non_finite()
    return scores

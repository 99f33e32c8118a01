"""What every estimator shares: `fit`, `transform`, `summary` and pickling."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from csdr._data.frames import is_dask
from csdr._data.table import read_table
from csdr._data.targets import Data, Given, read_data
from csdr._estimators.attributes import check_fitted, keep_fit
from csdr._estimators.columns import Columns, check_columns, read_known_table, stand_in
from csdr._estimators.persistence import from_state, to_state
from csdr._estimators.report import Report, make_report
from csdr._methods.direct import Direct
from csdr._methods.protocol import Fit
from csdr._moments.sources import InMemory
from csdr._support.errors import warn
from csdr._support.resources import core_threads
from csdr._support.scikit import Constraints, Interval, StrOptions, check_parameters, wraps_output
from csdr._support.typing import Floats, Input

COUNT = Interval(Integral, 1, None, closed="left")


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear map from X to a few scores, learnt from y."""

    _parameter_constraints: ClassVar[Constraints] = {
        "n_components": [COUNT, StrOptions({"auto", "bic"})],
        "shrinkage": [Interval(Real, 0, 1, closed="both"), StrOptions({"auto"})],
        "weight_type": [StrOptions({"sampling", "frequency"})],
        "n_jobs": [COUNT, Interval(Integral, None, -1, closed="right"), None],
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    n_components: int | str
    shrinkage: float | str
    weight_type: str
    n_jobs: int | None
    components_: Floats
    mean_: Floats
    scale_: Floats
    eigenvalues_: Floats
    score_covariances_: Floats
    n_components_: int
    n_features_in_: int

    def _method(self) -> Direct:
        """The one hook: what the parameters ask for."""
        raise NotImplementedError

    def fit(self, X: Input, y: Input, *, sample_weight: Input = None, groups: Input = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in memory or in a Dask array or data frame.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Numbers or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as `weight_type` says. A row of weight 0 is left out, whatever it holds.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, such as its subject, if rows of one cluster are dependent.
        """
        fit_estimator(self, X, Given(y, None, sample_weight, self.weight_type, groups))
        return self

    def transform(self, X: Input) -> Input:
        """Return the scores ``(X - mean_) @ components_.T``. W is never needed.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A Dask array or data frame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        check_fitted(self)
        if type(X) is not np.ndarray and is_dask(X):
            from csdr._estimators.lazy import lazy_scores, scores_in_memory

            check_columns(self, stand_in(X))
            scores = scores_in_memory if wraps_output(self) else lazy_scores
            return scores(X, self.mean_, self.components_)
        table = read_known_table(self, X)
        with core_threads(self.n_jobs, table.n_rows * self.components_.size) as threads:
            return table.project(self.mean_, self.components_, threads)

    def inverse_transform(self, X: Input) -> Floats:
        """Return the best linear guess of the features from their scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)
            Scores.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_fitted(self)
        scores, covariances = read_table(X), self.score_covariances_
        if scores.n_columns != self.n_components_:
            raise ValueError(
                f"X has {scores.n_columns} columns, but there are {self.n_components_} score(s)."
            )
        slopes = np.linalg.pinv(covariances @ self.components_.T) @ covariances
        return scores.project(np.zeros(scores.n_columns), slopes.T, 1) + self.mean_

    @property
    def feature_importances_(self) -> Floats:
        check_fitted(self)
        sizes = np.abs(self.eigenvalues_[: self.n_components_]) + np.finfo(float).tiny
        squares = sizes / sizes.sum() @ (self.components_ * self.scale_) ** 2
        return squares / (squares.sum() or 1)

    def summary(self) -> Report:
        """Return the slices, eigenvalues, tests, tuning and loadings, as a report that prints."""
        return make_report(self)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return to_state(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        from_state(self, state)


class ReducerWithW(Reducer):
    """A reducer that learns from W."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"W": True, "groups": True}
    _expects_w: ClassVar[bool] = True

    def fit(
        self,
        X: Input,
        y: Input,
        *,
        W: Input = None,
        sample_weight: Input = None,
        groups: Input = None,
    ) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in memory or in a Dask array or data frame.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Numbers or labels.
        W : array-like of shape (n_samples,) or (n_samples, n_extras), default=None
            The extra variables: numbers or labels, with NaN or None where missing. Without them
            the estimator learns from X and y alone, and all but `ForwardSDR` warn.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as `weight_type` says. A row of weight 0 is left out, whatever it holds.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, such as its subject, if rows of one cluster are dependent.
        """
        fit_estimator(self, X, Given(y, W, sample_weight, self.weight_type, groups))
        return self


def method_of(estimator: Reducer) -> Direct:
    if not isinstance(estimator, Reducer):
        raise TypeError(f"estimator must be one of csdr's. Got {estimator!r}.")
    check_parameters(estimator)
    return estimator._method()


def fit_estimator(estimator: Reducer, X: Input, given: Given) -> None:
    method = method_of(estimator)
    warn_without_w(estimator, given)
    if type(X) is not np.ndarray and is_dask(X):
        from csdr._moments.distributed import dask_source

        if given.groups is not None:
            raise ValueError("groups needs X in memory. Pass X.compute(), or some whole clusters.")
        columns = Columns.of(stand_in(X), X.shape[1])
        with core_threads(estimator.n_jobs) as threads:
            fit = method.fit(dask_source(X, given, method, threads))
    else:
        data = read_data(X, given)
        columns = Columns.of(X, data.table.n_columns)
        fit = fit_in_memory(method, data, estimator.n_jobs)
    keep_fit(estimator, columns, fit)


def fit_in_memory(method: Direct, data: Data, n_jobs: int | None) -> Fit:
    n, p = data.table.n_rows, data.table.n_columns
    with core_threads(n_jobs, np.inf if data.targets.w else (n + p) * p * p) as threads:
        return method.fit(InMemory(data, threads))


def warn_without_w(estimator: Reducer, given: Given) -> None:
    if given.W is None and isinstance(estimator, ReducerWithW) and estimator._expects_w:
        warn(
            f"{type(estimator).__name__} was given no W, so it learns from X and y alone. "
            "Pass fit(X, y, W=W); in a Pipeline, pass <step>__W=W."
        )

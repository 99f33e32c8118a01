"""The reducer inside a predictor or a Pipeline, with the data as that reducer sees them."""

from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from csdr._data.frames import is_dask
from csdr._data.targets import Data, Given, read_data
from csdr._estimators.attributes import keep_fit
from csdr._estimators.columns import Columns, read_known_table
from csdr._estimators.forward import ForwardSDR
from csdr._estimators.predictors import Predictor, as_reduced, prepare
from csdr._estimators.reducer import Reducer, ReducerWithW, fit_in_memory, method_of
from csdr._estimators.soft_envelope import SoftEnvelopeSDR
from csdr._support.typing import Input


class Study(NamedTuple):
    reducer: Reducer
    data: Data
    columns: Columns

    def fitted(self) -> Reducer:
        """The reducer or, if it is not fitted, a copy that is."""
        if hasattr(self.reducer, "components_"):
            return self.reducer
        reducer, method = clone(self.reducer), method_of(self.reducer)
        fit = fit_in_memory(method, self.data, reducer.n_jobs)
        keep_fit(reducer, self.columns, fit)
        return reducer


def own_step(pipeline: Pipeline) -> int:
    """The place of csdr's estimator."""
    steps = [step for _, step in pipeline.steps]
    places = [k for k, step in enumerate(steps) if isinstance(step, Reducer | Predictor)]
    if len(places) != 1:
        raise TypeError(f"estimator must have one step of csdr's, but it has {len(places)}.")
    return places[0]


def read_study(estimator: Any, X: Input, given: Given, *, as_fitted: bool) -> Study:
    """Unless `as_fitted`, only parameters are used, and the study is of the kernel of y alone."""
    if is_dask(X):
        raise ValueError("Resampling needs X in memory. Pass X.compute(), or a sample of its rows.")
    if isinstance(estimator, Pipeline):
        place = own_step(estimator)
        before, estimator = estimator[:place], estimator[place]
        if place and as_fitted and hasattr(estimator, "n_features_in_"):
            X = before.transform(X)
        elif place:
            X = clone(before).fit_transform(X, given.y)
    if isinstance(estimator, Predictor):
        reducer, training, _ = prepare(estimator, X, given)
        names, data = training.encoder.names, training.data
        if not _uses_w(reducer, as_fitted):
            data = data._replace(targets=data.targets._replace(w=[]))
        data = as_reduced(reducer, data) if as_fitted else data
        if as_fitted and hasattr(estimator, "reducer_"):
            reducer = estimator.reducer_
        return Study(reducer, data, Columns(len(names), names))

    if not _uses_w(estimator, as_fitted):
        given = given._replace(W=None)
    elif given.W is None and not isinstance(estimator, SoftEnvelopeSDR | ForwardSDR):
        raise ValueError(f"{type(estimator).__name__} learns from W, so pass W=W here too.")
    known = as_fitted and hasattr(estimator, "components_")
    table = read_known_table(estimator, X) if known else None
    data = read_data(X, given._replace(weight_type=estimator.weight_type), table)
    return Study(estimator, data, Columns.of(X, data.table.n_columns))


def _uses_w(reducer: Reducer, with_envelope: bool) -> bool:
    partial = method_of(reducer).rules.kernel.partial
    return partial or (with_envelope and isinstance(reducer, ReducerWithW))

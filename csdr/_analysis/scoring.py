"""One fold of `did_w_help`: the default models, their scores, and the weights in both."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import has_fit_parameter

from csdr._analysis.study import own_step
from csdr._data.targets import Targets
from csdr._data.variables import read_variables, varying_columns
from csdr._support.scikit import take_rows
from csdr._support.typing import Floats, Indices, Input, totals_by

Scorer = Callable[..., float]


class Rows(NamedTuple):
    X: Input
    y: Input
    W: Input
    weights: Floats | None
    clusters: Indices | None

    def take(self, rows: Indices) -> "Rows":
        return Rows(*(take_rows(own, rows) for own in self))


class FirstScore(BaseEstimator):
    """Predicts risk. A score rises with survival."""

    def fit(self, X: Floats, y: Input, sample_weight: Input = None) -> "FirstScore":
        self.fitted_ = True
        return self

    def predict(self, X: Input) -> Floats:
        return -np.asarray(X)[:, 0]


def default_model(targets: Targets, y: Input) -> tuple[Any, Input]:
    """The model, and y in a form that it reads as csdr does."""
    quadratic = PolynomialFeatures(2, include_bias=False)
    columns = varying_columns(targets.y)
    first, *others = columns
    if first.censored:
        return FirstScore(), y
    classes = first.classes()
    # Numbers are classes only if they repeat.
    if not others and classes and (first.levels or 2 * len(classes) < len(first.values)):
        codes = np.unique(first.values, return_inverse=True)[1]
        return make_pipeline(quadratic, LogisticRegression(max_iter=1000)), codes
    if any(own.levels is not None for own in columns):
        raise ValueError("y has several columns with labels among them, so pass a `model`.")
    values = np.column_stack([own.values for own in columns]) if others else first.values
    return make_pipeline(quadratic, Ridge()), values


def choose_scorer(
    pipeline: Pipeline, scoring: Any, targets: Targets, *, by_default: bool
) -> tuple[str, Scorer]:
    """The metric's name, and the scorer. `by_default` says that the model is one of csdr's."""
    if scoring is None and targets.y[0].censored:
        return "concordance", _concordance_of
    if scoring is None and by_default and is_classifier(pipeline):
        return "negative log loss", _negative_log_loss
    name = scoring or ("R^2" if by_default else "the model's own")
    return str(getattr(scoring, "__name__", name)), check_scoring(pipeline, scoring)


def score_fold(
    pipeline: Pipeline, rows: Rows, scorer: Scorer, train: Indices, test: Indices
) -> float:
    pipeline, seen, new = clone(pipeline), rows.take(train), rows.take(test)
    name, step = pipeline.steps[own_step(pipeline)]
    given = {f"{name}__W": seen.W, f"{name}__groups": seen.clusters}
    if seen.weights is not None:
        given[f"{name}__sample_weight"] = seen.weights
        repeats = step.weight_type == "frequency"
        weights = seen.weights if repeats else seen.weights / seen.weights.mean()
        given = {_weight_parameter(pipeline): weights} | given
    with config_context(enable_metadata_routing=False):
        pipeline.fit(seen.X, seen.y, **{key: own for key, own in given.items() if own is not None})
        weighted = {} if new.weights is None else {"sample_weight": new.weights}
        return float(scorer(pipeline, new.X, new.y, **weighted))


def _weight_parameter(model: Any) -> str:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"{type(model).__name__} takes no sample_weight. Pass another `model`.")
    return "sample_weight"


def _negative_log_loss(model: Pipeline, X: Input, y: Input, sample_weight: Input = None) -> float:
    """Unlike accuracy, it tells models of a rare event apart. A fold may lack a rare class."""
    own = (model.predict_proba(X) * (np.asarray(y).reshape(-1, 1) == model.classes_)).sum(axis=1)
    return float(np.average(np.log(np.maximum(own, np.finfo(float).eps)), weights=sample_weight))


def _concordance_of(model: Pipeline, X: Input, y: Input, sample_weight: Input = None) -> float:
    times = read_variables(y, "y", len(y))[0].values
    return concordance(
        times, model.predict(X), np.ones(len(y)) if sample_weight is None else sample_weight
    )


def concordance(times: Floats, risks: Floats, weights: Floats) -> float:
    """Harrell's: the share of pairs in which the earlier event has the higher risk.

    Ties count half. `times` are signed ranks, as in `Variable`. Each pair is counted at the highest
    bit in which its two places in time differ, which takes n log^2 n.
    """
    places = 2 * np.abs(times).astype(np.intp) + (times < 0)  # a censored row outlasts its ties
    ranks = np.unique(risks, return_inverse=True)[1]
    size, agreed, pairs = int(ranks.max()) + 1, 0.0, 0.0
    for bit in range(int(places.max()).bit_length()):
        later, starts = (places >> bit) % 2 == 1, (places >> (bit + 1)) * size
        first, keys = ~later & (times > 0), starts + ranks
        distinct, labels = np.unique(keys[later], return_inverse=True)
        below = np.append(0, totals_by(labels, weights[later]).cumsum())
        low, under, upto, high = (
            below[distinct.searchsorted(own[first])]
            for own in (starts, keys, keys + 1, starts + size)
        )
        agreed += weights[first] @ ((under + upto) / 2 - low)
        pairs += weights[first] @ (high - low)
    return agreed / pairs if pairs else np.nan

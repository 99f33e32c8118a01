"""Did W help? An answer by cross-validation."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    RepeatedKFold,
    RepeatedStratifiedKFold,
    check_cv,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from csdr._analysis.study import own_step
from csdr._data.frames import row_index
from csdr._data.targets import Given, Targets, read_targets
from csdr._data.variables import varying_columns
from csdr._estimators.classical import CUME, SAVE, SIR, DirectionalRegression
from csdr._estimators.predictors import Predictor
from csdr._estimators.soft_envelope import SoftEnvelopeSDR
from csdr._estimators.tables import as_table, positions, split
from csdr._estimators.two_stage import TwoStageSDR
from csdr._support.display import Printable, Section
from csdr._support.random import RandomState, make_generator
from csdr._support.typing import Floats, Input


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """Held-out scores with and without W. Higher is better.

    Attributes
    ----------
    score_with, score_without, difference : float
        Means over the folds.
    standard_error : float
        Of the difference, corrected for the overlap of the training sets.
    interval : tuple of float
        A 95% interval for the difference.
    p_value : float
        One-sided, against "W does not help".
    fold_scores : ndarray of shape (n_folds, 2)
        With W, and without.
    metric : str
    """

    score_with: float
    score_without: float
    difference: float
    standard_error: float
    interval: tuple[float, float]
    p_value: float
    fold_scores: Floats
    metric: str

    def sections(self) -> list[Section]:
        low, high = self.interval
        verdict = "W helped" if low > 0 else "W hurt" if high < 0 else "No clear difference"
        facts = {
            "score with W": self.score_with,
            "score without W": self.score_without,
            "difference": self.difference,
            "standard error": self.standard_error,
            "95% interval": f"{low:.4g} to {high:.4g}",
        }
        title = f"{verdict} ({self.metric}, {len(self.fold_scores)} folds)"
        return [Section(title, [("", facts), ("", facts.values())])]


def did_w_help(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    W: Input = None,
    model: Any = None,
    scoring: Any = None,
    cv: Any = 5,
    groups: Input = None,
    n_repeats: int = 4,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Comparison:
    """Cross-validate predictions from the scores, with and without W in training.

    The whole fit, with its choice of the dimension and of (nu, xi), is repeated inside each fold,
    and held-out rows never use W. The standard error is that of Nadeau and Bengio (2003).

    Parameters
    ----------
    estimator : TwoStageSDR or SoftEnvelopeSDR, or a predictor or Pipeline with one of them
        It is cloned, and not changed. A predictor's `training_only` columns count as W.
    X, y, W : array-like
        As for `fit`.
    model : estimator, default=None
        Predicts y from the scores, if `estimator` does not. The default is a quadratic logistic
        regression if y holds labels or at most 10 values that repeat, and a quadratic ridge
        regression otherwise.
    scoring : str or callable, default=None
        As in scikit-learn. The default is the negative log loss or R^2 for the default model and
        for csdr's predictors, and otherwise the model's own score.
    cv : int or splitter, default=5
        A number of shuffled folds, which are drawn `n_repeats` times, or any splitter.
    groups : array-like, default=None
        For a splitter that needs them.
    n_repeats : int, default=4
    n_jobs : int, default=None
        Folds to fit at once.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the folds, and an estimator that has no seed of its own.

    Examples
    --------
    >>> from csdr import SoftEnvelopeSDR, did_w_help
    >>> from csdr.datasets import make_paper_model
    >>> X, y, W, _ = make_paper_model(1, 200, 25, a=3, random_state=0)
    >>> did_w_help(SoftEnvelopeSDR(1), X, y, W=W, random_state=0).difference > 0
    True
    """
    pipeline = clone(estimator if isinstance(estimator, Pipeline) else make_pipeline(estimator))
    name, step = pipeline.steps[own_step(pipeline)]
    reducer = (step.reducer or SoftEnvelopeSDR()) if isinstance(step, Predictor) else step
    if not isinstance(reducer, TwoStageSDR | SoftEnvelopeSDR):
        raise TypeError(f"The reducer must be a TwoStageSDR or a SoftEnvelopeSDR. Got {reducer!r}.")
    withheld = getattr(step, "training_only", None)
    if W is None and (withheld is None or not np.size(withheld)):
        raise ValueError("W is None, so there is nothing to compare.")
    n_rows = np.shape(X)[0]
    targets, rng = read_targets(Given(y, W), n_rows, row_index(X)), make_generator(random_state)
    if getattr(reducer, "random_state", 0) is None:
        reducer.set_params(random_state=int(rng.integers(2**31)))

    metric = str(getattr(scoring, "__name__", scoring or "the model's own"))
    ours = isinstance(pipeline[-1], Predictor)
    if not hasattr(pipeline, "predict"):
        ours = model is None
        if ours:
            model, y = _default_model(targets)
        pipeline.steps.append(("predicting model", model))
    elif model is not None:
        raise ValueError("The estimator makes its own predictions, so it takes no `model`.")
    if ours and scoring is None:
        metric = "negative log loss" if is_classifier(pipeline) else "R^2"
        scoring = _negative_log_loss if is_classifier(pipeline) else None
    if isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
        repeated = RepeatedStratifiedKFold if is_classifier(pipeline) else RepeatedKFold
        seed = int(rng.integers(2**31))
        cv = repeated(n_splits=int(cv), n_repeats=n_repeats, random_state=seed)
    folds = list(check_cv(cv).split(X, y, groups))
    if len(folds) < 2:
        raise ValueError("cv must give at least 2 folds, to measure the uncertainty.")

    def score(candidate: Pipeline, extras: Input) -> Floats:
        params = {} if extras is None else {f"{name}__W": extras}
        options = {"scoring": scoring, "cv": folds, "n_jobs": n_jobs, "error_score": "raise"}
        with config_context(enable_metadata_routing=False):
            return cross_val_score(candidate, X, y, params=params, **options)

    # The soft envelope's prior and its features of y help by themselves, so both sides have them.
    stand_in = np.zeros(n_rows) if isinstance(reducer, SoftEnvelopeSDR) else None
    blind = reducer if isinstance(reducer, SoftEnvelopeSDR) else _direct_counterpart(reducer)
    if isinstance(step, Predictor):
        blind = make_pipeline(
            FunctionTransformer(_without, kw_args={"training_only": withheld}),
            type(step)(blind, weight_type=step.weight_type),
        )
        stand_in = None
    without = score(clone(pipeline).set_params(**{name: blind}), stand_in)
    held_out = float(np.mean([len(test) / len(train) for train, test in folds]))
    return _compare(np.column_stack([score(pipeline, W), without]), held_out, metric)


def _without(X: Input, training_only: Any) -> Input:
    X = as_table(X)
    return split(X, positions(X, training_only))[0]


def _direct_counterpart(estimator: TwoStageSDR) -> Any:
    """Its kernel alone, with the parameters that the two share."""
    kernels = {"sir": SIR, "save": SAVE, "dr": DirectionalRegression, "cume": CUME}
    direct = kernels[estimator.kernel]()
    return direct.set_params(**{name: getattr(estimator, name) for name in direct.get_params()})


def _default_model(targets: Targets) -> tuple[Pipeline, Input]:
    """The model, and y in a form that it reads as csdr does."""
    quadratic = PolynomialFeatures(2, include_bias=False)
    columns = varying_columns(targets.y)
    first, *others = columns
    classes = first.classes()
    # Numbers are classes only if they repeat.
    if not others and classes and (first.levels or 2 * len(classes) < len(first.values)):
        codes = np.unique(first.values, return_inverse=True)[1]
        return make_pipeline(quadratic, LogisticRegression(max_iter=1000)), codes
    if any(y.levels is not None for y in columns):
        raise ValueError("y has several columns with labels among them, so pass a `model`.")
    values = np.column_stack([y.values for y in columns]) if others else first.values
    return make_pipeline(quadratic, Ridge()), values


def _negative_log_loss(model: Pipeline, X: Input, y: Input) -> float:
    """Unlike accuracy, it tells models of a rare event apart. A fold may lack a rare class."""
    own = (model.predict_proba(X) * (np.asarray(y).reshape(-1, 1) == model.classes_)).sum(axis=1)
    return float(np.log(np.maximum(own, np.finfo(float).eps)).mean())


def _compare(scores: Floats, held_out: float, metric: str) -> Comparison:
    if np.isnan(scores).any():
        raise ValueError("Some folds are too small to be scored. Use fewer folds, or more rows.")
    differences = scores[:, 0] - scores[:, 1]
    folds, mean = len(differences), float(differences.mean())
    error = float(np.sqrt((1 / folds + held_out) * differences.var(ddof=1)))
    margin = float(stdtrit(folds - 1, 0.975)) * error
    p_value = float(stdtr(folds - 1, -mean / error)) if error else float(mean <= 0)
    with_w, without = scores.mean(axis=0).tolist()
    return Comparison(
        with_w, without, mean, error, (mean - margin, mean + margin), p_value, scores, metric
    )

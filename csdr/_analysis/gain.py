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
from sklearn.preprocessing import PolynomialFeatures

from csdr._data.targets import Given, Targets, read_data
from csdr._data.variables import varying_columns
from csdr._estimators.classical import CUME, SAVE, SIR, DirectionalRegression
from csdr._estimators.soft_envelope import SoftEnvelopeSDR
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
    estimator: TwoStageSDR | SoftEnvelopeSDR,
    X: Input,
    y: Input,
    *,
    W: Input,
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
    estimator : TwoStageSDR or SoftEnvelopeSDR
        It is cloned, and not changed.
    X, y, W : array-like
        As for `fit`.
    model : estimator, default=None
        Predicts y from the scores. The default is a quadratic logistic regression if y holds
        labels or at most 10 values that repeat, and a quadratic ridge regression otherwise.
    scoring : str or callable, default=None
        As in scikit-learn. The default is the negative log loss or R^2 for the default model, and
        otherwise the model's own score.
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
    if not isinstance(estimator, TwoStageSDR | SoftEnvelopeSDR):
        raise TypeError(f"estimator must be a TwoStageSDR or a SoftEnvelopeSDR. Got {estimator!r}.")
    if W is None:
        raise ValueError("W is None, so there is nothing to compare.")
    targets = read_data(X, Given(y, W)).targets
    rng = make_generator(random_state)
    metric = str(getattr(scoring, "__name__", scoring or "the model's own"))
    if model is None:
        model, y = _default_model(targets)
        if scoring is None and is_classifier(model):
            metric, scoring = "negative log loss", _negative_log_loss
        elif scoring is None:
            metric = "R^2"
    if getattr(estimator, "random_state", 0) is None:
        estimator = clone(estimator).set_params(random_state=int(rng.integers(2**31)))
    if isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
        repeated = RepeatedStratifiedKFold if is_classifier(model) else RepeatedKFold
        seed = int(rng.integers(2**31))
        cv = repeated(n_splits=int(cv), n_repeats=n_repeats, random_state=seed)
    folds = list(check_cv(cv).split(X, y, groups))
    if len(folds) < 2:
        raise ValueError("cv must give at least 2 folds, to measure the uncertainty.")

    def score(reducer: Any, **params: Input) -> Floats:
        pipeline = Pipeline([("sdr", reducer), ("model", model)])
        options = {"scoring": scoring, "cv": folds, "n_jobs": n_jobs, "error_score": "raise"}
        with config_context(enable_metadata_routing=False):
            return cross_val_score(pipeline, X, y, params=params, **options)

    if isinstance(estimator, SoftEnvelopeSDR):
        # Its smooth basis of y helps by itself. A constant W keeps that on both sides.
        without = score(clone(estimator), sdr__W=np.zeros(targets.size.n_rows))
    else:
        without = score(_direct_counterpart(estimator))
    held_out = float(np.mean([len(test) / len(train) for train, test in folds]))
    return _compare(np.column_stack([score(estimator, sdr__W=W), without]), held_out, metric)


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
    own = (model.predict_proba(X) * (y[:, np.newaxis] == model.classes_)).sum(axis=1)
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

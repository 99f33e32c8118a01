"""Did W help? An answer by cross-validation."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit
from sklearn.base import clone, is_classifier
from sklearn.model_selection import (
    GroupKFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    check_cv,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.parallel import Parallel, delayed

from csdr._analysis.scoring import Rows, choose_scorer, default_model, score_fold
from csdr._analysis.study import own_step
from csdr._data.frames import row_index
from csdr._data.targets import Given, Targets, read_targets
from csdr._estimators.classical import CUME, SAVE, SIR, DirectionalRegression
from csdr._estimators.forward import ForwardSDR
from csdr._estimators.predictors import Predictor
from csdr._estimators.soft_envelope import SoftEnvelopeSDR
from csdr._estimators.tables import as_table, positions, split
from csdr._estimators.two_stage import TwoStageSDR
from csdr._support.display import Printable, Section
from csdr._support.random import RandomState, make_generator
from csdr._support.scikit import take_rows
from csdr._support.typing import Floats, Indices, Input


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

    def _columns(self) -> dict[str, Any]:
        names = "metric", "score_with", "score_without", "difference", "standard_error", "p_value"
        bounds = dict(zip(("lower", "upper"), self.interval, strict=True))
        return {name: [getattr(self, name)] for name in names} | bounds


def did_w_help(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    W: Input = None,
    sample_weight: Input = None,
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
    estimator : TwoStageSDR, SoftEnvelopeSDR or ForwardSDR, or a predictor or Pipeline with one
        It is cloned, and not changed. A predictor's `training_only` columns count as W.
    X, y, W, sample_weight : array-like
        As for `fit`. The weights count in the scores too.
    model : estimator, default=None
        Predicts y from the scores, if `estimator` does not. The default is a quadratic logistic
        regression if y holds labels or at most 10 values that repeat, and a quadratic ridge
        regression otherwise. For a censored y it is the first score, judged by concordance.
    scoring : str or callable, default=None
        As in scikit-learn. The default is the negative log loss or R^2 for the default model and
        for csdr's predictors, and otherwise the model's own score.
    cv : int or splitter, default=5
        A number of shuffled folds, which are drawn `n_repeats` times, or any splitter.
    groups : array-like, default=None
        Clusters of dependent rows. They stay together in the folds, and `fit` is told of them.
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
    if not isinstance(reducer, TwoStageSDR | SoftEnvelopeSDR | ForwardSDR):
        raise TypeError(
            f"The reducer must be a TwoStageSDR, SoftEnvelopeSDR or ForwardSDR. Got {reducer!r}."
        )
    withheld = getattr(step, "training_only", None)
    if W is None and (withheld is None or not np.size(withheld)):
        raise ValueError("W is None, so there is nothing to compare.")
    n_rows = np.shape(X)[0]
    given = Given(y, W, sample_weight, step.weight_type or reducer.weight_type, groups)
    targets, rng = read_targets(given, n_rows, row_index(X)), make_generator(random_state)
    if targets.rows is not None:  # rows without weight would be dropped in every fold
        X, y, W, sample_weight, groups = (
            take_rows(own, targets.rows) for own in (X, y, W, sample_weight, groups)
        )
    if getattr(reducer, "random_state", 0) is None:
        reducer.set_params(random_state=int(rng.integers(2**31)))

    ours = isinstance(pipeline[-1], Predictor)
    if hasattr(pipeline, "predict"):
        if model is not None:
            raise ValueError("The estimator makes its own predictions, so it takes no `model`.")
    elif model is None:
        (model, y), ours = default_model(targets, y), True
    if model is not None:
        pipeline.steps.append(("predicting model", model))
    metric, scorer = choose_scorer(pipeline, scoring, targets, by_default=ours)
    folds = _folds(cv, n_repeats, X, y, targets, is_classifier(pipeline), rng)

    def score(candidate: Pipeline, extras: Input) -> Floats:
        rows = Rows(X, y, extras, targets.weights, targets.clusters)
        fold = delayed(score_fold)
        return np.array(Parallel(n_jobs)(fold(candidate, rows, scorer, *own) for own in folds))

    # A prior and smooth features of y help by themselves, so both sides have them.
    is_soft = isinstance(reducer, SoftEnvelopeSDR | ForwardSDR)
    blind = reducer if is_soft else _direct_counterpart(reducer)
    stand_in = np.zeros(targets.size.n_rows) if is_soft and step is reducer else None
    blinded = clone(pipeline).set_params(**{name: blind})
    if isinstance(step, Predictor):
        dropper = FunctionTransformer(_without, kw_args={"training_only": withheld})
        blinded.set_params(**{name: type(step)(blind, weight_type=step.weight_type)})
        blinded.steps.insert(own_step(blinded), ("dropping W", dropper))
    without = score(blinded, stand_in)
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


def _folds(
    cv: Any, repeats: int, X: Input, y: Input, targets: Targets, by_class: bool, rng: Any
) -> list[tuple[Indices, Indices]]:
    clusters = targets.clusters
    if not isinstance(cv, Integral):
        folds = list(check_cv(cv).split(X, y, clusters))
    elif clusters is None:
        repeated = RepeatedStratifiedKFold if by_class else RepeatedKFold
        seed = int(rng.integers(2**31))
        folds = list(repeated(n_splits=int(cv), n_repeats=repeats, random_state=seed).split(X, y))
    else:
        grouped, seeds = (
            StratifiedGroupKFold if by_class else GroupKFold,
            rng.integers(2**31, size=repeats),
        )
        splitters = (grouped(int(cv), shuffle=True, random_state=int(seed)) for seed in seeds)
        folds = [fold for splitter in splitters for fold in splitter.split(X, y, clusters)]
    if len(folds) < 2:
        raise ValueError("cv must give at least 2 folds, to measure the uncertainty.")
    if clusters is not None and any(np.isin(clusters[a], clusters[b]).any() for a, b in folds):
        raise ValueError("cv parts the rows of one of the groups. Pass a number, or GroupKFold().")
    return folds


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

"""Predictions from one table: encode it, reduce it, and learn a link on the scores."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from csdr._data.table import read_table
from csdr._data.targets import Data, Given, SampleSize, Targets
from csdr._data.variables import Variable
from csdr._design.slicing import direct_design
from csdr._estimators.attributes import keep_fit, replace_state
from csdr._estimators.columns import Columns
from csdr._estimators.docstrings import documented
from csdr._estimators.forward import ForwardSDR
from csdr._estimators.parameters import slicing_rules
from csdr._estimators.persistence import from_state, to_state
from csdr._estimators.reducer import Reducer, ReducerWithW, fit_in_memory, method_of, warn_without_w
from csdr._estimators.soft_envelope import SoftEnvelopeSDR
from csdr._estimators.tables import Training, read_new_rows, read_training
from csdr._methods.direct import Direct
from csdr._methods.protocol import Fit
from csdr._moments.design_effect import design_effect
from csdr._prediction.encoder import Encoder
from csdr._prediction.held_out import held_out_scores
from csdr._prediction.link import Link, fit_mean, fit_odds
from csdr._support.resources import core_threads
from csdr._support.scikit import Constraints, StrOptions, check_parameters
from csdr._support.typing import Floats, Input, totals_by


class Predictor(BaseEstimator):
    _parameter_constraints: ClassVar[Constraints] = {
        "reducer": [Reducer, None],
        "training_only": ["array-like", str, int, None],
        "weight_type": [StrOptions({"sampling", "frequency"}), None],
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"W": True, "groups": True}
    reducer_: Reducer
    n_features_in_: int
    _encoder: Encoder
    _link: Link
    _withheld: list[int]

    def __init__(
        self,
        reducer: Reducer | None = None,
        *,
        training_only: Any = None,
        weight_type: str | None = None,
    ) -> None:
        self.reducer = reducer
        self.training_only = training_only
        self.weight_type = weight_type

    def _response(self, y: Variable, as_given: NDArray[Any]) -> tuple[Variable, dict[str, Any]]:
        """y as the reducer is to see it, and the attributes that describe it."""
        raise NotImplementedError

    def _fit_link(self, scores: Floats, y: Variable, weights: Floats, forward: bool) -> Link:
        raise NotImplementedError

    def fit(
        self,
        X: Input,
        y: Input,
        *,
        W: Input = None,
        sample_weight: Input = None,
        groups: Input = None,
    ) -> Self:
        """Learn to predict y from the columns of X that are not in `training_only`.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
            Numbers, text, categories or dates, with NaN or None where missing.
        y : array-like of shape (n_samples,)
        W : array-like of shape (n_samples,) or (n_samples, n_extras), default=None
            Further variables that are known only in training.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as `weight_type` says. A row of weight 0 is left out, whatever it holds.
        groups : array-like of shape (n_samples,), default=None
            Each row's cluster, such as its subject, if rows of one cluster are dependent.
        """
        reducer, training, outputs = prepare(self, X, Given(y, W, sample_weight, groups=groups))
        method, names = method_of(reducer), training.encoder.names
        if not training.data.targets.w and not isinstance(reducer, SoftEnvelopeSDR):
            warn_without_w(reducer, Given(y))

        def solve(method: Direct, data: Data) -> Fit:
            return fit_in_memory(method, as_reduced(reducer, data), reducer.n_jobs)

        fit = solve(method, training.data)
        keep_fit(reducer, Columns(len(names), names), fit)
        scores, targets = held_out_scores(method, training.data, fit, solve)
        with core_threads(1):  # its matrices are too small for BLAS's threads
            weights = _row_weights(targets, scores)
            link = self._fit_link(scores, targets.y[0], weights, isinstance(reducer, ForwardSDR))
        fitted = {
            "reducer_": reducer,
            "_encoder": training.encoder,
            "_link": link,
            "_withheld": training.withheld,
        }
        replace_state(self, fitted | outputs | training.columns.attributes())
        return self

    def reduce(self, X: Input) -> Floats:
        """Return the scores from which the predictions are made."""
        check_is_fitted(self)
        table = self._encoder.encode(read_new_rows(self, X, self._withheld))
        return table.project(self.reducer_.mean_, self.reducer_.components_, 1)

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        places = np.delete(np.arange(self.n_features_in_), self._withheld)[self._encoder.sources]
        shares: Any = np.bincount(places, self.reducer_.feature_importances_, self.n_features_in_)
        return shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return to_state(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        from_state(self, state)


def prepare(
    predictor: Predictor, X: Input, given: Given
) -> tuple[Reducer, Training, dict[str, Any]]:
    """An unfitted reducer, the data as it is to see them, and the attributes that describe y."""
    check_parameters(predictor)
    reducer = SoftEnvelopeSDR() if predictor.reducer is None else clone(predictor.reducer)
    reducer.weight_type = predictor.weight_type or reducer.weight_type
    y, labels = given.y, np.asarray(given.y)
    if y is not None and labels.ndim != 1:
        y = labels = column_or_1d(y, warn=True)
    given = given._replace(y=y, weight_type=reducer.weight_type)
    training = read_training(X, given, predictor.training_only)
    targets = training.data.targets
    if targets.y[0].censored:
        raise ValueError(
            "y is censored. Put SoftEnvelopeSDR or CPSIR in a Pipeline before a survival model."
        )
    as_given = labels[slice(None) if targets.rows is None else targets.rows]
    response, outputs = predictor._response(targets.y[0], as_given)
    extras = targets.w if isinstance(reducer, ReducerWithW) else []
    data = training.data._replace(targets=targets._replace(y=[response], w=extras))
    return reducer, training._replace(data=data), outputs


def as_reduced(reducer: Reducer, data: Data) -> Data:
    """For the soft envelope, two classes count equally.

    That leaves the direction of the log odds alone, and brings least squares closer to it when one
    class is rare. On real tasks it gained 0.002 in log loss at 1,000 rows.
    """
    targets, size = data.targets, data.targets.size
    is_soft = isinstance(reducer, SoftEnvelopeSDR) and reducer.kernel == "sir"
    if not is_soft or len(targets.y[0].levels or ()) != 2:
        return data
    totals = totals_by(targets.y[0].codes(), targets.weights)
    # Counts are scaled to the number of rows that measure the classes' difference as well.
    factors = (2 * totals[::-1] / size.total)[targets.y[0].codes()]
    weights = factors if targets.weights is None else factors * targets.weights
    size = SampleSize.of(weights, size.n_rows, size.repeats)
    return data._replace(targets=targets._replace(weights=weights, size=size))


def _row_weights(targets: Targets, scores: Floats) -> Floats:
    """They add up to the number of independent rows that the link has to learn from."""
    size = targets.size
    design = direct_design(targets, slicing_rules("sir", "auto"), scores.shape[1])
    effect = design_effect(design._replace(clusters=targets.clusters), None, read_table(scores))
    weights = np.ones(size.n_rows) if targets.weights is None else targets.weights
    return weights * (size.effective / effect / size.total)


@documented
class SDRRegressor(RegressorMixin, Predictor):
    """Predicts a number from a few directions of X, with help from columns seen only in training.

    Parameters
    ----------
    {predictor}

    Attributes
    ----------
    {predicted}

    Examples
    --------
    >>> from csdr import SDRRegressor
    >>> from csdr.datasets import make_paper_model
    >>> X, y, W, _ = make_paper_model(1, 400, random_state=0)
    >>> SDRRegressor().fit(X[:200], y[:200], W=W[:200]).predict(X[200:]).shape
    (200,)
    """

    def _response(self, y: Variable, as_given: NDArray[Any]) -> tuple[Variable, dict[str, Any]]:
        if y.levels is not None and y.levels != [False, True]:
            raise ValueError("y holds labels. Pass numbers, or use SDRClassifier.")
        return y._replace(levels=None), {}

    def _fit_link(self, scores: Floats, y: Variable, weights: Floats, forward: bool) -> Link:
        return fit_mean(scores, y.values, weights, forward=forward)

    def predict(self, X: Input) -> Floats:
        """Return the expected y. X may have the training-only columns or lack them."""
        scores = self.reduce(X)
        return self._link(scores)[:, 0]


@documented
class SDRClassifier(ClassifierMixin, Predictor):
    """Predicts a class from a few directions of X, with help from columns seen only in training.

    Parameters
    ----------
    {predictor}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    {predicted}

    Examples
    --------
    >>> from csdr import SDRClassifier
    >>> from csdr.datasets import load_pima
    >>> pima = load_pima()
    >>> model = SDRClassifier().fit(pima.data, pima.target, W=pima.W)
    >>> model.predict_proba(pima.data[:3]).shape
    (3, 2)
    """

    classes_: NDArray[Any]

    def _response(self, y: Variable, as_given: NDArray[Any]) -> tuple[Variable, dict[str, Any]]:
        if y.levels is None:
            check_classification_targets(y.values)
        # scikit-learn's metrics take the classes to be in NumPy's order, whatever y declares.
        _, rows, codes = np.unique(y.values, return_index=True, return_inverse=True)
        classes, places = np.unique(as_given[rows], return_inverse=True)
        levels = [f"class {k}" for k in range(len(classes))]
        return Variable("y", places[codes].astype(np.float64), levels), {"classes_": classes}

    def _fit_link(self, scores: Floats, y: Variable, weights: Floats, forward: bool) -> Link:
        return fit_odds(scores, y.codes().astype(np.intp), weights, forward=forward)

    def predict_proba(self, X: Input) -> Floats:
        """Return each class's probability. X may have the training-only columns or lack them."""
        scores = self.reduce(X)
        return softmax(self._link(scores), axis=1)

    def predict_log_proba(self, X: Input) -> Floats:
        """Return the logarithm of each class's probability."""
        scores = self.reduce(X)
        return log_softmax(self._link(scores), axis=1)

    def predict(self, X: Input) -> NDArray[Any]:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

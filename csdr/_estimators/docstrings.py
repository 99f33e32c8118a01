"""The parts of their docstrings that the estimators share."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)

SHARED_PARAMETERS = """n_components : int, "auto" or "bic", default="auto"
        The number of directions. "auto" tests for it; "bic" is the criterion of Hung, Liu and Lu.
    shrinkage : float, "auto" or "learned", default="auto"
        How far the covariance of X is moved towards its diagonal, from 0 to 1. "auto" leaves it
        alone unless the columns near or pass the rows in number. "learned" is a prior that the
        data choose, for `SIR`, `CUME` and their two-stage forms; in `SoftEnvelopeSDR` with the
        kernel "sir", "auto" means that.
    """
RESOURCE_PARAMETERS = """weight_type : "sampling" or "frequency", default="sampling"
        Sampling weights are relative: multiplying them by a constant changes nothing. Frequency
        weights are whole numbers that count repeats of a row.
    n_jobs : int, default=None
        Threads. None uses the cores that BLAS may use, when the work is large enough to pay.
        The result is the same, bit for bit, for any value."""

SLICE_PARAMETERS = """n_slices : int, None or "auto"
        Slices of y, of nearly equal weight. Labels get a slice for each level; None asks that of
        numbers too. "auto" is 10, but gives a slice to each of numbers that repeat as codes do.
    slice_edges : array-like, default=None
        Cuts to use instead: a value at an edge goes in the slice below it. For several columns,
        one list of edges for each. `partial_fit` needs them if y is continuous."""

FEW_SLICES = """n_slices : int or None, default=5
        Slices of y, of nearly equal weight. Labels get a slice for each level; None asks that of
        numbers too. With the default, so do numbers that repeat as codes do."""

W_PARAMETERS = """n_w_slices : int, None or "auto", default="auto"
        Slices of each numeric column of W. "auto" is 2 under 200 rows and 3 from there, or one for
        each of numbers that repeat as codes do. Where cells would be nearly empty it is lowered,
        and the columns least related to y are not sliced.
    w_slice_edges : array-like, default=None
        Cuts to use instead: one list for all numeric columns of W, or a list (or None) for each."""

ADJUST = """adjust : bool, default=True
        Regress X on curves of the numeric columns of W, and cut y inside narrow ranges of them.
        False conditions on the slices alone, as the published method does, and then what is left
        of W inside its slices passes for signal."""

SHARED_ATTRIBUTES = """components_ : ndarray of shape (n_components_, n_features)
        The directions. Each score rises with y.
    mean_, scale_ : ndarray of shape (n_features,)
        The mean and standard deviation of X.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the squared standardised loadings, weighted by the eigenvalues.
    score_covariances_ : ndarray of shape (n_components_, n_features)
        Of the scores with X.
    eigenvalues_ : ndarray
        Of the kernel, descending.
    n_components_ : int
    has_signal_ : bool or None
        False if "auto" found no direction, and so kept one. None unless `n_components="auto"`.
    rank_ : int
        Of X. Constant and dependent columns are allowed.
    shrinkage_ : float
    n_samples_ : float
        The number of rows, or the effective number under weights.
    slice_weights_ : dict of ndarray
        The rows in each slice of "y" and, where W is sliced, of "W" and of both ("joint")."""

PREDICTOR_PARAMETERS = """reducer : csdr estimator, default=None
        Finds the directions. None is `SoftEnvelopeSDR()`. One that takes no W is given none.
    training_only : list of str or int, default=None
        Columns of X, by name or position, that are not known at prediction. They serve as W.
    weight_type : "sampling" or "frequency", default=None
        Overrides the reducer's."""

PREDICTOR_ATTRIBUTES = """reducer_ : csdr estimator
        Fitted on the encoded columns, which its `summary()` names.
    feature_importances_ : ndarray of shape (n_features,)
        The reducer's, added up for each column of X. A training-only column has 0."""


def documented(cls: Class) -> Class:
    """Fill in the parts of a docstring that the estimators share."""
    cls.__doc__ = (cls.__doc__ or "").format(
        shared=SHARED_PARAMETERS + RESOURCE_PARAMETERS,
        resources=RESOURCE_PARAMETERS,
        slices=SLICE_PARAMETERS,
        few_slices=FEW_SLICES,
        w=W_PARAMETERS,
        adjust=ADJUST,
        fitted=SHARED_ATTRIBUTES,
        predictor=PREDICTOR_PARAMETERS,
        predicted=PREDICTOR_ATTRIBUTES,
    )
    return cls

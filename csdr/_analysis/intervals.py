"""Bootstrap intervals for the loadings and the subspace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from csdr._analysis.resampling import (
    check_count,
    checked,
    in_memory,
    orthonormal,
    posed,
    replicate_directions,
)
from csdr._design.draws import RandomState, make_generator
from csdr._estimators.kernel_estimator import KernelEstimator
from csdr._estimators.reducer import feature_names
from csdr._estimators.sparse import SparseSIR
from csdr._support.display import Column, Printable, Section
from csdr._support.typing import Data, Floats


@dataclass(frozen=True, repr=False, eq=False)
class Intervals(Printable):
    """Bootstrap intervals for the loadings, and a confidence region for the subspace.

    Attributes
    ----------
    estimate, lower, upper, standard_error : ndarray of shape (n_components, n_features)
    least_correlation : float
        With confidence `level`, the true subspace has at least this trace correlation with the
        estimate, on the scale on which X has identity covariance.
    level : float
    replicates : ndarray of shape (n_resamples, n_components, n_features)
        The resampled bases, each rotated to lie closest to the estimate. Resamples that lost a
        rare class of y are left out.
    feature_names : list of str
    scale : ndarray of shape (n_features,)
        The features' standard deviations.
    """

    estimate: Floats
    lower: Floats
    upper: Floats
    standard_error: Floats
    least_correlation: float
    level: float
    replicates: Floats
    feature_names: list[str]
    scale: Floats

    def _sections(self) -> list[Section]:
        level, names = f"{100 * self.level:g}%", ("estimate", "standard_error", "lower", "upper")
        sections = [
            Section(
                f"Component {k + 1}, {level} intervals",
                [("feature", self.feature_names), *((n, getattr(self, n)[k]) for n in names)],
            )
            for k in range(len(self.estimate))
        ]
        bound: list[Column] = [("", ["trace correlation at least"]), ("", [self.least_correlation])]
        return [*sections, Section(f"Subspace, {level} region", bound)]


def bootstrap_intervals(
    estimator: KernelEstimator,
    X: Data,
    y: Data,
    *,
    W: Data = None,
    sample_weight: Data = None,
    n_bootstrap: int = 500,
    level: float = 0.95,
    random_state: RandomState = None,
) -> Intervals:
    """Bootstrap the loadings and the subspace of any csdr estimator.

    Each resample's basis is first rotated to lie closest to the estimate, so the intervals are for
    the true basis that lies closest to it. The estimator's choices are held fixed: its slices and
    dimension, (nu, xi), and the features that `SparseSIR` selected.

    Parameters
    ----------
    estimator : estimator
        Fitted on these data. If it is not fitted, a copy is.
    X, y, W, sample_weight : array-like
        As for `fit`, in memory.
    n_bootstrap : int, default=500
    level : float, default=0.95
    random_state : int, Generator, RandomState or None, default=None

    Examples
    --------
    >>> from csdr import SIR, bootstrap_intervals
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, _ = make_paper_model(1, a=0, random_state=0)
    >>> (bootstrap_intervals(SIR(1), X, y, random_state=0).lower[0, :2] > 0.5).tolist()
    [True, True]
    """
    check_count(n_bootstrap, "n_bootstrap")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1. Got {level!r}.")
    fitted: Any = checked(estimator)
    if not fitted.__sklearn_is_fitted__():
        fitted = clone(estimator)._fit(X, y, W if estimator._uses_w else None, sample_weight)
    table = fitted._read_known_table(in_memory(X))
    frozen, used = fitted._frozen(), np.ones(table.n_columns, bool)
    if isinstance(fitted, SparseSIR):
        used = fitted.support_
        table = table.columns(used)

    draws = n_bootstrap, make_generator(random_state)
    with posed(frozen, X, y, W, sample_weight, draws, table) as (_, _, problem):
        method, d = frozen._method(problem), fitted.n_components_
        _, vectors, directions = (part[:d] for part in problem.sample.fit(method))
        if (
            np.abs((directions - fitted.components_[:, used]) * problem.sample.deviation).max()
            > 1e-4
        ):
            raise ValueError(
                "The estimator was fitted on other data, weights or parameters than these. Pass "
                "the same, or an estimator that is not fitted."
            )
        resampled = replicate_directions(problem, frozen._method(problem, resampled=True), d)
        left, _, right = np.linalg.svd(vectors @ resampled.mT)
        replicates = np.zeros((len(resampled), d, len(used)))
        replicates[..., used] = left @ right @ resampled @ problem.sample.root
        overlap = ((orthonormal(resampled) @ orthonormal(vectors).T) ** 2).sum(axis=(1, 2)) / d
    estimate = np.zeros((d, len(used)))
    estimate[:, used] = directions
    lower, upper = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    least = float(np.sqrt(min(np.quantile(overlap, 1 - level), 1)))
    error = replicates.std(axis=0, ddof=1)
    return Intervals(
        estimate,
        lower,
        upper,
        error,
        least,
        level,
        replicates,
        feature_names(fitted),
        fitted.scale_,
    )

"""Bootstrap intervals for the loadings and the subspace."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from csdr._analysis.resampling import sampled
from csdr._analysis.study import read_study
from csdr._data.targets import Data, Given, Targets
from csdr._design.draws import Bootstrap
from csdr._estimators.attributes import fit_of
from csdr._estimators.columns import feature_names
from csdr._estimators.reducer import fit_in_memory, method_of
from csdr._inference.wald import required
from csdr._methods.direct import Direct
from csdr._methods.forward import Forward
from csdr._methods.protocol import Fit
from csdr._moments.sample import Sample
from csdr._support.display import Column, Printable, Section
from csdr._support.errors import check_count
from csdr._support.random import RandomState, make_generator
from csdr._support.resources import check_memory
from csdr._support.subspaces import gram_schmidt
from csdr._support.typing import Floats, Input, totals_by

OTHER_DATA = (
    "The estimator was fitted on other data, W, weights or parameters than these, or by another "
    "version of its method. Pass the same, or an estimator that is not fitted."
)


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
        The resampled bases, each rotated to lie closest to the estimate and corrected for
        bias. Resamples that lost a rare class of y are left out.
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

    def sections(self) -> list[Section]:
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

    def _columns(self) -> dict[str, Any]:
        d, p = self.estimate.shape
        names = "estimate", "standard_error", "lower", "upper"
        keys = {"component": np.arange(1, d + 1).repeat(p), "feature": self.feature_names * d}
        return keys | {name: getattr(self, name).ravel() for name in names}


def bootstrap_intervals(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    W: Input = None,
    sample_weight: Input = None,
    groups: Input = None,
    n_bootstrap: int = 500,
    level: float = 0.95,
    random_state: RandomState = None,
) -> Intervals:
    """Bootstrap the loadings and the subspace of any csdr estimator.

    Each resample's basis is first rotated to lie closest to the estimate, so the intervals are for
    the true basis that lies closest to it. The estimator's choices are held fixed: its slices and
    dimension, (nu, xi), and the features that `SparseSIR` selected. A learned prior is left out of
    the resamples, if there are rows enough, so that its bias does not cost coverage.
    `ForwardSDR`'s resamples leave out W too, and each takes one Newton step from the estimate.

    Parameters
    ----------
    estimator : reducer, predictor or Pipeline
        Fitted on these data. If it is not fitted, a copy is.
    X, y, W, sample_weight, groups : array-like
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
    bootstrap = Bootstrap(check_count(n_bootstrap, "n_bootstrap", 2), random_state)
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1. Got {level!r}.")
    study = read_study(estimator, X, Given(y, W, sample_weight, groups=groups), as_fitted=True)
    estimator, data = study.fitted(), study.data
    method, fit = method_of(estimator), fit_of(estimator)
    if data.table.n_columns != len(fit.mean):
        raise ValueError(OTHER_DATA)
    resample = _from_sandwich if isinstance(method, Forward) else _from_resamples
    vectors, resampled, root = resample(method, fit, data, estimator.n_jobs, bootstrap)
    estimate, d = fit.components.copy(), len(vectors)
    # Under a learned prior the scores are not quite uncorrelated.
    left, sizes, right = np.linalg.svd(vectors, full_matrices=False)
    replicates = left * sizes @ _aligned(resampled, right) @ root
    overlap = ((gram_schmidt(resampled) @ right.T) ** 2).sum(axis=(1, 2)) / d
    if groups is not None:
        replicates += (_widening(data.targets, level) - 1) * (replicates - replicates.mean(axis=0))
        overlap = np.maximum(1 - (1 - overlap) * _widening(data.targets, level) ** 2, 0)
    lower, upper = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    if method.shrinkage == "learned" or fit.sandwich:
        lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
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
        feature_names(estimator),
        fit.scale,
    )


class Resampled(NamedTuple):
    vectors: Floats  # the estimate, on some Z scale
    bases: Floats  # of the resamples, on that scale
    root: Floats  # from there to X


def _check_same(components: Floats, fit: Fit) -> None:
    same_shape = components.shape == fit.components.shape
    if not same_shape or np.abs((components - fit.components) * fit.scale).max() > 1e-4:
        raise ValueError(OTHER_DATA)


def _from_resamples(
    method: Direct, fit: Fit, data: Data, n_jobs: int | None, bootstrap: Bootstrap
) -> Resampled:
    method, d = method.fixed(fit), len(fit.components)
    if fit.support is not None:
        data = data._replace(table=data.table.columns(fit.support))
    used = np.ones(len(fit.mean), bool) if fit.support is None else fit.support

    def on_all_columns(rows: Floats) -> Floats:
        wide = np.zeros((len(rows), len(used)))
        wide[:, used] = rows
        return wide

    with sampled(method, data, n_jobs, bootstrap) as sample:
        _, vectors, directions = (part[:d] for part in method.spectrum(sample))
        _check_same(on_all_columns(directions), fit)
        root, rows = sample.whitened.root, sample.independent_rows() * sample.design_effect
        # The rows must be enough for a fit without shrinkage, by the rule of "auto".
        if method.shrinkage == "learned" and rows > 1.5 * fit.rank + 1:
            sample, vectors, root = _without_prior(sample, vectors)
        return Resampled(vectors, method.replicates(sample, d), on_all_columns(root))


def _from_sandwich(
    method: Direct, fit: Fit, data: Data, n_jobs: int | None, bootstrap: Bootstrap
) -> Resampled:
    """A bootstrap with normal multipliers, in which each resample takes one Newton step."""
    _check_same(fit_in_memory(method, data, n_jobs).components, fit)
    root, estimate, noise, _ = required(fit.sandwich)
    check_memory(4 * bootstrap.size * fit.components.size, "Ask for fewer resamples")
    vectors = fit.score_covariances @ root.T
    # The multipliers are drawn for the loadings, so that no arbitrary axis decides a resample.
    loadings = (vectors @ estimate.T @ noise @ (root * fit.scale)).reshape(len(noise), -1)
    left, _, right = np.linalg.svd(loadings, full_matrices=False)
    draws = make_generator(bootstrap.random_state).standard_normal((bootstrap.size, right.shape[1]))
    moved = estimate + np.tensordot(draws @ (left @ right).T, noise, 1)
    left, _, right = np.linalg.svd(moved, full_matrices=False)
    return Resampled(vectors, left @ right, root)


def _widening(targets: Targets, level: float) -> float:
    """Few clusters measure their own spread badly: this is Student's correction."""
    assert targets.clusters is not None
    sizes = totals_by(targets.clusters, targets.weights)
    count, tail = max(sizes.sum() ** 2 / (sizes @ sizes), 2), (1 + level) / 2
    return float(np.sqrt(count / (count - 1)) * stdtrit(count - 1, tail) / ndtri(tail))


def _without_prior(sample: Sample, vectors: Floats) -> tuple[Sample, Floats, Floats]:
    """The sample without its prior, the vectors on that Z scale, and the map from there to X.

    Resamples under the prior would share the estimate's bias, and so miss the truth.
    """
    plain, root, scale = sample.unshrunk(), sample.whitened.root, sample.whitened.deviation
    to_plain = root * scale @ np.linalg.pinv(plain.whitened.root * scale)
    to_x: Floats = np.linalg.solve(to_plain, root).astype(np.float64)
    return plain, vectors @ to_plain, to_x


def _aligned(resampled: Floats, vectors: Floats) -> Floats:
    """The resampled bases, rotated to lie closest to the estimate, and rid of their bias.

    Noise turns a basis of fixed length away from the truth, and so shortens the real loadings. A
    resample has that noise twice, and its shortfall along the estimate measures one share.
    """
    left, _, right = np.linalg.svd(vectors @ resampled.mT)
    rotated = left @ right @ resampled
    return rotated + 2 * (vectors - rotated.mean(axis=0) @ np.linalg.pinv(vectors) @ vectors)

"""Bootstrap intervals for the loadings and the subspace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from csdr._analysis.resampling import sampled
from csdr._analysis.study import read_study
from csdr._data.targets import Given, Targets
from csdr._design.draws import Bootstrap
from csdr._estimators.attributes import fit_of
from csdr._estimators.columns import feature_names
from csdr._estimators.reducer import method_of
from csdr._moments.sample import Sample
from csdr._support.display import Column, Printable, Section
from csdr._support.errors import check_count
from csdr._support.random import RandomState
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
    method, d, used = method.fixed(fit), len(fit.components), np.ones(len(fit.mean), bool)
    if fit.support is not None:
        used, data = fit.support, data._replace(table=data.table.columns(fit.support))

    with sampled(method, data, estimator.n_jobs, bootstrap) as sample:
        _, vectors, directions = (part[:d] for part in method.spectrum(sample))
        if np.abs((directions - fit.components[:, used]) * sample.whitened.deviation).max() > 1e-4:
            raise ValueError(OTHER_DATA)
        root = sample.whitened.root
        # The rows must be enough for a fit without shrinkage, by the rule of "auto".
        if (
            method.shrinkage == "learned"
            and sample.independent_rows() * sample.design_effect > 1.5 * fit.rank + 1
        ):
            sample, vectors, root = _without_prior(sample, vectors)
        resampled = method.replicates(sample, d)
        replicates = np.zeros((len(resampled), d, len(used)))
        if method.shrinkage == "learned":  # its scores are not quite uncorrelated
            left, sizes, right = np.linalg.svd(vectors, full_matrices=False)
            replicates[..., used] = left * sizes @ _aligned(resampled, right) @ root
        else:
            replicates[..., used] = _aligned(resampled, vectors) @ root
        overlap = ((gram_schmidt(resampled) @ gram_schmidt(vectors).T) ** 2).sum(axis=(1, 2)) / d
    estimate = np.zeros((d, len(used)))
    estimate[:, used] = directions
    if groups is not None:
        replicates += (_widening(data.targets, level) - 1) * (replicates - replicates.mean(axis=0))
        overlap = np.maximum(1 - (1 - overlap) * _widening(data.targets, level) ** 2, 0)
    lower, upper = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    if method.shrinkage == "learned":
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

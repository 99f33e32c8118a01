"""Inference by resampling, on the compiled replicate loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from csdr import _core
from csdr._base import feature_names, project
from csdr._bootstrap import RandomState, draw, make_generator
from csdr._evidence import Evidence
from csdr._kernel_estimator import KernelEstimator
from csdr._moments import accumulate, core_rows
from csdr._problem import Problem, Spectrum
from csdr._resources import check_memory, core_threads
from csdr._significance import check_max_dimension
from csdr._sources import InMemory, detrend
from csdr._sparse import SparseSIR
from csdr._table import Table, is_dask, read_table
from csdr._tables import Column, Printable, Section, TestTable
from csdr._typing import Data, Floats, Labels

ORDERS_AT_ONCE = 1 << 23


@dataclass(frozen=True, repr=False, eq=False)
class Ladle(Printable):
    """The ladle's curve over the dimensions 0, 1, ..., and the dimension at its minimum."""

    dimension: int
    curve: Floats
    eigenvalue_part: Floats
    bootstrap_part: Floats

    def _sections(self) -> list[Section]:
        columns: list[Column] = [
            ("dimension", range(len(self.curve))),
            ("eigenvalues", self.eigenvalue_part),
            ("variability", self.bootstrap_part),
            ("ladle", self.curve),
        ]
        return [Section(f"Ladle: dimension {self.dimension}", columns)]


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
    replicates : ndarray of shape (n_bootstrap, n_components, n_features)
        The resampled bases, each rotated to lie closest to the estimate.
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


def permutation_test(
    estimator: KernelEstimator,
    X: Data,
    y: Data,
    *,
    W: Data = None,
    sample_weight: Data = None,
    n_permutations: int = 499,
    max_dimension: int = 3,
    random_state: RandomState = None,
) -> TestTable:
    """Test each null dimension by permutation (Cook and Yin, 2001).

    For null dimension k, the scores beyond the first k are shuffled against y and those k, and
    the sum of the remaining eigenvalues is computed again. Partial kernels shuffle within the
    slices of W. For an estimator with an envelope, the kernel tested is that of y alone.

    Parameters
    ----------
    estimator : estimator
        Fitted or not; only its parameters are used.
    X, y, W, sample_weight : array-like
        As for `fit`, in memory.
    n_permutations : int, default=499
    max_dimension : int, default=3
        The last null dimension.
    random_state : int, Generator, RandomState or None, default=None

    Examples
    --------
    >>> from csdr import SIR, permutation_test
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, _ = make_paper_model(1, a=0, random_state=0)
    >>> (permutation_test(SIR(), X, y, random_state=0).p_value < 0.01).tolist()
    [True, False, False, False]
    """
    _check_count(n_permutations, "n_permutations")
    rng = make_generator(random_state)
    with _posed(_direct(estimator), X, y, W, sample_weight) as (direct, source, problem):
        if problem.sample.shrinkage:
            raise ValueError(
                "The permutation test needs more rows than features, and no shrinkage."
            )
        kernel, design, threads = direct._kernel, problem.design, problem.threads
        method = _core.Method.direct(kernel)
        spectrum = Spectrum(*problem.sample.fit(method))
        evidence = Evidence(
            kernel, problem.n, design.layout, problem.summary.moments, 1, problem.sample, spectrum
        )
        directions = evidence.all_vectors() @ problem.sample.root
        scores = project(source.table, problem.sample.mean, directions, threads)
        design = detrend(source.table, design, problem.trend, threads)
        if design.weights is not None and design.size.whole:  # each repeat is shuffled by itself
            check_memory(design.size.total * (len(directions) + 4), "Use smaller weights")
            rows = np.repeat(np.arange(len(scores)), design.weights.astype(np.intp))
            scores, design = scores[rows], design.take(rows)._replace(weights=None)
        design = design._replace(layout=design.layout._replace(columns=len(directions)))
        moments = accumulate(Table([scores], *scores.shape), design, threads).moments
        sample = _core.Sample(moments, design.layout, problem.n, 1, 0)

        count = min(check_max_dimension(max_dimension) + 1, len(spectrum.vectors), len(directions))
        power = 2 if kernel == "phd" else 1
        observed = np.array([(spectrum.values[k:] ** power).sum() for k in range(count)])
        as_large = np.zeros(count)
        for orders in _shuffles(design.layout.w[design.cells], n_permutations, rng):
            for k in range(count):
                table = Table([scores[:, :k], scores[:, k:]], *scores.shape)
                values = sample.replicate(
                    method, core_rows(table, design).permuted(orders), 0, threads
                )[0]
                as_large[k] += (
                    (values[:, k:] ** power).sum(axis=1) >= observed[k] * (1 - 1e-9)
                ).sum()
    return TestTable(
        f"Permutation tests ({n_permutations} permutations)",
        "null dimension",
        list(range(count)),
        problem.n * observed,
        np.full(count, np.nan),
        (1 + as_large) / (1 + n_permutations),
    )


def ladle(
    estimator: KernelEstimator,
    X: Data,
    y: Data,
    *,
    W: Data = None,
    sample_weight: Data = None,
    n_bootstrap: int = 200,
    max_dimension: int | None = None,
    random_state: RandomState = None,
) -> Ladle:
    """Estimate the dimension by the ladle (Luo and Li, 2016).

    Eigenvalues fall at the true dimension, and the bootstrap variability of the eigenvectors rises
    just past it. The ladle is the sum of the two. For an estimator with an envelope, the kernel is
    that of y alone.

    Parameters
    ----------
    estimator : estimator
        Fitted or not; only its parameters are used.
    X, y, W, sample_weight : array-like
        As for `fit`, in memory.
    n_bootstrap : int, default=200
    max_dimension : int, default=None
        By default p - 1 for up to 10 features and p / log(p) for more, within the kernel's rank.
    random_state : int, Generator, RandomState or None, default=None

    Examples
    --------
    >>> from csdr import SIR, ladle
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, _ = make_paper_model(2, 500, a=0, random_state=0)
    >>> ladle(SIR(), X, y, random_state=0).dimension
    2
    """
    _check_count(n_bootstrap, "n_bootstrap")
    draws = n_bootstrap, make_generator(random_state)
    with _posed(_direct(estimator), X, y, W, sample_weight, draws) as (direct, _, problem):
        method, p = _core.Method.direct(direct._kernel), problem.sample.dimensions
        values, vectors, _ = problem.sample.fit(method)
        if max_dimension is None:
            max_dimension = p - 1 if p <= 10 else int(p / np.log(p))
        count = min(check_max_dimension(max_dimension), len(vectors), p - 1)
        resampled = _replicate(problem, method, count)
        cross = _orthonormal(resampled) @ _orthonormal(vectors[:count]).T
        spread = [1 - np.abs(np.linalg.det(cross[:, :k, :k])).mean() for k in range(count + 1)]
    values = values[: count + 1] ** (2 if direct._kernel == "phd" else 1)
    parts = [np.divide(part, 1 + sum(part)) for part in (values, spread)]
    curve = parts[0] + parts[1]
    return Ladle(int(curve.argmin()), curve, *parts)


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
    _check_count(n_bootstrap, "n_bootstrap")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1. Got {level!r}.")
    fitted: Any = _checked(estimator)
    if not fitted.__sklearn_is_fitted__():
        fitted = clone(estimator)._fit(X, y, W if estimator._uses_w else None, sample_weight)
    table = fitted._read_known_table(_in_memory(X))
    frozen, used = fitted._frozen(), np.ones(table.n_columns, bool)
    if isinstance(fitted, SparseSIR):
        used = fitted.support_
        table = table.columns(used)

    draws = n_bootstrap, make_generator(random_state)
    with _posed(frozen, table, y, W, sample_weight, draws) as (_, _, problem):
        method, d = frozen._method(problem), fitted.n_components_
        _, vectors, directions = (part[:d] for part in problem.sample.fit(method))
        resampled = _replicate(problem, frozen._method(problem, resampled=True), d)
        left, _, right = np.linalg.svd(vectors @ resampled.mT)
        replicates = np.zeros((n_bootstrap, d, len(used)))
        replicates[..., used] = left @ right @ resampled @ problem.sample.root
        overlap = ((_orthonormal(resampled) @ _orthonormal(vectors).T) ** 2).sum(axis=(1, 2)) / d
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


def _check_count(count: int, name: str) -> None:
    if not isinstance(count, Integral) or count < 2:
        raise ValueError(f"{name} must be a whole number from 2. Got {count!r}.")


def _checked(estimator: KernelEstimator) -> KernelEstimator:
    if not isinstance(estimator, KernelEstimator):
        raise TypeError(f"estimator must be one of csdr's. Got {estimator!r}.")
    estimator._check_parameters()
    return estimator


def _direct(estimator: KernelEstimator) -> KernelEstimator:
    if isinstance(_checked(estimator), SparseSIR):
        raise TypeError("SparseSIR has no kernel of all the features. Pass SIR instead.")
    return estimator._without_w()


def _in_memory(X: Data) -> Data:
    if is_dask(X):
        raise ValueError("Resampling needs X in memory. Pass X.compute(), or a sample of its rows.")
    return X


@contextmanager
def _posed(
    estimator: KernelEstimator,
    X: Data,
    y: Data,
    W: Data,
    sample_weight: Data,
    draws: tuple[int, np.random.Generator] | None = None,
) -> Iterator[tuple[KernelEstimator, InMemory, Problem]]:
    if estimator._uses_w and W is None:
        raise ValueError(f"{type(estimator).__name__} learns from W, so pass W=W here too.")
    table = X if isinstance(X, Table) else read_table(_in_memory(X))
    targets = estimator._read_targets(
        y, W if estimator._uses_w else None, sample_weight, table.n_rows
    )
    job = estimator._checked_job(targets, table.n_columns)._replace(probe_size=0, keys=None)
    design = job.design._replace(layout=estimator._without_tests(job.design.layout))
    job = job._replace(design=design, draws=draws and draw(design, *draws))
    with core_threads(estimator.n_jobs) as threads:
        source = InMemory(table, targets, job, threads)
        yield estimator, source, estimator._pose(source, threads)


def _replicate(problem: Problem, method: _core.Method, count: int) -> Floats:
    """The first directions of each resample, on the full sample's Z scale."""
    sample = problem.sample
    values, flat = sample.replicate(method, problem.summary.resamples(), count, problem.threads)
    return flat.reshape(len(values), count, sample.dimensions)


def _orthonormal(rows: Floats) -> Floats:
    """Gram-Schmidt, so that the first k rows keep their span for every k."""
    rows = rows.copy()
    for k in range(rows.shape[-2]):
        row, later = rows[..., k : k + 1, :], rows[..., k + 1 :, :]
        row /= np.sqrt(row @ row.mT + 1e-300)
        later -= later @ row.mT * row
    return rows


def _shuffles(groups: Labels, count: int, rng: np.random.Generator) -> Iterator[Labels]:
    """Permutations of the rows within their groups, a bounded number at a time."""
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    step = max(ORDERS_AT_ONCE // len(groups), 32)
    for start in range(0, count, step):
        orders = np.empty((min(step, count - start), len(groups)), np.int32)
        for rows in members:
            orders[:, rows] = rng.permuted(np.tile(rows, (len(orders), 1)), axis=1)
        yield orders

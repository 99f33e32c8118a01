"""The permutation test of dimension."""

from collections.abc import Iterator

import numpy as np

from csdr._analysis.resampling import (
    check_count,
    check_unshrunk,
    direct_estimator,
    posed,
)
from csdr._design.draws import RandomState, make_generator
from csdr._estimators.kernel_estimator import KernelEstimator
from csdr._inference.evidence import Evidence
from csdr._inference.significance import check_max_dimension
from csdr._moments.moments import Design
from csdr._moments.sample import Problem, Spectrum
from csdr._moments.summary import InMemory, detrend
from csdr._native import _core
from csdr._support.display import TestTable
from csdr._support.resources import check_memory
from csdr._support.typing import Data, Floats, Indices, Labels

ORDERS_AT_ONCE = 1 << 22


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
    check_count(n_permutations, "n_permutations")
    rng, last = make_generator(random_state), check_max_dimension(max_dimension)
    with posed(direct_estimator(estimator), X, y, W, sample_weight) as (direct, source, problem):
        check_unshrunk(problem, "The permutation test")
        method, power = _core.Method.direct(direct._kernel), 2 if direct._kernel == "phd" else 1
        spectrum = Spectrum(*problem.sample.fit(method))
        scores, rare, design = _all_scores(direct._kernel, source, problem, spectrum)
        count = min(last + 1, len(spectrum.vectors), scores.shape[1])
        observed = np.array([(spectrum.values[k:] ** power).sum() for k in range(count)])
        nulls = [_split(scores, rare, k, design) for k in range(count)]
        as_large = np.zeros(count)
        for orders in _shuffles(design.layout.w[design.cells], n_permutations, rng):
            for k, (rows, sample) in enumerate(nulls):
                values, _ = sample.replicate(method, rows.permuted(orders), 0, problem.threads)
                statistics = (values[:, k:] ** power).sum(axis=1)
                as_large[k] += np.count_nonzero(statistics >= observed[k] * (1 - 1e-9))
    return TestTable(
        f"Permutation tests ({n_permutations} permutations)",
        "null dimension",
        list(range(count)),
        problem.n * observed,
        np.full(count, np.nan),
        (1 + as_large) / (1 + n_permutations),
    )


def _all_scores(
    kernel: str, source: InMemory, problem: Problem, spectrum: Spectrum
) -> tuple[Floats, Floats, Design]:
    """The rows in the coordinates of all the kernel's directions, one for each observation.

    The rare directions come in the same coordinates.
    """
    sample, threads = problem.sample, problem.threads
    design = detrend(source.table, problem.design, problem.trend, threads)
    evidence = Evidence(
        kernel, problem.n, design.layout, problem.summary.moments, 1, sample, spectrum
    )
    vectors = evidence.all_vectors()
    scores = source.table.project(sample.mean, vectors @ sample.root, threads)
    if design.features:  # what is shuffled is the residual given W
        slopes = vectors @ sample.residuals()[0][:, design.layout.columns :]
        scores += design.features.to_array() @ slopes.T
    if design.weights is not None and design.size.repeats:  # each repeat is shuffled by itself
        check_memory(design.size.total * (scores.shape[1] + 20), "Use smaller weights")
        rows = np.repeat(np.arange(len(scores)), design.weights.astype(np.intp))
        scores, design = scores[rows], design.take(rows)._replace(weights=None)
    return (
        scores,
        sample.rare @ (vectors @ sample.root).T,
        design._replace(layout=design.layout._replace(columns=scores.shape[1])),
    )


def _split(scores: Floats, rare: Floats, k: int, design: Design) -> tuple[_core.Rows, _core.Sample]:
    """The core shuffles X and leaves features in place, so the first k scores pass as features."""
    kept = [scores[:, :k]] if k else []
    kept += [design.features.to_array()] if design.features else []
    rows = _core.Rows(
        [scores[:, k:]],
        None,
        kept,
        design.cells,
        design.layout.groups,
        design.weights,
        design.tilts,
        1,
    )
    sample = _core.Sample(
        rows.moments(1, False)[3:], design.layout, design.size.effective, 1, 0, None
    )
    sample.rare = np.roll(rare, -k, axis=1)
    return rows, sample


def _shuffles(groups: Labels, count: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Permutations of the rows within their groups, a bounded number at a time."""
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    step = max(ORDERS_AT_ONCE // len(groups), 32)
    for start in range(0, count, step):
        orders = np.empty((min(step, count - start), len(groups)), np.intp)
        for rows in members:
            shuffled = np.tile(rows, (len(orders), 1))
            orders[:, rows] = rng.permuted(shuffled, axis=1, out=shuffled)
        yield orders

"""The permutation test of dimension."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from csdr._analysis.resampling import check_unshrunk, sampled
from csdr._analysis.study import read_study
from csdr._data.table import Table
from csdr._data.targets import Given
from csdr._design.design import Design
from csdr._estimators.reducer import method_of
from csdr._inference.evidence import Evidence
from csdr._inference.significance import TestTable
from csdr._moments.moments import Moments
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.errors import check_count
from csdr._support.random import RandomState, make_generator
from csdr._support.resources import check_memory, in_order
from csdr._support.typing import Floats, Indices, Input, Labels

ORDERS_AT_ONCE, MOMENTS_AT_ONCE, SHUFFLES_AT_ONCE = 1 << 22, 1 << 18, 16


def permutation_test(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    W: Input = None,
    sample_weight: Input = None,
    groups: Input = None,
    n_permutations: int = 499,
    max_dimension: int = 3,
    random_state: RandomState = None,
) -> TestTable:
    """Test each null dimension by permutation (Cook and Yin, 2001).

    For null dimension k, the scores beyond the first k are shuffled against y and those k, and
    the sum of the remaining eigenvalues is computed again. Partial kernels shuffle within the
    slices of W, and clusters change places with others of their size. For an estimator with an
    envelope, the kernel tested is that of y alone.

    Parameters
    ----------
    estimator : reducer, predictor or Pipeline
        Fitted or not; only its parameters are used.
    X, y, W, sample_weight, groups : array-like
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
    check_count(n_permutations, "n_permutations", 2)
    rng, last = make_generator(random_state), check_count(max_dimension, "max_dimension", 0)
    estimator, data, _ = read_study(
        estimator, X, Given(y, W, sample_weight, groups=groups), as_fitted=False
    )
    method = method_of(estimator).without_envelope()
    kernel, power = method.rules.kernel, 2 if method.rules.kernel.signed else 1
    with sampled(method, data, estimator.n_jobs) as sample:
        check_unshrunk(sample, "The permutation test")
        spectrum = sample.spectrum(kernel.direct)
        evidence = Evidence.of(kernel, sample, spectrum)
        scores, design = _all_scores(evidence, data.table, sample)
        rare = sample.whitened.rare @ evidence.directions.T
        count = min(last + 1, len(spectrum.vectors), scores.shape[1])
        observed = np.array([(spectrum.values[k:] ** power).sum() for k in range(count)])
        rows, moments = _with_first_scores(scores, count - 1, design)
        nulls = [_null(moments, rare, k, count - 1, design) for k in range(count)]
        as_large, size = np.zeros(count), moments.scatters.size
        for orders in _shuffles(_exchangeable(design), n_permutations, size, rng):
            if len(moments.scatters) == 1 and design.weights is None and not design.features:
                stack = _with_one_scatter(moments, scores, design.cells, orders, sample.threads)
            else:
                stack = moments.with_arrays(*rows.permuted(orders).moments(sample.threads))
            for k, (columns, null) in enumerate(nulls):
                shuffled = _core.stored(stack.columns(columns))
                values, _ = null.replicate(kernel.direct, shuffled, 0, sample.threads)
                statistics = (values[:, k:] ** power).sum(axis=1)
                as_large[k] += np.count_nonzero(statistics >= observed[k] * (1 - 1e-9))
    return TestTable(
        f"Permutation tests ({n_permutations} permutations)",
        "null dimension",
        list(range(count)),
        sample.n * observed,
        np.full(count, np.nan),
        (1 + as_large) / (1 + n_permutations),
    )


def _all_scores(evidence: Evidence, table: Table, sample: Sample) -> tuple[Floats, Design]:
    """The rows in the coordinates of all the kernel's directions, one for each observation."""
    whitened, design = sample.whitened, sample.design
    scores = table.project(whitened.mean, evidence.directions, sample.threads)
    if design.features:  # what is shuffled is the residual given W
        slopes = evidence.vectors @ evidence.residuals[0][:, design.layout.columns :]
        scores += design.features.to_array() @ slopes.T
    if design.weights is not None and design.size.repeats:  # each repeat is shuffled by itself
        check_memory(design.size.total * (scores.shape[1] + 20), "Use smaller weights")
        rows = np.repeat(np.arange(len(scores)), design.weights.astype(np.intp))
        scores, design = scores[rows], design.take(rows)._replace(weights=None)
    return scores, design._replace(layout=design.layout._replace(columns=scores.shape[1]))


def _with_first_scores(scores: Floats, first: int, design: Design) -> tuple[_core.Rows, Moments]:
    """The core shuffles X and leaves features in place, so the first scores pass as both.

    One pass for each shuffle then serves every null dimension.
    """
    kept = [scores[:, :first].copy()] if first else []
    kept += [design.features.to_array()] if design.features else []
    tilts = design.tilts and design.tilts.values
    rows = _core.Rows([scores], None, kept, design.cells, design.groups, design.weights, tilts)
    return rows, Moments(*rows.moments(threads=1)[3:], design.groups)


def _with_one_scatter(
    moments: Moments, scores: Floats, cells: Labels, orders: Indices, threads: int
) -> Moments:
    """A shuffle then changes only the slices' sums, and the products with the scores that stay."""
    (n, size), sums = scores.shape, moments.sums
    rows = np.zeros((n, -(-size // _core.LINE) * _core.LINE))
    rows[:, :size] = scores - moments.origin[:size]
    kept = np.ascontiguousarray((scores[:, : sums.shape[1] - size] - moments.origin[size:]).T)
    stack = moments.with_arrays(*(np.repeat([own], len(orders), axis=0) for own in moments.arrays))

    def fill(start: int) -> None:
        own = slice(start, start + SHUFFLES_AT_ONCE)
        places = np.empty_like(orders[own])
        np.put_along_axis(places, orders[own], np.arange(n), axis=1)
        stack.sums[own, :, :size] = _core.totals_by_label(rows, cells[places], len(sums))[
            ..., :size
        ]
        cross = (kept.take(places, axis=1).reshape(-1, n) @ rows)[:, :size]
        cross = cross.reshape(len(kept), len(places), size)
        stack.scatters[own, 0, size:, :size] = cross.swapaxes(0, 1)
        stack.scatters[own, 0, :size, size:] = cross.transpose(1, 2, 0)

    list(in_order(fill, range(0, len(orders), SHUFFLES_AT_ONCE), threads))
    return stack


def _null(
    moments: Moments, rare: Floats, k: int, first: int, design: Design
) -> tuple[Indices, _core.Whitened]:
    """The columns in which the scores beyond k are shuffled and the others are not."""
    size = design.layout.columns
    columns = np.r_[k : size + k, size + first : len(moments.origin)]
    n, rare = design.size.effective, np.roll(rare, -k, axis=1)
    return columns, _core.Whitened(moments.columns(columns), design.layout, n, rare=rare)


def _exchangeable(design: Design) -> list[Indices]:
    """Sets of units that may change places. Each is an array with the rows of a unit in a row."""
    strata = design.layout.w[design.cells]
    if design.clusters is None:
        return [np.flatnonzero(strata == k)[:, np.newaxis] for k in range(strata.max() + 1)]
    order = np.lexsort((strata, design.clusters))
    alike: dict[bytes, list[Indices]] = {}
    for rows in np.split(order, np.bincount(design.clusters).cumsum()[:-1]):
        alike.setdefault(strata[rows].tobytes(), []).append(rows)
    sets = [np.array(units) for units in alike.values()]
    if sum(own.size - own.shape[1] for own in sets) < len(strata) / 2:
        raise ValueError(
            "Too few clusters match another in size, and in their slices of W, to be shuffled. "
            "Use `dimension_test` of an estimator that was fitted with these groups."
        )
    return sets


def _shuffles(
    sets: list[Indices], count: int, size: int, rng: np.random.Generator
) -> Iterator[Indices]:
    """Permutations of the rows, a bounded number at a time. Each leaves moments of this size."""
    n_rows = sum(units.size for units in sets)
    step = max(min(ORDERS_AT_ONCE // n_rows, MOMENTS_AT_ONCE // size) // 32, 1) * 32
    check_memory(3 * step * size, "Use fewer columns or slices")
    for start in range(0, count, step):
        orders = np.empty((min(step, count - start), n_rows), np.intp)
        for units in sets:
            places = np.tile(np.arange(len(units)), (len(orders), 1))
            orders[:, units] = units[rng.permuted(places, axis=1, out=places)]
        yield orders

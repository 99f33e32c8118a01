"""Choosing the number of directions.

Each "auto" rule takes the first null dimension that a test does not reject, at a level that falls
as n grows. It may answer 0.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from csdr._data.variables import Variable
from csdr._design.basis import Basis, fit_basis
from csdr._design.catalogue import Kind
from csdr._design.design import Layout
from csdr._design.kernels import KERNELS, NullLaw
from csdr._inference.evidence import Evidence
from csdr._inference.null_laws import dimension_outcome, testable_dimensions
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._native._roots import largest_root
from csdr._support.typing import Floats, Indices

# Beyond this many rows, evidence for a second or later direction grows only as sqrt(n): an X that
# is not normal inflates the null roots a little, and enough rows would detect that.
FULL_CREDIT_ROWS = 500

Roots = tuple[Sequence[float], int, int]  # squared canonical correlations of p with q variables


def by_bic(eigenvalues: Floats, n: float, penalty: float) -> Indices:
    """The criterion of Hung, Liu and Lu, for each row of descending eigenvalues."""
    p = eigenvalues.shape[-1]
    k = np.arange(1, p + 1)
    values = np.maximum(eigenvalues, 0)
    explained = np.cumsum(values - np.log1p(values), axis=-1)
    share = explained / np.maximum(explained[..., -1:], np.finfo(float).tiny)
    return np.argmax(n / 2 * share - penalty / p * (p * k - k * (k - 1) / 2), axis=-1) + 1


def by_tests(evidence: Evidence) -> int:
    """From the kernel of y alone."""
    if evidence.kernel.null_law is NullLaw.MEANS and evidence.is_simple:
        values = evidence.spectrum.values.tolist()
        roots = values, len(values), evidence.n_contrasts
        return count_roots([roots], evidence.free_rows + 1)
    basis = evidence.eigenbasis()
    limit, level = testable_dimensions(evidence, basis), min(0.05, 10 / evidence.n)
    kept = (k for k in range(limit) if dimension_outcome(evidence, basis, k).robust.p_value > level)
    return next(kept, limit)


def by_features(whitened: _core.Whitened, basis: Basis, evidence: Evidence) -> int:
    """With W: find the envelope's rank, then the rank of y's features inside the envelope."""
    means, directions = whitened.canonical(basis.method(KERNELS["sir"], evidence.n))
    kinds = np.where(means.any(axis=1), basis.catalogue.kinds, len(Kind))
    smooth, of_y = kinds <= Kind.Y_EVEN, kinds < Kind.INDEX
    smooth_in_both = smooth | (~of_y & (kinds <= Kind.GAP))

    def rank(rows: Floats, *masks: Any) -> int:
        blocks = [rows[mask] for mask in {m.tobytes(): m for m in masks if m.any()}.values()]
        roots = [((np.linalg.svdvals(b) ** 2).tolist(), len(b), b.shape[1]) for b in blocks]
        return count_roots(roots, evidence.n)

    size = rank(means, smooth, of_y, smooth_in_both, kinds < len(Kind))
    found = size and rank(means @ np.linalg.qr(directions[:size].T)[0], smooth, of_y)
    # Features show only trends. What lies in variances is left to y's own kernel.
    return max(found, by_tests(evidence)) if evidence.tails else found


def by_cells(sample: Sample, evidence: Evidence) -> int:
    """`by_features`, with features of the slices of y and W: they need no further pass over X."""
    moments, cells = sample.summary.moments, sample.design.cell_slices
    assert cells is not None
    weights = moments.weights
    y, w = ([_normal_scores(column, weights) for column in group] for group in (cells.y, cells.w))
    basis = fit_basis(cells._replace(y=y, w=w, weights=weights))
    one, together = np.zeros(1, np.int32), np.zeros(len(weights), np.int32)
    moments = moments._replace(
        scatters=moments.scatters.sum(axis=0, keepdims=True), groups=together
    )
    moments = moments.with_features(basis.to_array()).regroup(together, one)
    layout = Layout(sample.design.layout.columns, one, one, one)
    return by_features(_core.Whitened(moments, layout, sample.n), basis, evidence)


def _normal_scores(slices: Variable, weights: Floats) -> Variable:
    if slices.levels is not None or np.isnan(slices.values).all():
        return slices
    labels = np.nan_to_num(slices.values + 1).astype(np.intp)
    totals = np.bincount(labels, weights)[1:]
    scores = ndtri(np.clip((totals.cumsum() - totals / 2) / totals.sum(), 1e-9, 1 - 1e-9))
    return slices._replace(values=np.append(np.nan, scores)[labels])


def count_roots(tests: Sequence[Roots], n: float) -> int:
    """Roy's test of each rank in turn. The tests that reach a rank share its level."""
    k, credit, level = 0, 1.0, n**-0.5
    while True:
        p_values = [
            largest_root(credit * roots[k], n - k, p - k, q - k)
            for roots, p, q in tests
            if k < p and k < q and p + q < n - 1
        ]
        if not p_values or min(p_values) * len(p_values) >= level:
            return k
        k, credit = k + 1, min(math.sqrt(FULL_CREDIT_ROWS / n), 1)

"""Choosing the number of directions.

Each "auto" rule takes the first null dimension that a test does not reject, at a level that falls
as n grows. It may answer 0.
"""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from scipy.special import gammaincc, ndtri

from csdr._data.targets import Variable
from csdr._design.basis import Basis, Kind, fit_basis
from csdr._design.slicing import Layout
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._inference.null_laws import dimension_outcome, moved_chi_square, testable_dimensions
from csdr._moments.sample import Problem
from csdr._native import _core
from csdr._support.typing import Floats, Indices

# Beyond this many rows, evidence for a second or later direction grows only as sqrt(n): an X that
# is not normal inflates the null roots a little, and enough rows would detect that.
FULL_CREDIT_ROWS = 500
TRACY_WIDOM = 46.446, 0.186054, 9.84801  # shape, scale and shift of a gamma law (Chiani, 2014)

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
    if evidence.kernel.endswith("sir"):
        values = evidence.spectrum.values.tolist()
        roots = values, len(values), evidence.n_contrasts
        return _count_roots([roots], evidence.free_rows + 1)
    basis = evidence.eigenbasis()
    limit, level = testable_dimensions(evidence, basis), min(0.05, 10 / evidence.n)
    return next((k for k in range(limit) if _p_value(evidence, basis, k) > level), limit)


def by_features(sample: _core.Sample, basis: Basis, evidence: Evidence) -> int:
    """With W: find the envelope's rank, then the rank of y's features inside the envelope."""
    means, directions = sample.canonical(basis.method("sir"))
    kinds = np.where(means.any(axis=1), basis.kinds, len(Kind))
    smooth, of_y = kinds <= Kind.Y_EVEN, kinds < Kind.INDEX
    smooth_in_both = smooth | (~of_y & (kinds <= Kind.GAP))

    def rank(rows: Floats, *masks: Any) -> int:
        blocks = [rows[mask] for mask in {m.tobytes(): m for m in masks if m.any()}.values()]
        roots = [((np.linalg.svdvals(b) ** 2).tolist(), len(b), b.shape[1]) for b in blocks]
        return _count_roots(roots, evidence.n)

    size = rank(means, smooth, of_y, smooth_in_both, kinds < len(Kind))
    found = size and rank(means @ np.linalg.qr(directions[:size].T)[0], smooth, of_y)
    # Features show only trends. What lies in variances is left to y's own kernel.
    return max(found, by_tests(evidence)) if evidence.tails else found


def by_cells(problem: Problem, evidence: Evidence) -> int:
    """`by_features`, with features of the slices of y and W: they need no further pass over X."""
    moments = problem.summary.moments
    weights = moments.weights
    cells = problem.design.cell_slices
    assert cells is not None
    y, w = ([_normal_scores(column, weights) for column in group] for group in (cells.y, cells.w))
    basis = fit_basis(cells._replace(y=y, w=w, weights=weights), few=2)
    one, all_cells = np.zeros(1, np.int32), np.zeros(len(weights), np.int32)
    moments = moments._replace(scatters=moments.scatters.sum(axis=0, keepdims=True))
    moments = moments.with_features(basis.to_array(), all_cells).regroup(all_cells, 1, one, 1)
    layout = Layout(problem.design.layout.columns, one, one, one, one)
    sample = _core.Sample(moments, layout, problem.n, 1, 0, None)
    return by_features(sample, basis, evidence)


def _normal_scores(slices: Variable, weights: Floats) -> Variable:
    if slices.levels is not None or np.isnan(slices.values).all():
        return slices
    labels = np.nan_to_num(slices.values + 1).astype(np.intp)
    totals = np.bincount(labels, weights)[1:]
    scores = ndtri(np.clip((totals.cumsum() - totals / 2) / totals.sum(), 1e-9, 1 - 1e-9))
    return slices._replace(values=np.append(np.nan, scores)[labels])


def _count_roots(tests: Sequence[Roots], n: float) -> int:
    """The tests that reach a rank share its level."""
    for k in count():
        p_values = [
            _largest_root(r[k], k, n, p, q) for r, p, q in tests if k < min(p, q) and p + q < n - 1
        ]
        if not p_values or min(p_values) * len(p_values) >= n**-0.5:
            break
    return k


def _largest_root(root: float, k: int, n: float, p: int, q: int) -> float:
    """Roy's test between p - k and q - k variables, by Johnstone's (2008) approximation."""
    if k > 0:
        root *= min(math.sqrt(FULL_CREDIT_ROWS / n), 1)
    root, total = min(max(root, 1e-300), 1 - 1e-9), n - 2 - k
    gamma = 2 * math.asin(math.sqrt((min(p, q) - k - 0.5) / total))
    phi = 2 * math.asin(math.sqrt((max(p, q) - k - 0.5) / total))
    centre = 2 * math.log(math.tan((phi + gamma) / 2))
    spread = math.cbrt(
        16 / (total**2 * math.sin(phi + gamma) ** 2 * math.sin(phi) * math.sin(gamma))
    )
    shape, scale, shift = TRACY_WIDOM
    return gammaincc(shape, max((math.log(root / (1 - root)) - centre) / spread + shift, 0) / scale)


def _p_value(evidence: Evidence, basis: Eigenbasis, k: int) -> float:
    if evidence.kernel == "cume":
        return _cumulative_p_value(evidence, basis, k)
    return dimension_outcome(evidence, basis, k).robust


def _cumulative_p_value(evidence: Evidence, basis: Eigenbasis, k: int) -> float:
    """The noise in CUME's curves is a Brownian bridge, less the k curves that carry signal."""
    shares = basis.sizes / evidence.n
    below, column = shares.cumsum(), shares[:, np.newaxis]
    root = np.sqrt(column)
    curves = np.linalg.qr(root * np.cumsum(column * basis.means[:, :k], axis=0))[0]
    above = np.cumsum((root * curves)[::-1], axis=0)[::-1]
    bridged = root * np.cumsum(column * (above - shares @ above), axis=0)  # covariance @ curves
    low, high = shares * below**2, shares * (1 - below) ** 2
    trace = shares @ (below * (1 - below)) - (curves * bridged).sum()
    square = (
        high @ (2 * low.cumsum() - low) - 2 * (bridged**2).sum() + ((curves.T @ bridged) ** 2).sum()
    )
    statistic, r = (
        (evidence.n - 1 - k) * evidence.spectrum.values[k:].sum(),
        len(basis.directions) - k,
    )
    return moved_chi_square(statistic, r * trace, 2 * r * square)

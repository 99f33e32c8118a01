"""Choosing the number of directions.

Each "auto" rule takes the first null dimension that a test does not reject, at a level that falls
as n grows. It may answer 0.
"""

import numpy as np
from numpy.typing import NDArray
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
from csdr._native._roots import count_roots
from csdr._support.typing import Floats, Indices, Labels, totals_by

Mask = NDArray[np.bool_]

# At which the robust test must agree with Roy's, if a slice is small. With heavy-tailed X, Roy's
# alone kept a false direction in up to half of the fits; this leaves a fifth, and 0.2 a third.
CONFIRMING_LEVEL = 0.1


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
    limit, level = len(evidence.spectrum.values), min(0.05, 10 / evidence.n)
    if evidence.kernel.null_law is NullLaw.MEANS and evidence.is_simple:
        values, sizes = evidence.spectrum.values, np.array([[evidence.n_contrasts]])
        limit = count_roots(
            values.reshape(1, 1, -1), sizes, len(values), evidence.free_rows + 1
        ).item()
        rows = totals_by(evidence.layout.slices(evidence.kernel), evidence.moments.weights)
        if not limit or not has_small_slice(rows.tolist()):
            return limit
        level = CONFIRMING_LEVEL
    basis = evidence.eigenbasis()
    limit = min(limit, testable_dimensions(evidence, basis))
    kept = (k for k in range(limit) if dimension_outcome(evidence, basis, k).robust.p_value > level)
    return next(kept, limit)


def has_small_slice(rows: list[float]) -> bool:
    """Under half the mean. Roy's test then rests on the slices having like covariances."""
    present = [own for own in rows if own]
    return min(present) < sum(present) / len(present) / 2 - 1e-6


def by_features(whitened: _core.Whitened, basis: Basis, evidence: Evidence) -> int:
    means, directions = whitened.canonical(basis.method(KERNELS["sir"], evidence.n))
    stacks = means[np.newaxis], directions[np.newaxis]
    found = int(feature_ranks(*stacks, basis.catalogue.kinds, evidence.n)[0])
    # Features show only trends. What lies in variances is left to y's own kernel.
    return max(found, by_tests(evidence)) if evidence.tails else found


def feature_ranks(means: Floats, directions: Floats, kinds: Labels, n: float) -> Indices:
    """For each canonical analysis: find the envelope's rank, then that of y's features in it."""
    smooth, of_y = kinds <= Kind.Y_EVEN, kinds < Kind.INDEX
    smooth_in_both = smooth | (~of_y & (kinds <= Kind.GAP))
    kept = np.abs(means).sum(axis=2) > 0
    found = _ranks(means, kept, [smooth, of_y, smooth_in_both, kinds < len(Kind)], n)
    for size in sorted(set(found.tolist()) - {0}):
        own = np.flatnonzero(found == size)
        envelopes = np.linalg.qr(directions[own, :size].mT)[0]
        found[own] = _ranks(means[own] @ envelopes, kept[own], [smooth, of_y], n)
    return found


def _ranks(means: Floats, kept: Mask, sets: list[Mask], n: float) -> Indices:
    """Each set of features gets a test, unless those that were kept repeat an earlier set's."""
    count, _, other = means.shape
    roots, sizes = np.zeros((count, len(sets), other)), np.zeros((count, len(sets)), np.intp)
    masks = kept[:, np.newaxis] & np.array(sets)
    for test, features in enumerate(sets):
        is_new = (masks[:, :test] != masks[:, [test]]).any(axis=2).all(axis=1)
        block = means[:, features]
        gram = block @ block.mT if block.shape[1] < other else block.mT @ block
        if is_new.any():
            roots[:, test, : gram.shape[1]] = np.linalg.eigvalsh(gram)[:, ::-1]
            sizes[:, test] = is_new * masks[:, test].sum(axis=1)
    return count_roots(roots, sizes, other, n)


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

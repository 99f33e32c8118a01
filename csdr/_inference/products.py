"""Tests that features act on y through their products with the others.

`axes` are the directions that only the tested features reach, and `fourth` is the mean square of
their products with the others.
"""

import numpy as np

from csdr._design.kernels import NullLaw
from csdr._inference.chi_square import ChiSquare
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._moments.summary import Tails
from csdr._native import _core
from csdr._support.typing import Floats, Indices


def products_test(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, features: Indices
) -> ChiSquare | None:
    """None if there is nothing to test, or the fit was stored without what the test needs."""
    tails = evidence.tails
    if tails is None or tails.with_others is None or axes.shape[0] == axes.shape[1]:
        return None
    fourth = float(tails.with_others[features].mean())
    if evidence.kernel.null_law is NullLaw.CURVATURE:
        return _hessian_products(evidence, tails, axes, fourth)
    return _save_products(evidence, basis, axes, fourth)


def _hessian_products(evidence: Evidence, tails: Tails, axes: Floats, fourth: float) -> ChiSquare:
    """pHd's entries between the two sets of directions."""
    rank, r = axes.shape
    kernel = np.diag(evidence.spectrum.values) / evidence.tilt_variance**0.5
    rest = np.eye(rank) - axes @ axes.T
    # The products' variances differ between the directions as those of the kernel's entries do.
    local = tails.by_direction[0]
    shape = local.sum(axis=0) - local.diagonal() + _core.EXACT_FIT
    variances, entries = tails.design_effect * fourth * shape / shape.mean(), r * (rank - r)
    mean, squares = entries * variances.mean(), entries * (variances**2).mean()
    # A feature's residual has an error along the others, which the kernel multiplies. That cancels
    # part of the noise, unless weights let it come from other rows than the kernel's own does.
    leaks = np.linalg.eigvalsh(rest @ kernel @ rest) ** 2
    leaks = -leaks if tails.design_effect == 1 else leaks
    mean = max(mean + r * leaks.sum(), mean / 2)
    squares = max(squares + r * leaks @ (leaks + 2 * variances.mean()), mean**2 / entries)
    statistic = (evidence.n - 1) * ((axes.T @ kernel @ rest) ** 2).sum()
    return ChiSquare.moved(statistic, mean, 2 * squares)


def _save_products(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, fourth: float
) -> ChiSquare | None:
    """Chow's test that the features have the same slopes on the others in every slice."""
    rank, r = axes.shape
    rows = np.maximum(basis.sizes / basis.noise.effects - 1, 0)
    own, pooled = evidence.precisions
    left, common = (np.linalg.inv(axes.T @ precisions @ axes) for precisions in (own, pooled))
    fitted = np.bincount(basis.groups, np.minimum(rows, rank - r)) - (rank - r)
    free = np.bincount(basis.groups, rows) - (rank - r)
    usable = (fitted > 0) & (fitted < free / 2)  # with more, little is left to compare with
    if not usable.any():
        return None
    kept = np.einsum("hij,hji->h", np.linalg.inv(common)[basis.groups], left)
    gain = r - np.bincount(basis.groups, rows * kept) / np.maximum(free + rank - r, 1)
    statistic, df = (gain * free)[usable].sum(), r * fitted[usable].sum()
    excess = max(fourth, 1)  # of the products' squares over those of independent parts
    variance = 2 * r * (fitted * (1 - fitted / np.maximum(free, 1)))[usable].sum()
    return ChiSquare.moved(statistic / excess, df, variance, df)

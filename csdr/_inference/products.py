"""Tests that features act on y through their products with the others.

`axes` are the directions that only the tested features reach, and `fourth` has the mean squares of
the products. None means that there is nothing to test.
"""

import numpy as np

from csdr._inference.chi_square import ChiSquare
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._support.typing import Floats


def hessian_products(evidence: Evidence, axes: Floats, fourth: Floats) -> ChiSquare | None:
    """pHd's entries between the two sets of directions."""
    assert evidence.tails is not None
    rank, r = axes.shape
    if r == rank or not fourth.size:
        return None
    kernel = np.diag(evidence.spectrum.values) / evidence.tilt_variance**0.5
    rest = np.eye(rank) - axes @ axes.T
    variances, entries = evidence.tails.design_effect * fourth, r * (rank - r)
    mean, squares = entries * variances.mean(), entries * (variances**2).mean()
    # A feature's residual has an error along the others, which the kernel multiplies. That cancels
    # part of the noise, unless weights let it come from other rows than the kernel's own does.
    leaks = np.linalg.eigvalsh(rest @ kernel @ rest) ** 2
    leaks = -leaks if evidence.tails.design_effect == 1 else leaks
    mean = max(mean + r * leaks.sum(), mean / 2)
    squares = max(squares + r * leaks @ (leaks + 2 * variances.mean()), mean**2 / entries)
    statistic = (evidence.n - 1) * ((axes.T @ kernel @ rest) ** 2).sum()
    return ChiSquare.moved(statistic, mean, 2 * squares)


def save_products(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, fourth: Floats
) -> ChiSquare | None:
    """Chow's test that the features have the same slopes on the others in every slice."""
    rank, r = axes.shape
    rows = np.maximum(basis.sizes / basis.noise.effects - 1, 0)
    own, pooled = evidence.precisions
    left, common = (np.linalg.inv(axes.T @ precisions @ axes) for precisions in (own, pooled))
    fitted = np.bincount(basis.groups, np.minimum(rows, rank - r)) - (rank - r)
    free = np.bincount(basis.groups, rows) - (rank - r)
    usable = (fitted > 0) & (fitted < free / 2)  # with more, little is left to compare with
    if not (usable.any() and fourth.size):
        return None
    kept = np.einsum("hij,hji->h", np.linalg.inv(common)[basis.groups], left)
    gain = r - np.bincount(basis.groups, rows * kept) / np.maximum(free + rank - r, 1)
    statistic, df = (gain * free)[usable].sum(), r * fitted[usable].sum()
    excess = max(fourth.mean(), 1)  # of the products' squares over those of independent parts
    variance = 2 * r * (fitted * (1 - fitted / np.maximum(free, 1)))[usable].sum()
    return ChiSquare.moved(statistic / excess, df, variance, df)

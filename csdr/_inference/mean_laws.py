"""The null laws of SIR and CUME, which rest on the slices' means."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from csdr._inference.chi_square import ChiSquare, Outcome
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._inference.unevenness import of_groups, of_weights
from csdr._support.typing import Floats


def _leading_contrasts(basis: Eigenbasis, k: int) -> Floats:
    """An orthonormal basis of the slices' contrasts that the first k directions use."""
    return np.linalg.qr(np.sqrt(basis.sizes)[:, np.newaxis] * basis.means[:, :k])[0]


def _pillai_variance(mean: Any, r: Any, q: Any, free: Any) -> Any:
    return 2 * mean**2 / (r * q) * (1 - r / free) * (1 - q / free)


def sir_signal(statistics: Floats, counts: Floats, squares: Floats, rank: int) -> Floats:
    """The robust p-values of d = 0, from each response's rows and sum of |z|^2 in each slice."""
    n, q = counts[0].sum(), np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
    mean = ((1 - counts / n) * squares / np.maximum(counts, 1)).sum(axis=1) * n / (n - 1) + 1e-100
    spread = np.sqrt(_pillai_variance(mean, rank, q, n - 1) / (2 * rank * q))
    return chdtrc(rank * q, np.maximum(rank * q + (statistics - mean) / spread, 0))


def sir_dimensions(evidence: Evidence, basis: Eigenbasis, nulls: range) -> list[Outcome]:
    n, rank, k = evidence.n, len(basis.directions), np.array(nulls, np.intp)
    r, q, free = rank - k, evidence.n_contrasts - k, evidence.free_rows - k
    statistics = n * (evidence.spectrum.values[::-1].cumsum()[::-1])[k]
    used, noise = _leading_contrasts(basis, nulls.stop - 1), basis.noise
    leverage = 1 - basis.shares_in_group() - (k[:, np.newaxis] > range(used.shape[1])) @ used.T**2
    spread = noise.effects * (
        (k[:, np.newaxis] <= range(rank)) @ np.einsum("hjj->jh", noise.squares)
    )
    means = (leverage * spread).sum(axis=1) * n / free
    numbers = statistics, means, _pillai_variance(means, r, q, free), r * q
    found = []
    for null, statistic, mean, variance, df in zip(
        nulls, *(x.tolist() for x in numbers), strict=True
    ):
        if evidence.kernel.partial:
            variance *= of_groups(basis, basis.squares[:, null:, null:], 1)
        uneven = (
            of_weights(basis, np.eye(rank)[:, null:], used[:, :null])[1] if basis.reweighting else 1
        )
        robust = ChiSquare.moved(statistic, mean, variance * uneven, df / uneven)
        found.append(Outcome.of(statistic, df, robust))
    return found


def sir_coordinates(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, dimension: int | None
) -> list[Outcome]:
    """`axes` has a set of orthonormal columns for each test."""
    (_, rank, r), n, in_group = axes.shape, evidence.n, basis.shares_in_group()
    values, shares = evidence.spectrum.values[:rank], basis.sizes / n
    # A row adds its residual times its slice's contrast, less what the other features explain.
    factor = np.sqrt(shares)[:, np.newaxis] * basis.means
    slopes = factor - factor @ axes @ axes.mT
    if dimension is None:
        leverage, q = 1 - in_group, evidence.n_contrasts
        statistics = n * (axes**2).sum(axis=2) @ values
        own = np.sqrt(in_group)[:, np.newaxis] * basis.means
        same_group = basis.groups[:, np.newaxis] == basis.groups
        total, squares = (own**2).sum(), ((own @ own.T) ** 2)[same_group].sum()
    else:
        used, q = _leading_contrasts(basis, dimension), dimension
        leverage, slopes = (used**2).sum(axis=1), used @ (used.T @ slopes)
        rest = np.eye(rank) - axes @ axes.mT
        left = np.linalg.eigvalsh(rest * values @ rest)[:, -q:].sum(axis=1)
        statistics = n * (values[:q].sum() - left)
        total, squares = values[:q].sum(), values[:q] @ values[:q]
    # The weights of the chi-squares are 1 - lambda_j, for j up to q.
    normal = float(r * (q - total)), float(2 * r * (q - 2 * total + squares))

    (effects, means, seconds), fitted = basis.noise, slopes.mT @ slopes
    flat, count = seconds.reshape(len(seconds), -1).T, len(axes)
    spread = effects * ((axes @ axes.mT).reshape(count, -1) @ flat)
    leverage = leverage + shares * (fitted.reshape(count, -1) @ flat)
    leverage -= 2 * shares**0.5 * (slopes * means).sum(axis=2)
    free, explained = evidence.free_rows - rank + r, (slopes**2).sum(axis=(1, 2))
    unevenness = np.maximum(q - 2 * explained + (fitted**2).sum(axis=(1, 2)), 1e-300)
    dfs = np.maximum(r * (q - explained) ** 2 / unevenness, r)
    numbers, found = (statistics, (spread * leverage).sum(axis=1) * n / free, dfs), []
    for own, statistic, mean, df in zip(axes, *(x.tolist() for x in numbers), strict=True):
        uneven = of_groups(basis, own.T @ basis.squares @ own, 1) if evidence.kernel.partial else 1
        uneven *= of_weights(basis, own)[1]
        variance = 2 * mean**2 * uneven / df * (1 - q / free)
        robust = ChiSquare.moved(statistic, mean, variance, df / uneven)
        found.append(Outcome(statistic, df, ChiSquare.moved(statistic, *normal), robust))
    return found


def cumulative_dimension(evidence: Evidence, basis: Eigenbasis, k: int) -> ChiSquare:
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
    # A slice's noise enters the curve above it and below it.
    reach = shares * (low.cumsum() - low + high[::-1].cumsum()[::-1])
    statistic /= reach @ basis.noise.effects / reach.sum()
    return ChiSquare.moved(statistic, r * trace, 2 * r * square)

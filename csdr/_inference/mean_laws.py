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


def _pillai_variance(mean: Any, r: int, q: Any, free: float) -> Any:
    return 2 * mean**2 / (r * q) * (1 - r / free) * (1 - q / free)


def sir_signal(statistics: Floats, counts: Floats, squares: Floats, rank: int) -> Floats:
    """The robust p-values of d = 0, from each response's rows and sum of |z|^2 in each slice."""
    n, q = counts[0].sum(), np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
    mean = ((1 - counts / n) * squares / np.maximum(counts, 1)).sum(axis=1) * n / (n - 1) + 1e-100
    spread = np.sqrt(_pillai_variance(mean, rank, q, n - 1) / (2 * rank * q))
    return chdtrc(rank * q, np.maximum(rank * q + (statistics - mean) / spread, 0))


def sir_dimension(evidence: Evidence, basis: Eigenbasis, k: int) -> Outcome:
    n = evidence.n
    r, q, free = len(basis.directions) - k, evidence.n_contrasts - k, evidence.free_rows - k
    statistic = n * evidence.spectrum.values[k:].sum()
    used, noise = _leading_contrasts(basis, k), basis.noise
    leverage = 1 - basis.shares_in_group() - (used**2).sum(axis=1)
    spread = noise.effects * np.einsum("hjj->h", noise.squares[:, k:, k:])
    mean = leverage @ spread * n / free
    variance = _pillai_variance(mean, r, q, free)
    variance *= of_groups(basis, basis.squares[:, k:, k:], 1)
    uneven = of_weights(basis, np.eye(r + k)[:, k:], used)[1]
    robust = ChiSquare.moved(statistic, mean, variance * uneven, r * q / uneven)
    return Outcome.of(statistic, r * q, robust)


def sir_coordinates(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, dimension: int | None
) -> Outcome:
    (rank, r), n = axes.shape, evidence.n
    values, shares = evidence.spectrum.values[:rank], basis.sizes / n
    # A row adds its residual times its slice's contrast, less what the other features explain.
    factor = np.sqrt(shares)[:, np.newaxis] * basis.means
    slopes = factor - factor @ axes @ axes.T
    if dimension is None:
        leverage, q = 1 - basis.shares_in_group(), evidence.n_contrasts
        statistic = n * values @ (axes**2).sum(axis=1)
        own = np.sqrt(basis.shares_in_group())[:, np.newaxis] * basis.means
        by_group = [own[basis.groups == group] for group in np.unique(basis.groups)]
        total, squares = (own**2).sum(), sum(((rows.T @ rows) ** 2).sum() for rows in by_group)
    else:
        used, q = _leading_contrasts(basis, dimension), dimension
        leverage, slopes = (used**2).sum(axis=1), used @ (used.T @ slopes)
        rest = np.eye(rank) - axes @ axes.T
        statistic = n * (values[:q].sum() - np.linalg.eigvalsh(rest * values @ rest)[-q:].sum())
        total, squares = values[:q].sum(), values[:q] @ values[:q]
    # The weights of the chi-squares are 1 - lambda_j, for j up to q.
    normal = ChiSquare.moved(statistic, r * (q - total), 2 * r * (q - 2 * total + squares))

    effects, means, seconds = basis.noise
    spread, fitted = effects * np.einsum("jr,hjr->h", axes, seconds @ axes), slopes.T @ slopes
    leverage += shares * np.tensordot(seconds, fitted) - 2 * shares**0.5 * (slopes * means).sum(1)
    free, explained = evidence.free_rows - rank + r, fitted.trace()
    df = max(r * (q - explained) ** 2 / max(q - 2 * explained + (fitted**2).sum(), 1e-300), r)
    uneven = of_groups(basis, axes.T @ basis.squares @ axes, 1) if evidence.kernel.partial else 1
    uneven *= of_weights(basis, axes)[1]
    mean = spread @ leverage * n / free
    robust = ChiSquare.moved(
        statistic, mean, 2 * mean**2 * uneven / df * (1 - q / free), df / uneven
    )
    return Outcome(statistic, df, normal, robust)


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

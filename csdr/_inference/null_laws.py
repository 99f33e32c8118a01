"""Test statistics and their p-values. docs/inference.md gives the formulas.

Each statistic is the textbook one. Its `normal` p-value assumes that X is normal. Its `robust`
p-value comes from a chi-square moved to the mean and variance that this sample implies.
tests/inference/test_corrections.py and `calibration.py` hold the cases that need each correction.
"""

import math
from typing import NamedTuple

import numpy as np

from csdr._design.kernels import NullLaw
from csdr._inference.chi_square import ChiSquare
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._inference.products import products_test
from csdr._inference.tails import permutation_coefficients, residual_axes
from csdr._moments.moments import add_up
from csdr._support.typing import Floats, Indices

# Of a feature's test, for its products. With a fifth, true nulls of skewed features fell under 3%.
PRODUCTS_SHARE = 0.1
# Between the residuals of heavy-tailed features that are tested together. Log-normal ones with 0.33
# were rejected in 8% of true nulls, and with 0.47 in 20%.
MOST_CORRELATION = 0.4


class Outcome(NamedTuple):
    statistic: float = math.nan
    df: float = math.nan
    normal: ChiSquare = ChiSquare()
    robust: ChiSquare = ChiSquare()
    note: str = ""  # why there is no test

    @classmethod
    def of(cls, statistic: float, df: float, robust: ChiSquare) -> "Outcome":
        return cls(statistic, df, ChiSquare(statistic, df), robust)


def testable_dimensions(evidence: Evidence, basis: Eigenbasis) -> int:
    if evidence.clustered:
        return len(evidence.clustered.dimensions)
    rank = len(basis.directions)
    return rank if evidence.tails else min(rank, evidence.n_contrasts)


def dimension_outcome(evidence: Evidence, basis: Eigenbasis, k: int) -> Outcome:
    """Test that the kernel has k directions, against more."""
    found = _dimension_of_rows(evidence, basis, k)
    if evidence.clustered:
        return found._replace(robust=ChiSquare(*evidence.clustered.dimensions[k]))
    return found


def _dimension_of_rows(evidence: Evidence, basis: Eigenbasis, k: int) -> Outcome:
    if evidence.kernel.null_law is NullLaw.MEANS:
        return _sir_dimension(evidence, basis, k)
    if evidence.kernel.null_law is NullLaw.CUMULATIVE_MEANS:
        return Outcome(robust=_cumulative(evidence, basis, k))
    assert evidence.tails is not None
    rank = len(basis.directions)
    axes = np.eye(rank) if evidence.ordinary_axes is None else evidence.ordinary_axes
    rare = (np.eye(rank) - axes.T @ axes)[k:, k:]  # projects the rest on its rare part
    # Each leading direction uses up an ordinary axis, unless it is mostly rare.
    used = min(round(float((axes[:, :k] ** 2).sum())), len(axes) - 1)
    axes, tails = axes[used:], evidence.tails.by_direction[:, used:, used:]
    hidden = _hidden_kurtosis(evidence) * (len(axes) / rank) ** 4
    if evidence.kernel.null_law is NullLaw.CURVATURE:
        kernel = axes * evidence.spectrum.values @ axes.T
        return _hessian(evidence, kernel, tails, hidden)
    found = _save(evidence, basis, axes.T, tails, hidden)
    with_means = evidence.kernel.null_law is NullLaw.SECOND_MOMENTS
    if not with_means and rare[0, 0] < 1 / 2:
        return found
    # Means count in directional regression, and where the next direction is a rare column's.
    by_means = np.eye(rank - k) if with_means else rare
    df = round(by_means.trace()) * evidence.n_contrasts
    means = basis.means[:, k:]
    effect, uneven = _of_weights(basis, np.eye(rank)[:, k:])
    statistic = basis.sizes @ (means @ by_means * means).sum(axis=1) / effect
    return found._replace(robust=found.robust.either(ChiSquare(statistic / uneven, df / uneven)))


def coordinate_outcome(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, features: Indices, dimension: int | None
) -> Outcome:
    """Test that y does not depend on the orthonormal `axes`, which only `features` reach."""
    if evidence.tails is None:
        found = _sir_coordinates(evidence, basis, axes, dimension)
    else:
        found = _second_order_coordinates(evidence, basis, axes, features)
    if not evidence.clustered:
        return found
    robust = evidence.clustered.of_features(axes, features)
    note = "" if robust else "with clusters, test these features one at a time"
    return found._replace(robust=robust or ChiSquare(), note=note)


def _second_order_coordinates(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, features: Indices
) -> Outcome:
    """Their own block of the matrices, or else their products with the other features."""
    assert evidence.tails is not None
    # Correlated residuals are treated as elliptical: E[v_j^2 v_k^2] grows as 1 + 2 rho^2.
    residuals = residual_axes(basis.directions[:, features])
    overlap = 1 + 2 * ((residuals.T @ residuals) ** 2 - np.eye(len(features)))
    tails = evidence.tails.by_feature[:, features[:, np.newaxis], features]
    tails = tails / np.array([overlap, overlap, overlap**2])
    if evidence.kernel.null_law is NullLaw.CURVATURE:
        found = _hessian(evidence, (axes.T * evidence.spectrum.values) @ axes, tails)
    else:
        found = _save(evidence, basis, axes, tails)
    if overlap.max() > 1 + 2 * MOST_CORRELATION**2 and _heavy_tails(tails).any():
        note = "correlated and heavy-tailed: test these one at a time, or with SIR"
        return found._replace(robust=ChiSquare(), note=note)
    products = products_test(evidence, basis, axes, features)
    return (
        found._replace(robust=found.robust.either(products, PRODUCTS_SHARE)) if products else found
    )


def _heavy_tails(tails: Floats) -> Floats:
    """For each axis, what its square adds to tr V^2 beyond a normal one's, if that is clear."""
    variances, own = tails[1].diagonal(), tails[2].diagonal()
    return np.where(variances > 4, np.maximum(variances**2 - own - 4, 0), 0)  # a normal's is 2


def _hidden_kurtosis(evidence: Evidence) -> float:
    """What heavy tails add to tr V^2 along the features, and the kernel's directions blur."""
    assert evidence.tails is not None
    if evidence.ordinary_axes is not None:
        return 0
    along_features, along_directions = (
        _heavy_tails(own).sum() for own in (evidence.tails.by_feature, evidence.tails.by_direction)
    )
    # With 30 skewed features this took 10% of rejections to 5%. With 6 it would take 5% to 2.6%.
    blurred = max(1 - 6 / len(evidence.vectors), 0)
    return float(blurred * max(along_features - along_directions, 0))


def _of_weights(basis: Eigenbasis, axes: Floats, used: Floats | None = None) -> tuple[float, float]:
    """Sampling weights' design effect, and how much more than its square a variance grows.

    Both are for the slices' means along these axes, less the contrasts that have been `used`.
    """
    if basis.reweighting is None:
        return 1, 1
    effects, roots = basis.reweighting.effects, np.sqrt(basis.shares_in_group())
    contrasts = np.eye(len(roots)) - np.outer(roots, roots) * (
        basis.groups[:, None] == basis.groups
    )
    contrasts -= 0 if used is None else used @ used.T
    noise = contrasts.diagonal() * effects
    uneven = contrasts.trace() * (effects @ contrasts**2 @ effects) / noise.sum() ** 2
    if axes.size:
        spread = axes.T @ np.tensordot(noise, basis.reweighting.squares, 1) @ axes
        chance = (len(spread) - 1) * (noise**2 @ (effects / basis.sizes)) / noise.sum() ** 2
        uneven *= max(len(spread) * (spread**2).sum() / (spread.trace() ** 2 + 1e-300) - chance, 1)
    return float(noise.sum() / contrasts.trace()), float(uneven)


def _leading_contrasts(basis: Eigenbasis, k: int) -> Floats:
    """An orthonormal basis of the slices' contrasts that the first k directions use."""
    return np.linalg.qr(np.sqrt(basis.sizes)[:, np.newaxis] * basis.means[:, :k])[0]


def _unevenness(basis: Eigenbasis, squares: Floats, power: int) -> float:
    """How much a statistic's variance grows because X's spread differs between the groups.

    Each group adds a chi-square scaled by its own covariance, to this power.
    """
    contrasts = np.bincount(basis.groups) - 1.0
    if np.count_nonzero(contrasts) < 2:
        return 1
    weighted = basis.shares_in_group()[:, np.newaxis, np.newaxis] * squares
    own = add_up(weighted, basis.groups, len(contrasts))
    products = np.einsum("gij,hij->gh", own, own)
    traces = np.einsum("gjj->g", own) ** 2
    unbiased = products.diagonal() - traces / np.bincount(basis.groups, basis.sizes)
    np.fill_diagonal(products, np.maximum(unbiased, traces / own.shape[1]))
    shares, products = contrasts / contrasts.sum(), products**power
    return max(float(shares @ products.diagonal() / (shares @ products @ shares + 1e-300)), 1)


def _sir_dimension(evidence: Evidence, basis: Eigenbasis, k: int) -> Outcome:
    n = evidence.n
    r, q, free = len(basis.directions) - k, evidence.n_contrasts - k, evidence.free_rows - k
    statistic = n * evidence.spectrum.values[k:].sum()
    used, noise = _leading_contrasts(basis, k), basis.noise
    leverage = 1 - basis.shares_in_group() - (used**2).sum(axis=1)
    spread = noise.effects * np.einsum("hjj->h", noise.squares[:, k:, k:])
    mean = leverage @ spread * n / free
    variance = 2 * mean**2 / (r * q) * (1 - r / free) * (1 - q / free)  # as for Pillai's trace
    variance *= _unevenness(basis, basis.squares[:, k:, k:], 1)
    uneven = _of_weights(basis, np.eye(r + k)[:, k:], used)[1]
    robust = ChiSquare.moved(statistic, mean, variance * uneven, r * q / uneven)
    return Outcome.of(statistic, r * q, robust)


def _sir_coordinates(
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
    uneven = _unevenness(basis, axes.T @ basis.squares @ axes, 1) if evidence.kernel.partial else 1
    uneven *= _of_weights(basis, axes)[1]
    mean = spread @ leverage * n / free
    robust = ChiSquare.moved(
        statistic, mean, 2 * mean**2 * uneven / df * (1 - q / free), df / uneven
    )
    return Outcome(statistic, df, normal, robust)


def _traces(variances: Floats) -> tuple[float, float]:
    """tr V^2 and tr V^3, where V is the covariance of a row's influence on the kernel's entries."""
    off = 1 - np.eye(len(variances))
    squares, pairs = variances - off, off * variances
    two = (squares**2).sum() + 2 * (pairs**2).sum()
    return max(two, 1e-100), max((squares @ squares * squares).sum() + 4 * (pairs**3).sum(), 1e-150)


def _save(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, tails: Floats, hidden: float = 0
) -> Outcome:
    means, squares, effects = basis.means @ axes, axes.T @ basis.squares @ axes, basis.noise.effects
    local, pooled, alone = tails
    r, copies = len(local), evidence.n_contrasts
    centred = evidence.kernel.null_law is NullLaw.COVARIANCES
    covariances = squares - centred * means[:, :, np.newaxis] * means[:, np.newaxis]
    own = basis.sum_in_group(basis.shares_in_group()[:, np.newaxis, np.newaxis] * squares)
    # What the groups' own covariances add to the statistic says nothing about y.
    statistic, tested = (
        basis.sizes @ ((covariances - reference) ** 2).sum(axis=(1, 2)) / 2
        for reference in (np.eye(r), own)
    )
    a, b, c = permutation_coefficients(basis.sizes, basis.groups, centred, effects)
    spread = np.einsum("jr,hjr->h", axes, basis.noise.squares @ axes)
    own_spread = np.einsum("hjj->h", own)
    blend, rows = _pooled_share(r), basis.sizes / effects
    pooled_spread = np.average(spread, weights=rows) if basis.reweighting else own_spread
    fourth = (1 - blend) * (local.sum() + 2 * r * spread) + blend * (
        pooled.sum() + 2 * r * pooled_spread
    )
    # A row's square is compared with the mean under the weights, not under their squares.
    shifts = spread - np.einsum("hjj->h", squares)
    fourth -= 2 * ((1 - blend) * shifts + blend * np.average(shifts, weights=rows))
    terms = a * (fourth - r * (2 * r - 1)) + b * own_spread**2 + c * (own**2).sum(axis=(1, 2))
    mean = effects @ terms / 2
    two, three = _traces(pooled)
    # Whitening few rows leaves their products less room to vary.
    room = max(1 - r / evidence.free_rows, 0)
    pairs = max(two + hidden - alone.sum(), min(two, 2 * r * (r + 1)) * room**2) / 2
    paired = np.maximum(1 - 1 / rows, 1e-3)
    variance = pairs * np.sum(a / paired if centred else a * paired)
    # A small slice's mean takes up part of its rows' spread, and that part varies as SIR's does.
    taken = (own_spread / rows) ** 2 * paired * centred
    variance += 2 * r * room * taken @ (1 - basis.shares_in_group())
    effect, uneven = _of_weights(basis, axes[:, :0])
    df, uneven = copies * r * (r + 1) // 2, uneven * _unevenness(basis, squares, 2)
    variance *= effect**2
    robust = ChiSquare.moved(tested, mean, variance * uneven, copies * two**3 / three**2 / uneven)
    return Outcome.of(statistic, df, robust)


def _hessian(evidence: Evidence, kernel: Floats, tails: Floats, hidden: float = 0) -> Outcome:
    local, pooled, alone = tails
    statistic = (evidence.n - 1) * (kernel**2).sum() / (2 * evidence.tilt_variance)
    share = _pooled_share(len(kernel))
    variances = (1 - share) * local + share * pooled
    two, three = _traces(variances)
    # In `calibration.py levels`, the power 1 rejected up to 7.8% and 2 as little as 2.0%.
    variance = max(two + hidden - (1 - share) ** 1.5 * alone.sum(), 1e-3 * two) / 2
    df = len(kernel) * (len(kernel) + 1) // 2
    assert evidence.tails is not None
    robust = ChiSquare.moved(
        statistic / evidence.tails.design_effect, variances.sum() / 2, variance, two**3 / three**2
    )
    return Outcome.of(statistic, df, robust)


def _pooled_share(r: int) -> float:
    """How far to trust that the rows are alike, against what each of them adds to the statistic.

    With few terms the latter follows the statistic's own noise: pHd's test of one exponential
    feature rejected 8% of true nulls with no such share, and 5% with it.
    """
    return 1 / (r + 1)


def _cumulative(evidence: Evidence, basis: Eigenbasis, k: int) -> ChiSquare:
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

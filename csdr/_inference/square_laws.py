"""The null laws of SAVE and pHd, which rest on fourth moments."""

import numpy as np

from csdr._design.kernels import NullLaw
from csdr._inference.chi_square import ChiSquare, Outcome
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._inference.products import products_test
from csdr._inference.tails import permutation_coefficients, residual_axes
from csdr._inference.unevenness import of_groups, of_weights
from csdr._support.typing import Floats, Indices

# Of a feature's test, for its products. With a fifth, true nulls of skewed features fell under 3%.
PRODUCTS_SHARE = 0.1


# Between the residuals of heavy-tailed features that are tested together. Log-normal ones with 0.33
# were rejected in 8% of true nulls, and with 0.47 in 20%.
MOST_CORRELATION = 0.4


def second_order_coordinates(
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
        found = hessian_outcome(evidence, (axes.T * evidence.spectrum.values) @ axes, tails)
    else:
        found = save_outcome(evidence, basis, axes, tails)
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


def hidden_kurtosis(evidence: Evidence) -> float:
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


def _traces(variances: Floats) -> tuple[float, float]:
    """tr V^2 and tr V^3, where V is the covariance of a row's influence on the kernel's entries."""
    off = 1 - np.eye(len(variances))
    squares, pairs = variances - off, off * variances
    two = (squares**2).sum() + 2 * (pairs**2).sum()
    return max(two, 1e-100), max(
        (squares @ squares * squares).sum() + 4 * (pairs**2 * pairs).sum(), 1e-150
    )


def _squared_norms(matrices: Floats) -> Floats:
    flat = matrices.reshape(len(matrices), -1)
    return np.vecdot(flat, flat)


def save_outcome(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, tails: Floats, hidden: float = 0
) -> Outcome:
    means, squares, effects = basis.means @ axes, axes.T @ basis.squares @ axes, basis.noise.effects
    local, pooled, alone = tails
    r, copies = len(local), evidence.n_contrasts
    centred = evidence.kernel.null_law is NullLaw.COVARIANCES
    covariances = squares - (centred * means)[:, :, np.newaxis] * means[:, np.newaxis]
    own = basis.sum_in_group(basis.shares_in_group()[:, np.newaxis, np.newaxis] * squares)
    # What the groups' own covariances add to the statistic says nothing about y.
    statistic, tested = (
        float(basis.sizes @ _squared_norms(covariances - reference)) / 2
        for reference in (np.eye(r), own)
    )
    a, b, c = permutation_coefficients(basis.sizes, basis.groups, centred, effects)
    spread = np.tensordot(basis.noise.squares, axes @ axes.T)
    own_spread = np.einsum("hjj->h", own)
    blend, rows = _pooled_share(r), basis.sizes / effects
    pooled_spread = np.average(spread, weights=rows) if basis.reweighting else own_spread
    fourth = (1 - blend) * (local.sum() + 2 * r * spread) + blend * (
        pooled.sum() + 2 * r * pooled_spread
    )
    # A row's square is compared with the mean under the weights, not under their squares.
    shifts = spread - np.einsum("hjj->h", squares)
    fourth -= 2 * ((1 - blend) * shifts + blend * np.average(shifts, weights=rows))
    terms = a * (fourth - r * (2 * r - 1)) + b * own_spread**2 + c * _squared_norms(own)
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
    effect, uneven = of_weights(basis, axes[:, :0])
    df, uneven = copies * r * (r + 1) // 2, uneven * of_groups(basis, squares, 2)
    variance *= effect**2
    robust = ChiSquare.moved(tested, mean, variance * uneven, copies * two**3 / three**2 / uneven)
    return Outcome.of(statistic, df, robust)


def hessian_outcome(
    evidence: Evidence, kernel: Floats, tails: Floats, hidden: float = 0
) -> Outcome:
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

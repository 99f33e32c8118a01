"""How far unequal noise, between groups or under weights, widens a statistic's law."""

import numpy as np

from csdr._inference.evidence import Eigenbasis
from csdr._moments.moments import add_up
from csdr._support.typing import Floats


def of_groups(basis: Eigenbasis, squares: Floats, power: int) -> float:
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


def of_weights(basis: Eigenbasis, axes: Floats, used: Floats | None = None) -> tuple[float, float]:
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

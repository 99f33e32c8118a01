"""The adaptive search for (nu, xi): a race among the candidates of a coarse grid.

On the paper's four settings its choice was within 2% of the full surface's least in over 90% of
runs. Six or nine values of xi did no better than five.
"""

import math
from collections.abc import Callable

import numpy as np

from csdr._support.typing import Floats, Indices

XI_VALUES = 5  # the surface is smooth in xi
SHARES = 0.1, 0.26, 0.58  # of the resamples, after which candidates drop out
BATCH = 16  # resamples that the widest SIMD path solves at once
# A candidate stays if it trails by less than about two standard errors, less an excess that no one
# would miss. The first number is that margin for one resample, in one dimension.
MARGIN, LEAST_MARGIN, NEGLIGIBLE = 1.55, 0.3, 0.01
TIE = 1e-12  # candidates with one span differ by rounding alone

# The total loss of some nu by some xi, over a range of the resamples.
Measure = Callable[[Indices, Floats, int, int], Floats]


def round_ends(resamples: int) -> list[int]:
    return [min(BATCH * math.ceil(share * resamples / BATCH), resamples) for share in SHARES]


def race(measure: Measure, nu: Indices, xi: Floats, drawn: int, asked: int, free: int) -> Floats:
    """The surface, which is NaN where nothing was tried. `free` is the dimension of Z less d.

    A candidate that drops out keeps its ratio to the leader.
    """
    alive, totals = np.zeros((len(nu), len(xi)), bool), np.zeros((len(nu), len(xi)))
    alive[:, xi.argsort()[np.arange(XI_VALUES) * (len(xi) - 1) // (XI_VALUES - 1)]] = True
    ratios, margin = np.full(alive.shape, np.nan), max(MARGIN / max(free, 1) ** 0.5, LEAST_MARGIN)
    begin, best = 0, 1.0
    for end in sorted({min(end, drawn) for end in round_ends(asked)}):
        rows, columns = np.flatnonzero(alive.any(axis=1)), np.flatnonzero(alive.any(axis=0))
        totals[rows[:, np.newaxis], columns] += measure(nu[rows], xi[columns], begin, end)
        begin, means = end, np.maximum(totals[alive] / end, 0) + TIE
        best = means.min()
        ratios[alive] = means / best
        slack = max(margin * math.sqrt(1 / end - 1 / asked) - NEGLIGIBLE, 0)
        kept = means <= best * (1 + slack) + TIE
        alive[alive] = kept
        if means[kept].max() <= best + TIE:
            break
    return ratios * best - TIE

"""The kinds of the soft envelope's features, and which of them each step takes."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from csdr._support.typing import Floats, Labels

ROWS_PER_FEATURE = 4  # with fewer rows, the last kinds are left out of the canonical analysis


class Kind(IntEnum):
    """In the order in which features are orthogonalised. Those before INDEX involve y alone."""

    Y = 0
    Y_EVEN = 1
    Y_VALUE = 2
    Y_WAVE = 3
    INDEX = 4
    SURFACE = 5
    GAP = 6
    MAIN = 7
    SLOPE = 8
    CURVE = 9


# By kind, the chi-square that a feature must bring before it counts. Halving or doubling them all
# moves the error on the paper's grid by under 1%.
PRIOR_PENALTY = np.array([0.5, 5, 5, 60, 5, 60, 60, 1000, 1000, 1000])


class Catalogue(NamedTuple):
    width: int  # of the features that are made
    n_groups: int
    kinds: Labels  # of those that the canonical analysis takes
    arrays: tuple[Labels, Labels, Floats, int, int, Labels, Labels]  # see `_core.Method.soft`


def catalogue(groups: tuple[tuple[Kind, int], ...], n: float, one_number: bool) -> Catalogue:
    """From each group's kind and size, in order. `one_number` says that y is a numeric column."""
    return _catalogue(groups, min(int(n / ROWS_PER_FEATURE), sum(s for _, s in groups)), one_number)


@lru_cache(maxsize=16)
def _catalogue(groups: tuple[tuple[Kind, int], ...], most: int, one_number: bool) -> Catalogue:
    kinds, sizes = np.array(groups, np.int32).reshape(-1, 2).T
    numbers, kinds = np.arange(len(groups), dtype=np.int32).repeat(sizes), kinds.repeat(sizes)
    affordable = kinds.searchsorted(kinds, "right") <= most
    made, taken = (kinds[affordable | (kinds <= last)] for last in (Kind.MAIN, Kind.INDEX))
    scores, of_y = kinds.searchsorted([Kind.Y_EVEN, Kind.INDEX]).tolist()
    products, regressors = (
        np.flatnonzero(mask).astype(np.int32)
        for mask in (
            (taken == Kind.SURFACE) | (taken == Kind.SLOPE),
            (made == Kind.MAIN) | ((made == Kind.Y_VALUE) & one_number),
        )
    )
    places = taken.searchsorted(taken).astype(np.int32)
    arrays = places, numbers[: len(taken)], PRIOR_PENALTY[taken], scores, of_y, products, regressors
    return Catalogue(len(made), len(set(numbers[: len(made)])), taken, arrays)


EMPTY = catalogue((), 0, False)

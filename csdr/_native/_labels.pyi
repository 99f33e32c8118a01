from typing import Any

import numpy as np
from numpy.typing import NDArray

from csdr._support.typing import Floats, Indices, Labels

def code_objects(values: NDArray[np.object_]) -> tuple[Labels, list[Any]]:
    """Number the distinct objects in order of appearance, and list them."""

def code_text(text: NDArray[Any]) -> tuple[Labels, list[Any]]:
    """Do the same for fixed-width strings."""

def combine(major: Labels, minor: Labels) -> tuple[Labels, Indices]:
    """Number the pairs that occur, in lexical order, and give one row that has each."""

def constant_in_cells(values: Floats, cells: Labels, keys: Floats) -> bool:
    """Tell whether each value equals the key of its cell, NaN included."""

def count_draws(draws: NDArray[np.int64], out: Floats) -> None:
    """Count how often each resample (a row of `draws`) drew each row."""

def sample_far_rows(
    importance: Floats, weights: Floats | None, size: int
) -> tuple[Indices, Floats]:
    """Take about `size` rows systematically, and give the chance that each had.

    Two thirds of the sample go by weight times importance, and one third by weight alone.
    """

def count(labels: Labels) -> int:
    """Return the number of labels, if they run from 0 without gaps."""

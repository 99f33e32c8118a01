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

def count_arrivals(uniforms: Floats, size: int) -> Floats:
    """Return so many Poisson counts of mean 1. Each uses one more uniform number than it counts."""

def take_systematically(sizes: Floats, step: float) -> Indices:
    """Take a row each time that the running total of the sizes, each at most a step, passes one."""

def count(labels: Labels) -> int:
    """Return the number of labels, if they run from 0 without gaps."""

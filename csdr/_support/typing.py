"""Array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int32]
Blocks: TypeAlias = NDArray[np.int16]  # each row's block, in a bootstrap of large n
Indices: TypeAlias = NDArray[np.intp]
# Arrays, lists, and pandas, polars or Dask collections.
Input: TypeAlias = Any


def totals_by(labels: NDArray[np.integer[Any]], weights: NDArray[Any] | None) -> Floats:
    """`np.bincount`, whose stubs know only of counts."""
    return np.asarray(np.bincount(labels, weights), np.float64)

"""Array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int32]
Blocks: TypeAlias = NDArray[np.int16]  # each row's block, in a bootstrap of large n
Indices: TypeAlias = NDArray[np.intp]
# Arrays, lists, and pandas, polars or Dask collections.
Data: TypeAlias = Any
Attributes: TypeAlias = dict[str, Any]

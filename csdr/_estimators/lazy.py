"""`transform` on Dask collections."""

import dask
import dask.array as da
import numpy as np

from csdr._data.frames import concatenate, row_index
from csdr._data.partitions import is_shuffled, parts_of
from csdr._data.table import read_table
from csdr._support.resources import core_threads
from csdr._support.typing import Floats, Input


def lazy_scores(X: Input, mean: Floats, components: Floats) -> Input:
    count = len(components)
    meta = np.empty((0, count))
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1})
        chunks = X.chunks[0], (count,)
        return X.map_blocks(_scores, mean, components, chunks=chunks, dtype=float, meta=meta)
    # Unoptimised, the graph still shares its shuffles with the other columns of X's frame.
    parts = parts_of(X, optimize=not is_shuffled(X))
    scores = (dask.delayed(_scores)(part, mean, components) for part in parts)
    return da.concatenate([da.from_delayed(part, (np.nan, count), meta=meta) for part in scores])


def scores_in_memory(X: Input, mean: Floats, components: Floats) -> Input:
    """For `set_output`. The index of a frame comes from the same evaluation as its scores."""
    parts = (dask.delayed(_indexed_scores)(part, mean, components) for part in parts_of(X))
    return concatenate(list(dask.compute(*parts)))


def _indexed_scores(part: Input, mean: Floats, components: Floats) -> Input:
    scores = _scores(part, mean, components)
    return scores if row_index(part) is None else type(part)(scores, index=part.index)


def _scores(part: Input, mean: Floats, components: Floats) -> Floats:
    if len(part) == 0:
        return np.empty((0, len(components)))
    with core_threads(1):
        return read_table(part).project(mean, components, 1)

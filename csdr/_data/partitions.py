"""Dask collections, cut into parts that hold the same rows of X and of the targets.

After a shuffle, the rows of a partition come in another order each time that it is computed. So
X and a target match only if one evaluation gives both.
"""

from operator import getitem
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from csdr._data.frames import is_dask
from csdr._support.typing import Input

# Tasks of the shuffles that keep no order: through the disk, and from worker to worker.
UNORDERED = "diskshuffle-", "shuffle-barrier-"


class Partitions(NamedTuple):
    X: list[Any]
    lengths: list[int] | None  # if they are known without computing
    paired: dict[str, list[Any]]  # targets that are computed with X, part by part
    apart: dict[str, Input]  # the others, which are matched by position


def partition(X: Input, targets: dict[str, Input]) -> Partitions:
    lengths, shuffles = _known_lengths(X), _shuffles(X)
    given = {name: target for name, target in targets.items() if target is not None}
    alike = [name for name, target in given.items() if _cut_alike(X, target)]
    strangers = [k for k in given if k not in alike or _shuffles(given[k]) != shuffles]
    if strangers:
        X = in_fixed_order(X, strangers[0])
        given = {name: in_fixed_order(target, name) for name, target in given.items()}
    paired = [given.pop(name) for name in alike]
    if lengths:
        paired = [target.rechunk({0: tuple(lengths)}) for target in paired]
    X_parts, *target_parts = _parts_together([X, *paired])
    return Partitions(X_parts, lengths, dict(zip(alike, target_parts, strict=True)), given)


def _cut_alike(X: Input, target: Input) -> bool:
    lengths, theirs = _known_lengths(X), _known_lengths(target)
    if lengths or theirs or not is_dask(target):
        return bool(lengths and theirs and sum(lengths) == sum(theirs))
    if all(getattr(data, "known_divisions", False) for data in (X, target)):
        return bool(X.divisions == target.divisions)
    return _n_parts(X) == _n_parts(target)


def computed(targets: dict[str, Input]) -> dict[str, Input]:
    """Bring the targets of an X in memory into memory too."""
    return {
        name: in_fixed_order(target, name).compute() if is_dask(target) else target
        for name, target in targets.items()
    }


def in_fixed_order(data: Input, name: str) -> Input:
    """A shuffled frame has a fixed order only if it is sorted on an index with no repeats."""
    if not is_shuffled(data):
        return data
    if not getattr(data, "known_divisions", False):
        raise _unmatched(name)
    return data.map_partitions(_strictly_sorted, name, meta=data._meta)


def _strictly_sorted(part: Input, name: str) -> Input:
    if not (part.index.is_unique and part.index.is_monotonic_increasing):
        raise _unmatched(name)
    return part


def _unmatched(name: str) -> ValueError:
    return ValueError(
        f"X and {name} do not come from one Dask frame, and a join, shuffle or sort leaves the "
        "rows of one of them in no fixed order. Take both from the same frame, without converting "
        "or computing either, or persist that frame first."
    )


def is_shuffled(collection: Input) -> bool:
    return bool(_shuffles(collection))


def parts_of(collection: Input, *, optimize: bool = True) -> list[Any]:
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=optimize).flat)
    return list(collection.to_delayed(optimize_graph=optimize))


def _parts_together(collections: list[Input]) -> list[list[Any]]:
    """Optimised apart, collections would each get their own copy of the tasks that they share."""
    if len(collections) == 1:
        return [parts_of(collections[0])]
    if any(isinstance(each, da.Array) or is_shuffled(each) for each in collections):
        return [parts_of(collection, optimize=False) for collection in collections]
    options = dict.fromkeys(("align_dataframes", "enforce_metadata", "transform_divisions"), False)
    first, *others = collections
    together = parts_of(first.map_partitions(_as_tuple, *others, meta=first._meta, **options))
    return [[dask.delayed(getitem)(part, k) for part in together] for k in range(len(collections))]


def _as_tuple(*parts: Input) -> tuple[Input, ...]:
    return parts


def _shuffles(data: Input) -> set[str]:
    keys = data.__dask_graph__() if is_dask(data) else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    if not any("barrier-" in name for name in names):  # a persisted shuffle keeps its name
        return set()
    return {name for name in names if name.startswith(UNORDERED)}


def _known_lengths(data: Input) -> list[int] | None:
    known = isinstance(data, da.Array) and not np.isnan(data.shape[0])
    return list(data.chunks[0]) if known else None


def _n_parts(collection: Input) -> int:
    return collection.numblocks[0] if isinstance(collection, da.Array) else collection.npartitions

"""Dask input: each worker returns the moments of its chunks, and they merge in a tree."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.base import clone

from csdr._base import describe_columns, project
from csdr._kernel_estimator import KernelEstimator
from csdr._moments import Moments
from csdr._resources import core_threads
from csdr._sliced import Chunk, SlicedEstimator
from csdr._slicing import Plan
from csdr._sources import Job, Summary, Trend, join_probes, summarise
from csdr._table import is_dask, read_table
from csdr._typing import Attributes, Data, Floats


class _Sealed:
    """Dask looks inside the tuples and lists of a graph. It leaves this alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


def stand_in(X: Data) -> Data:
    """An empty frame or array with the columns of X."""
    if X.ndim != 2:
        raise ValueError(f"X must have two axes, but it has {X.ndim}.")
    return X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))


def lazy_scores(X: Data, mean: Floats, components: Floats) -> Data:
    count = len(components)
    meta = np.empty((0, count))
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1})
        chunks = X.chunks[0], (count,)
        return X.map_blocks(_scores, mean, components, chunks=chunks, dtype=float, meta=meta)
    parts = (dask.delayed(_scores)(part, mean, components) for part in X.to_delayed())
    return da.concatenate([da.from_delayed(part, (np.nan, count), meta=meta) for part in parts])


def _scores(part: Data, mean: Floats, components: Floats) -> Floats:
    if len(part) == 0:
        return np.empty((0, len(components)))
    with core_threads(1):
        return project(read_table(part), mean, components, 1)


def fit_distributed(
    estimator: KernelEstimator, X: Data, y: Data, W: Data, sample_weight: Data
) -> Attributes:
    width = stand_in(X).shape[1]
    columns = describe_columns(stand_in(X), width)
    blank = dask.delayed(_Sealed(clone(estimator)))
    targets = y, W, sample_weight
    if isinstance(estimator, SlicedEstimator) and estimator._slices_are_given(W is not None):
        chunks = _aligned_parts(X, targets)
        if chunks:
            parts = [dask.delayed(_stream_part)(blank, len(chunks), *chunk) for chunk in chunks]
            plan = _Sealed(estimator._plan(width))
            chunk = _merge_tree(parts, _merge_chunks, plan)
            with core_threads(estimator.n_jobs) as threads:
                return columns | estimator._fit_stream(chunk, [], threads)
    source = Distributed(blank, X, width, targets)
    with core_threads(estimator.n_jobs) as threads:
        return columns | estimator._fit_source(source, threads)


class Distributed:
    """Slices come from all of y and W, so one task gathers those. X is never gathered."""

    def __init__(self, blank: Any, X: Data, width: int, targets: Sequence[Data]) -> None:
        self._parts = _parts(X)
        lengths = _lengths(X, targets[0])
        held = [target if is_dask(target) else _unseal(_Sealed(target)) for target in targets]
        planned = dask.delayed(_plan_job)(blank, width, dask.delayed(sum)(lengths), *held)
        # Finish this first: if y is computed from X, no chunk of X may wait for it in memory.
        self._planned, lengths = dask.persist(planned, dask.delayed(lengths))
        header, lengths = dask.compute(_take(self._planned, 0, 0), lengths)
        self.job: Job = header.value
        self._bounds = list(pairwise(np.cumsum([0, *lengths]).tolist()))

    def summarise(self, trend: Trend | None = None) -> Summary:
        parts = [
            dask.delayed(_summarise_part)(part, _take(self._planned, *bounds), _Sealed(trend))
            for part, bounds in zip(self._parts, self._bounds, strict=True)
        ]
        return _merge_tree(parts, _merge_summaries, _Sealed(self.job))


def _parts(collection: Data) -> list[Any]:
    if isinstance(collection, da.Array):
        return list(
            collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().flat
        )
    return list(collection.to_delayed())


def _known_lengths(collection: Data) -> list[int] | None:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return None


def _lengths(X: Data, y: Data) -> list[Any]:
    """The lengths of X's chunks, from y's if they are unknown, so as not to read X for them."""
    known = _known_lengths(X)
    if known:
        return known
    alike = is_dask(y) and not _known_lengths(y) and len(_parts(y)) == len(_parts(X))
    return [dask.delayed(len)(part) for part in _parts(y if alike else X)]


def _aligned_parts(X: Data, targets: Sequence[Data]) -> list[tuple[Any, ...]] | None:
    """The chunks of X beside those of the targets, if they match without reading anything."""
    columns = [_parts(X)]
    lengths = _known_lengths(X)
    for target in targets:
        if target is None:
            columns.append([None] * len(columns[0]))
            continue
        if not is_dask(target):
            return None
        if lengths and sum(_known_lengths(target) or ()) == sum(lengths):
            target = target.rechunk({0: tuple(lengths)})
        elif lengths or _known_lengths(target) or len(_parts(target)) != len(columns[0]):
            return None
        columns.append(_parts(target))
    return list(zip(*columns, strict=True))


def _merge_tree(parts: list[Any], merge: Callable[..., Any], context: _Sealed) -> Any:
    while len(parts) > 1:
        merged = [
            dask.delayed(_merge_present)(merge, first, second, context)
            for first, second in zip(parts[::2], parts[1::2], strict=False)
        ]
        parts = merged + parts[2 * len(merged) :]
    result = parts[0].compute()
    if result is None:
        raise ValueError("X has no rows.")
    return result


# What follows runs on the workers. An empty chunk gives None.


@dask.delayed  # type: ignore[untyped-decorator]
def _unseal(sealed: _Sealed) -> Any:
    return sealed.value


@dask.delayed  # type: ignore[untyped-decorator]
def _take(job: _Sealed, start: int, stop: int) -> _Sealed:
    return _Sealed(job.value.take(slice(start, stop)))


def _plan_job(blank: _Sealed, width: int, n_rows: int, *targets: Data) -> _Sealed:
    if n_rows == 0:
        raise ValueError("X has no rows.")
    estimator = blank.value
    return _Sealed(estimator._checked_job(estimator._read_targets(*targets, n_rows), width))


def _summarise_part(part: Data, job: _Sealed, trend: _Sealed) -> Summary | None:
    expected = len(job.value.design.cells)
    if len(part) != expected:
        raise ValueError(
            f"A chunk of X has {len(part)} rows, but that of y has {expected}. "
            "Partition them alike."
        )
    if expected == 0:
        return None
    with core_threads(1):
        return summarise(read_table(part), job.value._replace(keep_replicates=True), trend.value, 1)


def _stream_part(blank: _Sealed, n_parts: int, part: Data, *targets: Data) -> Chunk | None:
    if len(part) == 0:
        return None
    with core_threads(1):
        return blank.value._read_chunk(read_table(part), *targets, 1, n_parts)


def _merge_present(merge: Callable[..., Any], first: Any, second: Any, context: _Sealed) -> Any:
    return merge(first, second, context.value) if first and second else first or second


def _merge_chunks(first: Chunk, second: Chunk, plan: Plan) -> Chunk:
    return Chunk(first.stream.merge(second.stream, plan), first.probes + second.probes)


def _merge_summaries(first: Summary, second: Summary, job: Job) -> Summary:
    groups = job.design.layout.groups
    replicates = None
    if isinstance(first.replicates, Moments) and isinstance(second.replicates, Moments):
        replicates = first.replicates.merge(second.replicates, groups)
    probe = join_probes([part.probe for part in (first, second) if part.probe])
    return Summary(first.moments.merge(second.moments, groups), replicates, probe)

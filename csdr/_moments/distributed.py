"""Dask input: each worker returns the moments of its parts, and they merge in a tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from csdr._data.frames import check_same_order, concatenate, is_dask, row_index
from csdr._data.partitions import Partitions, is_shuffled, partition, parts_of
from csdr._data.table import read_table
from csdr._data.targets import read_variables
from csdr._design.slicing import Plan
from csdr._estimators.kernel_estimator import KernelEstimator
from csdr._estimators.reducer import describe_columns
from csdr._estimators.streaming import Chunk, SlicedEstimator
from csdr._moments.moments import Moments, widest
from csdr._moments.summary import Job, Summary, Trend, join_probes, summarise
from csdr._moments.wild import glimpse, join_glimpses
from csdr._support.resources import core_threads
from csdr._support.typing import Attributes, Data, Floats, Indices

TARGETS = "y", "W", "sample_weight"
MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bits

Hashes = NDArray[np.uint64]


class _Sealed:
    """Dask looks inside the tuples and lists of a graph. It leaves this alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Share(NamedTuple):
    """What the second reading of one part needs from the first."""

    job: Job
    n_rows: int
    kept: Indices | None  # the rows with weight
    hashes: Hashes | None  # of each row's paired targets
    may_reorder: bool  # no target is matched by position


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
    # Unoptimised, the graph still shares its shuffles with the other columns of X's frame.
    parts = parts_of(X, optimize=not is_shuffled(X))
    scores = (dask.delayed(_scores)(part, mean, components) for part in parts)
    return da.concatenate([da.from_delayed(part, (np.nan, count), meta=meta) for part in scores])


def scores_in_memory(X: Data, mean: Floats, components: Floats) -> Data:
    """For `set_output`. The index of a frame comes from the same evaluation as its scores."""
    parts = (dask.delayed(_indexed_scores)(part, mean, components) for part in parts_of(X))
    return concatenate(list(dask.compute(*parts)))


def _indexed_scores(part: Data, mean: Floats, components: Floats) -> Data:
    scores = _scores(part, mean, components)
    return scores if row_index(part) is None else type(part)(scores, index=part.index)


def _scores(part: Data, mean: Floats, components: Floats) -> Floats:
    if len(part) == 0:
        return np.empty((0, len(components)))
    with core_threads(1):
        return read_table(part).project(mean, components, 1)


def fit_distributed(
    estimator: KernelEstimator, X: Data, y: Data, W: Data, sample_weight: Data
) -> Attributes:
    width = stand_in(X).shape[1]
    columns = describe_columns(stand_in(X), width)
    blank = dask.delayed(_Sealed(clone(estimator)))
    parts = partition(X, dict(zip(TARGETS, (y, W, sample_weight), strict=True)))
    in_chunks = isinstance(estimator, SlicedEstimator) and not parts.apart
    if in_chunks and estimator._slices_are_given(W is not None):
        chunks = [
            dask.delayed(_stream_part)(blank, len(parts.X), part, _paired(parts, k))
            for k, part in enumerate(parts.X)
        ]
        chunk = _merge_tree(chunks, _merge_chunks, _Sealed(estimator._plan(width)))
        with core_threads(estimator.n_jobs) as threads:
            return columns | estimator._fit_stream(chunk, [], threads)
    source = Distributed(blank, parts, width)
    with core_threads(estimator.n_jobs) as threads:
        return columns | estimator._fit_source(source, threads)


class Distributed:
    """Slices come from all of y and W, so one task gathers those. X is never gathered."""

    def __init__(self, blank: Any, parts: Partitions, width: int) -> None:
        self._parts = parts
        paired = [_paired(parts, k) for k in range(len(parts.X))]
        apart = {name: _gathered(target) for name, target in parts.apart.items()}
        by_label = any(hasattr(target, "loc") for target in parts.apart.values())
        if parts.lengths:
            rows: list[Any] = parts.lengths
        elif parts.paired and not by_label:  # so as not to read X for its length
            rows = [dask.delayed(len)(part) for part in next(iter(parts.paired.values()))]
        else:
            rows = [dask.delayed(_index_or_length)(part) for part in parts.X]
        # Finish this first: if y is computed from X, no part of X may wait for it in memory.
        (self._shares,) = dask.persist(dask.delayed(_plan)(blank, width, rows, paired, apart))
        self.job: Job = _header(self._shares).compute().value

    def summarise(self, trend: Trend | None = None) -> Summary:
        summaries = [
            dask.delayed(_summarise_part)(
                part, _paired(self._parts, k), _share(self._shares, k), _Sealed(trend)
            )
            for k, part in enumerate(self._parts.X)
        ]
        return _merge_tree(summaries, _merge_summaries, _Sealed(self.job))


def _gathered(target: Data) -> Any:
    if is_dask(target):
        return dask.delayed(concatenate)(parts_of(target))
    return _unseal(_Sealed(target))


def _paired(parts: Partitions, k: int) -> dict[str, Any]:
    return {name: own[k] for name, own in parts.paired.items()}


def _merge_tree(parts: list[Any], merge: Callable[..., Any], context: _Sealed) -> Any:
    while len(parts) > 1:
        merged = [
            dask.delayed(_merge_present)(merge, first, second, context)
            for first, second in zip(parts[::2], parts[1::2], strict=False)
        ]
        parts = merged + parts[2 * len(merged) :]
    result = parts[0].compute()
    if result is None:
        raise ValueError("X has no rows with weight.")
    return result


# What follows runs on the workers. A part with no rows gives None.


@dask.delayed  # type: ignore[untyped-decorator]
def _unseal(sealed: _Sealed) -> Any:
    return sealed.value


@dask.delayed  # type: ignore[untyped-decorator]
def _share(shares: _Sealed, k: int) -> _Sealed:
    return _Sealed(shares.value[k])


@dask.delayed  # type: ignore[untyped-decorator]
def _header(shares: _Sealed) -> _Sealed:
    return _Sealed(shares.value[-1])


def _index_or_length(part: Data) -> Any:
    return len(part) if row_index(part) is None else row_index(part)


def _plan(
    blank: _Sealed, width: int, rows: list[Any], paired: list[dict[str, Data]], apart: Attributes
) -> _Sealed:
    """Each part's share of the job and, last, the job with no rows."""
    lengths = [own if isinstance(own, int) else len(own) for own in rows]
    if not any(lengths):
        raise ValueError("X has no rows.")
    index = None if isinstance(rows[0], int) else rows[0].append(rows[1:])
    given = apart | {name: concatenate([part[name] for part in paired]) for name in paired[0]}
    targets = blank.value._read_targets(*map(given.get, TARGETS), sum(lengths), index)
    job = blank.value._checked_job(targets, width)
    starts = np.cumsum([0, *lengths])
    bounds = starts if targets.rows is None else targets.rows.searchsorted(starts)
    shares = []
    for k, length in enumerate(lengths):
        own = slice(bounds[k], bounds[k + 1])
        kept = None if targets.rows is None else targets.rows[own] - starts[k]
        shares.append(_Share(job.take(own), length, kept, _hashes(paired[k], length), not apart))
    return _Sealed([*shares, job.take(slice(0))])


def _hashes(targets: dict[str, Data], n_rows: int) -> Hashes | None:
    if not targets or not n_rows:
        return None
    hashes = np.zeros(n_rows, np.uint64)
    for name, target in targets.items():
        for variable in read_variables(target, name, n_rows):
            hashes = (hashes ^ hashes >> np.uint64(32)) * MIXER + variable.values.view(np.uint64)
    return hashes


def _summarise_part(
    part: Data, targets: dict[str, Data], sealed: _Sealed, trend: _Sealed
) -> Summary | None:
    share: _Share = sealed.value
    if len(part) != share.n_rows:
        raise ValueError(
            f"A chunk of X has {len(part)} rows, but that of y has {share.n_rows}. "
            "Partition them alike."
        )
    if not len(share.job.design.cells):
        return None
    _check_indexes(part, targets)
    table, order = read_table(part), _first_order(share, _hashes(targets, len(part)))
    for rows in order, share.kept:
        table = table if rows is None else table.take(rows)
    with core_threads(1):
        found = summarise(table, share.job._replace(keep_replicates=True), trend.value, 1)
    return found._replace(rows=glimpse(table))


def _first_order(share: _Share, hashes: Hashes | None) -> Indices | None:
    """The rows in the order of the first reading. Those with equal targets may change places."""
    if hashes is None or share.hashes is None or np.array_equal(hashes, share.hashes):
        return None
    order = np.empty(len(hashes), np.intp)
    order[share.hashes.argsort()] = hashes.argsort()
    if not (share.may_reorder and np.array_equal(hashes[order], share.hashes)):
        raise ValueError(
            "A part of the Dask data gave other rows when it was read again, or gave them in "
            "another order than a target that is held apart. Persist it first."
        )
    return order


def _check_indexes(part: Data, targets: dict[str, Data]) -> None:
    check_same_order({name: row_index(data) for name, data in ({"X": part} | targets).items()})


def _stream_part(
    blank: _Sealed, n_parts: int, part: Data, targets: dict[str, Data]
) -> Chunk | None:
    if len(part) == 0:
        return None
    with core_threads(1):
        given = map(targets.get, TARGETS)
        return blank.value._read_chunk(read_table(part), *given, row_index(part), 1, n_parts)


def _merge_present(merge: Callable[..., Any], first: Any, second: Any, context: _Sealed) -> Any:
    return merge(first, second, context.value) if first and second else first or second


def _merge_chunks(first: Chunk, second: Chunk, plan: Plan) -> Chunk:
    return Chunk(
        first.stream.merge(second.stream, plan),
        first.probes + second.probes,
        join_glimpses(first.rows, second.rows),
    )


def _merge_summaries(first: Summary, second: Summary, job: Job) -> Summary:
    groups = job.design.layout.groups
    replicates = None
    if isinstance(first.replicates, Moments) and isinstance(second.replicates, Moments):
        replicates = first.replicates.merge(second.replicates, groups)
    probe = join_probes([part.probe for part in (first, second) if part.probe])
    extremes, rows = widest(first.extremes, second.extremes), join_glimpses(first.rows, second.rows)
    return Summary(
        first.moments.merge(second.moments, groups), replicates, probe, (), extremes, rows
    )

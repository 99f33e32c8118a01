"""Dask as a source: each worker returns the moments of its parts, and they merge in a tree."""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from csdr._data.frames import check_same_order, concatenate, is_dask, row_index
from csdr._data.partitions import Partitions, partition, parts_of
from csdr._data.table import Table, read_table
from csdr._data.targets import Given, read_data, read_targets
from csdr._data.variables import read_variables
from csdr._design.design import Design
from csdr._design.planning import Recipe, plan_pass, slices_are_given
from csdr._moments.scan import scan
from csdr._moments.sources import Measure, Revision, Source, Total
from csdr._moments.stream import Stream, Streamed, read_chunk
from csdr._moments.summary import Summary
from csdr._moments.wild import glimpse
from csdr._support.resources import core_threads
from csdr._support.typing import Indices, Input

MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bits

Hashes = NDArray[np.uint64]


class _Sealed:
    """Dask looks inside the tuples and lists of a graph. It leaves this alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Share(NamedTuple):
    """What the second reading of one part needs from the first."""

    design: Design
    n_rows: int
    kept: Indices | None  # the rows with weight
    hashes: Hashes | None  # of each row's paired targets
    may_reorder: bool  # no target is matched by position


def dask_source(X: Input, given: Given, recipe: Recipe, threads: int) -> Source:
    parts, has_w = partition(X, given.arrays()), given.W is not None
    blank = Given(None, weight_type=given.weight_type)
    # A stream draws other resamples than `fit` does.
    if parts.apart or not slices_are_given(recipe.rules, has_w) or (has_w and recipe.bootstrap):
        return Gathered(parts, blank, X.shape[1], threads)
    read = dask.delayed(_Sealed(partial(_stream_part, blank, recipe, len(parts.X))))
    chunks = [_call(read, part, _paired(parts, k)) for k, part in enumerate(parts.X)]
    return Streamed(_merge_tree(chunks, partial(Stream.merge, rules=recipe.rules)), threads)


class Gathered:
    """Slices come from all of y and W, so one task gathers those. X is never gathered."""

    data = None

    def __init__(self, parts: Partitions, blank: Given, columns: int, threads: int) -> None:
        self._parts, self._blank, self._columns, self.threads = parts, blank, columns, threads

    def plan(self, recipe: Recipe) -> Design:
        """The rows' own design stays with the workers, so this one has none."""
        parts = self._parts
        paired = [_paired(parts, k) for k in range(len(parts.X))]
        apart = {name: _gathered(target) for name, target in parts.apart.items()}
        by_label = any(hasattr(target, "loc") for target in parts.apart.values())
        if parts.lengths:
            rows: list[Any] = parts.lengths
        elif parts.paired and not by_label:  # so as not to read X for its length
            rows = [dask.delayed(len)(part) for part in next(iter(parts.paired.values()))]
        else:
            rows = [dask.delayed(_index_or_length)(part) for part in parts.X]
        plan = _Sealed(partial(_plan, self._blank, recipe, self._columns))
        # Finish this first: if y is computed from X, no part of X may wait for it in memory.
        (self._shares,) = dask.persist(_call(plan, rows, paired, apart))
        return _entry(self._shares, -1).compute().value

    def summarise(self, design: Design, revision: Revision | None = None) -> tuple[Design, Summary]:
        summaries = self._measured(partial(_summarise, revision))
        if revision:
            no_rows = Table([np.empty((0, self._columns))], 0, self._columns)
            design = revision(no_rows, design)[1]
        return design, _merge_tree(summaries, Summary.merge)

    def total(self, design: Design, measure: Measure[Total]) -> Total:
        return _merge_tree(self._measured(measure), add)

    def _measured(self, measure: Callable[[Table, Design], Any]) -> list[Any]:
        read = _Sealed(partial(_measure_part, measure))
        return [
            _call(read, part, _paired(self._parts, k), _entry(self._shares, k))
            for k, part in enumerate(self._parts.X)
        ]


def _gathered(target: Input) -> Any:
    return (
        dask.delayed(concatenate)(parts_of(target)) if is_dask(target) else _unseal(_Sealed(target))
    )


def _paired(parts: Partitions, k: int) -> dict[str, Any]:
    return {name: own[k] for name, own in parts.paired.items()}


def _merge_tree(parts: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    sealed = _Sealed(partial(_merge_present, merge))
    while len(parts) > 1:
        merged = [_call(sealed, *pair) for pair in zip(parts[::2], parts[1::2], strict=False)]
        parts = merged + parts[2 * len(merged) :]
    result = parts[0].compute().value
    if result is None:
        raise ValueError("X has no rows with weight.")
    return result


# What follows runs on the workers. A part with no rows gives None.


@dask.delayed  # type: ignore[untyped-decorator]
def _call(function: _Sealed, *arguments: Any) -> _Sealed:
    return _Sealed(function.value(*arguments))


@dask.delayed  # type: ignore[untyped-decorator]
def _unseal(sealed: _Sealed) -> Any:
    return sealed.value


@dask.delayed  # type: ignore[untyped-decorator]
def _entry(sealed: _Sealed, k: int) -> _Sealed:
    return _Sealed(sealed.value[k])


def _merge_present(merge: Callable[[Any, Any], Any], first: _Sealed, second: _Sealed) -> Any:
    if first.value is None or second.value is None:
        return second.value if first.value is None else first.value
    return merge(first.value, second.value)


def _index_or_length(part: Input) -> Any:
    return len(part) if row_index(part) is None else row_index(part)


def _plan(
    blank: Given,
    recipe: Recipe,
    columns: int,
    rows: list[Any],
    paired: list[dict[str, Input]],
    apart: dict[str, Input],
) -> list[_Share | Design]:
    """Each part's share of the design and, last, the design with no rows."""
    lengths = [own if isinstance(own, int) else len(own) for own in rows]
    if not any(lengths):
        raise ValueError("X has no rows.")
    index = None if isinstance(rows[0], int) else rows[0].append(rows[1:])
    arrays = apart | {name: concatenate([part[name] for part in paired]) for name in paired[0]}
    targets = read_targets(blank._replace(**arrays), sum(lengths), index)
    design = plan_pass(recipe, targets, columns)
    kept = design._replace(draws=design.draws and design.draws._replace(kept=True))
    starts = np.cumsum([0, *lengths])
    bounds = starts if targets.rows is None else targets.rows.searchsorted(starts)
    shares = []
    for k, length in enumerate(lengths):
        own = slice(bounds[k], bounds[k + 1])
        present = None if targets.rows is None else targets.rows[own] - starts[k]
        shares.append(
            _Share(kept.take(own), length, present, _hashes(paired[k], length), not apart)
        )
    return [*shares, design.take(slice(0))]


def _hashes(targets: dict[str, Input], n_rows: int) -> Hashes | None:
    if not targets or not n_rows:
        return None
    hashes = np.zeros(n_rows, np.uint64)
    for name, target in targets.items():
        for variable in read_variables(target, name, n_rows):
            hashes = (hashes ^ hashes >> np.uint64(32)) * MIXER + variable.values.view(np.uint64)
    return hashes


def _summarise(revision: Revision | None, table: Table, design: Design) -> Summary:
    table, design = revision(table, design) if revision else (table, design)
    return scan(table, design, 1)._replace(glimpse=glimpse(table))


def _measure_part(
    measure: Callable[[Table, Design], Any], part: Input, targets: dict[str, Input], sealed: _Sealed
) -> Any:
    share: _Share = sealed.value
    if len(part) != share.n_rows:
        raise ValueError(
            f"A chunk of X has {len(part)} rows, but that of y has {share.n_rows}. "
            "Partition them alike."
        )
    if not len(share.design.cells):
        return None
    check_same_order({name: row_index(data) for name, data in ({"X": part} | targets).items()})
    table, order = read_table(part), _first_order(share, _hashes(targets, len(part)))
    for rows in order, share.kept:
        table = table if rows is None else table.take(rows)
    with core_threads(1):
        return measure(table, share.design)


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


def _stream_part(
    blank: Given, recipe: Recipe, n_parts: int, part: Input, targets: dict[str, Input]
) -> Stream | None:
    data = read_data(part, blank._replace(**targets)) if len(part) else None
    with core_threads(1):
        return read_chunk(data, recipe, 1, n_parts) if data and data.table.n_rows else None

"""The one pass over X."""

from functools import reduce
from typing import Any

import numpy as np

from csdr._data.table import Table
from csdr._design.design import Design
from csdr._design.draws import N_BLOCKS
from csdr._design.planning import check_moment_size
from csdr._moments.moments import Moments
from csdr._moments.summary import Probe, Reweighted, Summary, widest
from csdr._native import _core, _labels
from csdr._native._labels import count
from csdr._support.resources import check_memory, in_order
from csdr._support.typing import Blocks, Floats, Indices

# Features are made for about this many values at a time, so that they stay in cache.
FEATURE_CHUNK = 1 << 18


def scan(table: Table, design: Design, threads: int) -> Summary:
    check_moment_size(design.groups, design.width)
    moments, extremes, distances = _accumulate(table, design, threads)
    probe = _take_probe(table, design, distances) if design.probe_size else None
    draws = design.draws
    replicates: Moments | Reweighted | None = None
    if draws and draws.blocks is not None:
        mixture = np.vstack([np.ones(N_BLOCKS), draws.weights])
        mixed = moments.with_arrays(*(_core.mix(mixture, own, threads) for own in moments.arrays))
        moments = mixed.with_arrays(*(array[0].copy() for array in mixed.arrays))
        replicates = mixed.resamples(slice(1, None))
    elif draws and draws.kept:
        check_memory(3 * len(draws.weights) * design.moment_size(), "Ask for fewer resamples")
        resamples = _core_rows(table, design).reweighted(draws.weights)
        replicates = moments.with_arrays(*resamples.moments(threads))
    elif draws:
        replicates = Reweighted(_core_rows(table, design), draws.weights)
    squares = None
    if design.size.uneven and design.weights is not None and not design.tilts:
        squared = design._replace(weights=design.weights**2, draws=None, probe_size=0)
        squares = _accumulate(table, squared, threads)[0]
    return Summary(moments, extremes, replicates, probe, table, squares=squares)


def _core_rows(table: Table, design: Design, blocks: Blocks | None = None) -> _core.Rows:
    """With `blocks`, each block of rows gets cells and groups of its own."""
    features = [design.features.to_array()] if design.features else []
    cells, groups, tilts = design.cells, design.groups, design.tilts and design.tilts.values
    n_blocks = 1 if blocks is None else N_BLOCKS
    if blocks is not None:
        cells = blocks * np.int32(len(groups))
        cells += design.cells
        groups = np.add.outer(count(groups) * np.arange(n_blocks, dtype=np.int32), groups).ravel()
    return _core.Rows(
        table.blocks, table.rows, features, cells, groups, design.weights, tilts, n_blocks
    )


def _accumulate(table: Table, design: Design, threads: int) -> tuple[Moments, Floats, Floats]:
    """The moments, by block if blocks are drawn; the extremes; and distances for the probe."""
    step, sampled = table.n_rows, 0 < design.probe_size < table.n_rows
    by_blocks = design.draws is not None and design.draws.blocks is not None
    if design.features:
        step = max(FEATURE_CHUNK // design.features.width * (8 if by_blocks else 1), 1024)
    starts = range(0, table.n_rows, step)
    # With many chunks, each thread makes the features of its own.
    outer, inner = (threads, 1) if len(starts) >= 2 * threads and not by_blocks else (1, threads)

    def of_chunk(start: int) -> tuple[Any, ...]:
        rows = slice(start, start + step)
        part, own = (table, design) if len(starts) == 1 else (table.take(rows), design.take(rows))
        return _core_rows(part, own, own.draws and own.draws.blocks).moments(inner, sampled)

    moments, bounds, distances = None, [], []
    for finite, far, extremes, origin, *arrays in in_order(of_chunk, starts, outer):
        if not finite:
            table.explain_non_finite()
        if by_blocks:
            arrays = [array.reshape(N_BLOCKS, -1, *array.shape[1:]) for array in arrays]
        more = Moments(origin, arrays[0], arrays[1], arrays[2], design.groups)
        moments = more if moments is None else moments.merge(more)
        bounds.append(extremes)
        distances.append(far)
    assert moments is not None
    return (
        moments,
        reduce(widest, bounds),
        far if len(distances) == 1 else np.concatenate(distances),
    )


def _take_probe(table: Table, design: Design, distances: Floats) -> Probe:
    """Outliers make up most of a fourth moment, so the farther a row lies the likelier it is."""
    rows, chance = np.arange(min(design.probe_size, table.n_rows)), np.ones(1)
    if design.probe_size < table.n_rows:
        np.fmin(distances, table.n_rows, out=distances)  # the bound on a true standardised distance
        importance = np.square(distances, out=distances)
        if design.tilts:
            importance *= 1 + design.tilts.values**2 / design.tilts.variance
        rows, chance = sample_far_rows(importance, design.weights, design.probe_size)
    ones = np.ones(len(rows))
    weights = ones if design.weights is None else design.weights[rows]
    values = table.take(rows).to_array()
    return Probe(
        np.hstack([values, design.features.take(rows).to_array()]) if design.features else values,
        design.cells[rows],
        design.tilts.values[rows] if design.tilts else ones,
        weights / chance,
        np.maximum(weights, 1) if design.size.repeats else ones,
        ones if design.size.repeats else weights,
    )


def sample_far_rows(
    importance: Floats, weights: Floats | None, size: int
) -> tuple[Indices, Floats]:
    """Take about `size` rows systematically, and give the chance that each had.

    Two thirds of the sample go by weight times importance, and one third by weight alone.
    """
    sizes = importance if weights is None else np.multiply(importance, weights, out=importance)
    weight, step = len(sizes) if weights is None else weights.sum(), np.inf
    total, largest = sizes.sum(), sizes.max()
    for _ in range(32):  # a row that is certain to be taken uses up only one place
        floor = total / weight / 2 + 1e-100
        before, step = step, (total + floor * weight) / size
        if largest <= step or step > 0.9 * before:
            break
        total = np.minimum(sizes, step).sum()
    sizes += floor if weights is None else floor * weights
    rows = _labels.take_systematically(sizes, step)
    return rows, np.minimum(sizes[rows] / step, 1)

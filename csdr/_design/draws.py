"""Bootstrap draws: of rows, or for large n of random blocks of rows."""

import math
from typing import NamedTuple

import numpy as np

from csdr._data.targets import SampleSize
from csdr._design.design import Design, Draws
from csdr._native import _labels
from csdr._support.random import RandomState, make_generator
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices

# Of rows, which a bootstrap of large n draws in their place. On 30,000 rows, 512 gave the surface
# of the row bootstrap within its noise.
N_BLOCKS = 512
MOST_ROWS = 10_000  # above this, blocks are drawn
# Blocks give way to rows if their moments would be larger than this and than the rows' counts.
MOST_BLOCK_NUMBERS = 1 << 27
DRAWS_AT_ONCE = 1 << 16
NEVER_LOST = 15  # rows; a resample misses them all with chance exp(-15), or 3e-7


class Bootstrap(NamedTuple):
    size: int
    random_state: RandomState
    drawn: Draws | None = None  # if many fits of the same rows share them


def draw(design: Design, bootstrap: Bootstrap, *, salt: int | None = None) -> Draws:
    """A chunk of a stream passes a `salt` of its own.

    A stream does not know its length, so there each unit is drawn a Poisson number of times.
    """
    if bootstrap.drawn:
        return bootstrap.drawn
    count, rng, streaming = bootstrap.size, make_generator(bootstrap.random_state), salt is not None
    if salt is not None:
        rng = np.random.default_rng([int(rng.integers(2**63)), salt])
    n = len(design.cells)
    block_numbers = (N_BLOCKS + count) * design.moment_size()
    by_rows = n <= MOST_ROWS or block_numbers > max(MOST_BLOCK_NUMBERS, count * n)
    check_memory(count * n if by_rows else block_numbers, f"Ask for fewer than {count:,} resamples")
    if design.clusters is not None:
        return _draw_clusters(design.clusters, design.weights, count, by_rows, rng)
    if by_rows:
        return Draws(_draw_rows(design.weights, design.size, count, n, rng, streaming))

    # Rows go to blocks at random, since the data may be sorted.
    blocks = rng.integers(N_BLOCKS, size=n, dtype=np.int16)
    counts = _draw_counts(count, N_BLOCKS, rng, streaming)
    if design.size.repeats:
        # The copies that a weight stands for share one block, which would overstate the spread.
        counts = 1 + (counts - 1) * np.sqrt(design.size.total / design.size.squares)
    return Draws(counts, blocks)


def _draw_clusters(
    clusters: Indices, weights: Floats | None, count: int, by_rows: bool, rng: np.random.Generator
) -> Draws:
    size = int(clusters.max()) + 1
    if by_rows:
        counts = np.ascontiguousarray(_draw_counts(count, size, rng, False)[:, clusters])
        return Draws(counts if weights is None else counts * weights)
    counts = np.zeros((count, N_BLOCKS))
    counts[:, :size] = _draw_counts(count, min(size, N_BLOCKS), rng, False)
    return Draws(counts, (rng.permutation(size) % N_BLOCKS).astype(np.int16)[clusters])


def keep_classes(totals: Floats, drawn: Floats) -> slice | Indices:
    """The resamples to count, from the weight of each slice of y in the sample and in each.

    One that has lost a rare class says nothing of the direction that sets it apart. If nearly all
    have lost one, those that are left would be too few.
    """
    present = drawn > 1e-12 * totals
    usable = present.sum(axis=1) > 1
    whole = usable & present[:, totals < totals.mean() / 2].all(axis=1)
    kept = whole if whole.mean() >= 1 / 4 else usable
    return np.flatnonzero(kept) if 1 < kept.sum() < len(kept) else slice(None)


def _draw_rows(
    weights: Floats | None,
    size: SampleSize,
    count: int,
    n: int,
    rng: np.random.Generator,
    streaming: bool,
) -> Floats:
    if weights is None or size.total == size.squares == n:
        return _draw_counts(count, n, rng, streaming)
    if not size.repeats or size.total > 2**53:
        return _draw_counts(count, n, rng, streaming) * weights
    if streaming:
        return rng.poisson(weights, (count, n)).astype(np.float64)
    return rng.multinomial(int(size.total), weights / size.total, count).astype(np.float64)


def _draw_counts(count: int, units: int, rng: np.random.Generator, streaming: bool) -> Floats:
    if streaming:
        return _draw_poisson(count * units, rng).reshape(count, units)
    counts = np.empty((count, units))
    step = max(DRAWS_AT_ONCE // units, 1)
    for start in range(0, count, step):
        slab = counts[start : start + step]
        _labels.count_draws(rng.integers(units, size=slab.shape), slab)
    return counts


def _draw_poisson(size: int, rng: np.random.Generator) -> Floats:
    """Twice as fast as `rng.poisson(1)`. It draws 20 standard deviations more than it needs."""
    return _labels.count_arrivals(rng.random(2 * size + 20 * math.isqrt(size) + 100), size)

"""Small chunks of a stream, held back to be read together.

Merging a chunk costs as much as its moments have numbers, however few its rows are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csdr._data.table import Table
from csdr._data.targets import Data, SampleSize
from csdr._design.design import Design, Draws, Layout, Rules
from csdr._design.edges import apply_edges
from csdr._design.planning import Recipe, probe_size
from csdr._design.slicing import distinct_rows
from csdr._moments.moments import Moments
from csdr._moments.scan import scan
from csdr._moments.stream import Stream, draws_of_chunk
from csdr._moments.wild import glimpse
from csdr._support.typing import Floats, Labels

MOST_NUMBERS = 1 << 21  # that are held, in rows and in their draws
MOST_ROWS = 2048  # of a chunk that is worth holding
SAFE_RANGE = 1e100  # sums of the squares of such values cannot overflow


class Held(NamedTuple):
    rows: Floats
    cells: Labels  # of the stream's
    weights: Floats
    size: SampleSize  # with that of the chunks held before it
    draws: Floats  # with no rows, unless there is a bootstrap


def hold(stream: Stream, backlog: Sequence[Held], data: Data, recipe: Recipe) -> Held | None:
    """None unless reading the chunk later is sure to work: it must bring no new cell or fault."""
    table, targets = data.table, apply_edges(data.targets, recipe.rules)
    known, replicates = len(stream.summary.moments.weights), stream.summary.replicates
    count = len(replicates.weights) if isinstance(replicates, Moments) else 0
    rows = table.n_rows + sum(len(own.rows) for own in backlog)
    if table.n_rows > MOST_ROWS or rows * (table.n_columns + count) > MOST_NUMBERS:
        return None
    if targets.binned or len(stream.summary.moments.origin) > stream.columns:
        return None
    both = stream.keys.followed_by(targets)
    (cells, distinct), X = distinct_rows(both.y + both.w), table.to_array()
    is_familiar = len(distinct) == known and np.array_equal(cells[:known], range(known))
    if not (is_familiar and X.min() > -SAFE_RANGE and X.max() < SAFE_RANGE):
        return None
    design = _design(stream, cells[known:], targets.weights, targets.size)
    draws = draws_of_chunk(table, design, recipe) if targets.w else None
    if (len(draws.weights) if draws else 0) != count:
        return None
    weights = np.ones(len(X)) if targets.weights is None else targets.weights.copy()
    size = backlog[-1].size.merge(targets.size) if backlog else targets.size
    return Held(X, design.cells, weights, size, draws.weights if draws else np.empty((0, len(X))))


def with_backlog(
    stream: Stream, backlog: Sequence[Held], rules: Rules, names: list[str] | None, threads: int
) -> Stream:
    X, cells, weights = (np.concatenate([own[k] for own in backlog]) for k in range(3))
    size, draws = backlog[-1].size, np.hstack([own.draws for own in backlog])
    design = _design(stream, cells, None if (weights == 1).all() else weights, size)._replace(
        draws=Draws(draws, kept=True) if len(draws) else None, probe_size=probe_size(rules)
    )
    table = Table([X], len(X), stream.columns, names)
    summary = scan(table, design, threads)._replace(glimpse=glimpse(table))
    return stream.merge(
        stream._replace(keys=stream.keys._replace(size=size), summary=summary), rules
    )


def _design(stream: Stream, cells: Labels, weights: Floats | None, size: SampleSize) -> Design:
    groups = stream.summary.moments.groups
    unsliced = np.zeros(len(groups), np.int32)
    return Design(
        Layout(stream.columns, unsliced, unsliced, unsliced), groups, size, cells, weights
    )

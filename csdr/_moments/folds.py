"""Leave-one-out folds, with the slices cut again in each.

Leaving a row out moves each edge a little away from it, and most rows move the edges alike. So
the folds fall into a few sets that share one slicing. Each set takes one pass over X, and the
core subtracts each left-out row from that set's moments.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from csdr._data.targets import Data, Targets
from csdr._data.variables import Variable
from csdr._design.codes import with_codes_as_levels
from csdr._design.design import Layout, Rules
from csdr._design.edges import apply_edges
from csdr._design.slicing import choose_w_slices, column_edges, distinct_rows, envelope_design
from csdr._moments.moments import Moments
from csdr._moments.scan import scan
from csdr._native import _labels, _quantiles
from csdr._support.typing import Floats, Labels

REACH = 3  # distinct values from an edge, beyond which only a row's side of it matters
BATCH_NUMBERS = 1 << 22


class Folds(NamedTuple):
    """Folds that share one slicing. Each lacks `removed` of its row's weight."""

    moments: Moments  # of all the rows
    layout: Layout
    rows: Floats
    cells: Labels
    removed: Floats
    credit: Floats  # for predicting the row correctly


def check_classes(targets: Targets, n_slices: int | None) -> None:
    for variable in targets.y:
        sliced = variable.levels is None and n_slices is not None
        if sliced and _quantiles.few_distinct(variable.values, n_slices or 0) is None:
            raise ValueError(
                f'selection="loo" classifies, but {variable.name} has more than n_slices='
                f'{n_slices} distinct values. Use selection="bootstrap", or pass y as labels.'
            )


def fold_batches(data: Data, rules: Rules, threads: int) -> Iterator[list[Folds]]:
    """Yield the sets of folds, a bounded number at a time."""
    table = data.table
    targets = with_codes_as_levels(apply_edges(data.targets, rules), rules, table.n_columns)
    weights = np.ones(table.n_rows) if targets.weights is None else targets.weights
    # A frequency weight stands for repeats of a row, of which one is left out.
    removed = np.minimum(weights, 1) if targets.size.repeats else weights
    w_slices = choose_w_slices(targets, rules)
    sets = _fold_sets(targets, rules, w_slices, weights, removed)
    held = np.argsort(sets, kind="stable")
    batch: list[Folds] = []
    for rows in np.split(held, np.flatnonzero(np.diff(sets[held])) + 1):
        fold = targets._replace(weights=_without(weights, removed, rows[0]))
        design = envelope_design(fold, rules._replace(n_slices=None), table.n_columns, w_slices)
        moments = scan(table, design._replace(weights=targets.weights), threads).moments
        X = table.take(rows).to_array()
        batch.append(
            Folds(moments, design.layout, X, design.cells[rows], removed[rows], weights[rows])
        )
        if len(batch) * design.moment_size() + X.size > BATCH_NUMBERS:
            yield batch
            batch = []
    if batch:
        yield batch


def _without(weights: Floats, removed: Floats, row: Any) -> Floats:
    rest = weights.copy()
    rest[row] -= removed[row]
    return rest


def _fold_sets(
    targets: Targets,
    rules: Rules,
    w_slices: dict[int, int | None],
    weights: Floats,
    removed: Floats,
) -> Labels:
    """Label the rows so that leaving out any of one label gives the same slices."""
    sets = np.zeros(len(weights), np.int32)
    nested = rules.n_nested_slices
    classes = distinct_rows(targets.y)[0]
    # If classes are merged inside the slices of W, the row's own cell matters too.
    by_cell = nested is not None and any(
        y.levels is None and (len(targets.y) > 1 or classes.max() >= nested) for y in targets.y
    )
    if by_cell and not targets.size.repeats:  # each amount of weight may merge them differently
        sets = distinct_rows([Variable("", removed)])[0]
    for j, n_slices in w_slices.items():
        variable = targets.w[j]
        if variable.levels is not None or n_slices is None:
            moves = distinct_rows([variable])[0] if by_cell else np.zeros_like(sets)
        else:
            moves = _edge_moves(variable.values, weights, removed, n_slices, by_cell)
        sets = _labels.combine(sets, moves)[0]
    return _labels.combine(sets, classes)[0] if by_cell else sets


def _edge_moves(
    values: Floats, weights: Floats, removed: Floats, n_slices: int, by_slice: bool
) -> Labels:
    """Label the rows by the edges that this column has without them."""
    seen = ~np.isnan(values)
    distinct = np.unique(values[seen])
    gaps = np.searchsorted(distinct, column_edges(values, weights, n_slices), side="right")
    near = np.unique(gaps[:, np.newaxis] + np.arange(-REACH - 1, REACH))
    if len(distinct) <= n_slices + 1:
        near = np.arange(len(distinct))
    places = _quantiles.label(values, distinct[near[(near >= 0) & (near < len(distinct))]])
    outcomes: dict[Any, int] = {}

    @cache
    def outcome(row: int) -> int:
        edges = column_edges(values, _without(weights, removed, row), n_slices)
        own_slice = (edges.searchsorted(values[row]), seen[row]) if by_slice else None
        key = distinct.searchsorted(edges, side="right").tobytes(), own_slice
        return outcomes.setdefault(key, len(outcomes))

    # Among the rows of one place, each edge moves one way as more weight is removed.
    order, moves = np.lexsort(np.array([removed, places])), np.zeros(len(values), np.int32)
    runs = np.split(order, np.flatnonzero(np.diff(places[order])) + 1)
    while runs:
        rows = runs.pop()
        if removed[rows[0]] == removed[rows[-1]] or outcome(rows[0]) == outcome(rows[-1]):
            moves[rows] = outcome(rows[0])
        else:
            runs += np.array_split(rows, 2)
    return moves

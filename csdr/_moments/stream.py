"""A stream: moments for each combination of y and W that has been seen.

Slices are made from these combinations by the rules that `fit` applies to rows, so a stream gives
what one fit would, whatever the order of its chunks.
"""

import zlib
from typing import NamedTuple

import numpy as np

from csdr._data.table import Table
from csdr._data.targets import Data, Targets
from csdr._design.adjusters import Adjusters, binned_parts
from csdr._design.design import Design, Draws, Layout, Rules, Scatter
from csdr._design.draws import draw
from csdr._design.edges import apply_edges, plain_edges
from csdr._design.keys import check_keys
from csdr._design.planning import PROBE_ROWS, Recipe, check_moment_size, checked_design, probe_size
from csdr._design.slicing import distinct_rows
from csdr._moments.moments import Moments
from csdr._moments.scan import scan
from csdr._moments.sources import Measure, Revision, Total
from csdr._moments.summary import Summary, Tails
from csdr._moments.wild import glimpse
from csdr._support.typing import Indices, Input, Labels


class Stream(NamedTuple):
    keys: Targets  # a row for each cell, with the cell's weight
    summary: Summary
    columns: int  # of X; features of a binned W may follow
    scatter: Scatter
    edges: list[Input]  # of y and of W. The keys are numbers of their intervals
    tails: Tails | None = None  # of all the rows, while the summary still has a probe

    @classmethod
    def of(cls, keys: Targets, summary: Summary, rules: Rules, columns: int) -> "Stream":
        scatter = rules.scatter(len(summary.moments.weights), columns)
        keys = keys._replace(weights=summary.moments.weights)
        return cls(keys, summary, columns, scatter, _edges(rules))

    def check_rules(self, rules: Rules) -> None:
        if self.edges != _edges(rules) or self.scatter < rules.needed_scatter:
            raise ValueError("The edges or the kernel have changed since the earlier chunks.")

    def merge(self, other: "Stream", rules: Rules) -> "Stream":
        if self.edges != other.edges:
            raise ValueError("The estimators cannot be merged: they slice y or W differently.")
        both, width = self.keys.followed_by(other.keys), len(self.summary.moments.origin)
        if width != len(other.summary.moments.origin):
            raise ValueError("adjust has changed since the earlier rows.")
        cells, rows, y = _key_cells(both, rules)
        scatter = min(self.scatter, other.scatter, rules.scatter(len(rows), self.columns))
        groups, replicates = scatter.groups(y), self.summary.replicates
        check_moment_size(groups, width, 3 + 3 * (len(replicates.weights) if replicates else 0))
        mine, theirs = np.split(cells, [len(self.summary.moments.weights)])
        first, second = (
            own.summary.with_squares(own.keys.size) if both.size.uneven else own.summary
            for own in (self, other)
        )
        summary = first.regroup(mine, groups).merge(second.regroup(theirs, groups))
        keys = both.take(rows)._replace(weights=summary.moments.weights)
        return self._replace(keys=keys, summary=summary, scatter=scatter, tails=None)

    def can_wait(self) -> bool:
        """Whether it needs no fit now: to drop the rows that it holds, or to refuse an overflow."""
        probe, scatters = self.summary.probe, self.summary.moments.scatters
        few_rows = probe is None or len(probe.rows) < 4 * PROBE_ROWS
        return few_rows and bool(scatters.diagonal(axis1=1, axis2=2).max() < 1e300)

    def measured(self, tails: Tails | None, *, keep_few_rows: bool = False) -> "Stream":
        """Without rows, and with the fourth moments that they gave.

        A few may stay until more have come: moments that are measured chunk by chunk are rough.
        """
        summary, probe = self.summary, self.summary.probe
        kept = summary.replicates if isinstance(summary.replicates, Moments) else None
        summary = summary._replace(replicates=kept, glimpse=None)
        if keep_few_rows and probe and len(probe.rows) < PROBE_ROWS:
            return self._replace(summary=summary, tails=tails)
        summary = summary._replace(probe=None, earlier=[tails] if tails else summary.earlier)
        return self._replace(summary=summary, tails=None)


class Streamed(NamedTuple):
    """A stream as a source of moments."""

    stream: Stream
    threads: int
    data: None = None

    def plan(self, recipe: Recipe) -> Design:
        design = checked_design(recipe, self.stream.keys, self.stream.columns)
        if self.stream.scatter is Scatter.TOTAL:
            return design._replace(groups=np.zeros_like(design.groups))
        return design

    def summarise(self, design: Design, revision: Revision | None = None) -> tuple[Design, Summary]:
        summary = self.stream.summary
        if design.features:
            summary = summary.with_features(design.features.to_array())
        return design, summary.regroup(design.cells, design.groups)

    def total(self, design: Design, measure: Measure[Total]) -> Total:
        raise TypeError("A stream does not keep its rows.")


def read_chunk(data: Data, recipe: Recipe, threads: int, n_chunks: int = 1) -> Stream:
    """The stream of these rows alone. Chunks that are read together share one probe's size."""
    rules, table, columns = recipe.rules, data.table, data.table.n_columns
    targets = apply_edges(data.targets, rules)
    cells, rows, y = _key_cells(targets, rules)
    features, unsliced = Adjusters(binned_parts(targets.binned)), np.zeros(len(rows), np.int32)
    design = Design(
        Layout(columns, unsliced, unsliced, unsliced),
        rules.scatter(len(rows), columns).groups(y),
        targets.size,
        cells,
        targets.weights,
        features if features.width else None,
        probe_size=-(-probe_size(rules) // n_chunks),
    )
    design = design._replace(draws=draws_of_chunk(table, design, recipe) if targets.w else None)
    summary = scan(table, design, threads)._replace(glimpse=glimpse(table))
    return Stream.of(targets._replace(binned=()).take(rows), summary, rules, columns)


def draws_of_chunk(table: Table, design: Design, recipe: Recipe) -> Draws | None:
    """They depend on the chunk itself, not on its place in the stream."""
    if not recipe.bootstrap:
        return None
    salt = zlib.crc32(table.take(slice(64)).to_array().tobytes())
    return draw(design, recipe.bootstrap, salt=salt)._replace(kept=True)


def _key_cells(targets: Targets, rules: Rules) -> tuple[Labels, Indices, Labels]:
    """Each row's cell, a row of each cell, and each cell's value of y."""
    check_keys(targets, rules)
    cells, rows = distinct_rows(targets.y + targets.w)
    return cells, rows, distinct_rows([variable.take(rows) for variable in targets.y])[0]


def _edges(rules: Rules) -> list[Input]:
    return [plain_edges(rules.edges), plain_edges(rules.w_edges)]

"""The rows as the forward regression reads them: a sample for the search, or chunks of them all."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from csdr._data.table import Table
from csdr._design.basis import Basis, Levels
from csdr._design.design import Design
from csdr._moments.sample import Sample
from csdr._support.resources import in_order
from csdr._support.typing import Floats, Indices

# The search sees this many rows, or so many for each column. They bound its time.
SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN = 8192, 20
CHUNK_ROWS = 8192
OFFSET = 0.4321  # of evenly spaced picks; rounding would decide at 1/2, which equal shares reach


class Rows(NamedTuple):
    Z: Floats  # X, whitened
    y: Floats  # a row for each column
    weights: Floats  # such that a weight of 1 is an independent row
    noise: Floats | None = None  # the part of W that X does not explain
    clusters: Indices | None = None

    def scores(self, basis: Floats) -> Floats:
        """With none, a column of zeros serves the constant."""
        if self.noise is not None:
            return np.column_stack([self.Z @ basis.T, self.noise])
        return self.Z @ basis.T if len(basis) else np.zeros((len(self.Z), 1))


class Reader(NamedTuple):
    mean: Floats
    root: Floats
    unit: float  # of weight
    w_slopes: Floats | None = None  # of W's index on Z

    def __call__(self, table: Table, design: Design) -> Rows:
        basis, Z = basis_of(design), table.project(self.mean, self.root, 1)
        y = np.array([column.values for column in basis.targets.y])
        weights = np.ones(len(Z)) if design.weights is None else design.weights
        noise = None if self.w_slopes is None else basis.index_of_w() - Z @ self.w_slopes
        return Rows(Z, y, weights * self.unit, noise, design.clusters)


def basis_of(design: Design) -> Basis:
    assert isinstance(design.features, Basis)
    return design.features


def over_chunks(sample: Sample, reader: Reader, measure: Callable[[Rows], Floats]) -> Floats:
    """The sum of a measure over all the rows."""
    threads = sample.threads if sample.data else 1  # Dask has its own
    return sample.total(partial(_over_chunks, reader, measure, threads))


def _over_chunks(
    reader: Reader, measure: Callable[[Rows], Floats], threads: int, table: Table, design: Design
) -> Floats:
    def of_chunk(start: int) -> Floats:
        rows = slice(start, start + CHUNK_ROWS)
        return measure(reader(table.take(rows), design.take(rows)))

    return reduce(add, in_order(of_chunk, range(0, table.n_rows, CHUNK_ROWS), threads))


class Subsample(NamedTuple):
    reader: Reader
    rows: Rows
    boosts: Floats | None  # how each row's class was favoured; None if these are all the rows


def take_subsample(sample: Sample, w_slopes: Floats | None, score: Floats) -> Subsample:
    """Evenly along a score of Z and sorted by y, so that the rows' own order changes nothing.

    Rare classes are favoured, which leaves the subspace as it is.
    """
    size, rule = sample.design.size, basis_of(sample.design).y_rules[0]
    unit = sample.independent_rows() / size.total
    reader = Reader(sample.whitened.mean, sample.whitened.root, unit, w_slopes)
    wanted, rates = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * len(score)), None
    if size.n_rows > wanted:
        rates = np.array([wanted / size.total])
        if isinstance(rule, Levels):
            shares = rule.shares[rule.levels.argsort()].clip(1e-12)
            rates = np.minimum(rates / (len(shares) * shares), size.n_rows / size.total)
    parts = sample.total(partial(_pick, reader, score @ reader.root, rates))
    if not parts:
        raise ValueError("The Dask partitions hold too few rows each. Repartition X.")
    joined = (np.concatenate(own, axis=-(k == 1)) for k, own in enumerate(zip(*parts, strict=True)))
    Z, y, weights, noise, boosts = joined
    order = np.lexsort([noise, Z @ score, *y[::-1]])
    if rates is not None:
        weights = weights * weights.sum() / (weights @ weights)  # Kish's number of rows
        weights *= min(1 / sample.design_effect, sample.independent_rows() / weights.sum())
    own = None if reader.w_slopes is None else noise[order]
    rows = Rows(Z[order], y[:, order], weights[order], own)
    return Subsample(reader, rows, None if rates is None else boosts[order])


def _pick(
    reader: Reader, direction: Floats, rates: Floats | None, table: Table, design: Design
) -> list[tuple[Floats, ...]]:
    counts, boosts = None, np.ones(table.n_rows)
    if rates is not None:
        column = basis_of(design).targets.y[0]
        keys = table.project(reader.mean, direction[np.newaxis], 1)[:, 0]
        order = np.lexsort([keys, column.values])
        boosts = rates[column.codes()[order]] if len(rates) > 1 else boosts * rates
        expected = boosts if design.weights is None else boosts * design.weights[order]
        counts = np.diff(np.floor(expected.cumsum() + OFFSET), prepend=0)
        chosen = np.flatnonzero(counts)
        if not len(chosen):
            return []
        table, design = table.take(order[chosen]), design.take(order[chosen])
        counts, boosts = counts[chosen], boosts[chosen]
    rows = reader(table, design)
    noise = np.zeros(table.n_rows) if rows.noise is None else rows.noise
    return [(rows.Z, rows.y, rows.weights if counts is None else counts, noise, boosts)]

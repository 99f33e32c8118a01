"""Moments: all that the kernels need of X. They are small, and they merge."""

from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from csdr._data.table import Table
from csdr._data.targets import SampleSize, Targets
from csdr._design.slicing import Layout
from csdr._native import _core
from csdr._native._labels import count
from csdr._support.resources import check_memory
from csdr._support.typing import Blocks, Floats, Indices, Labels

# Features are made for about this many values at a time, so that they stay in cache.
FEATURE_CHUNK = 1 << 19
MOST_COLUMNS = 32_750  # dsyevd's workspace, 2 p^2 + 70 p + 1, must be counted by an int
N_BLOCKS = 512  # of rows, which a bootstrap of large n draws in their place


class Moments(NamedTuple):
    """Weighted sums of x - origin. All but the origin may have a leading axis of resamples."""

    origin: Floats
    weights: Floats  # (cells,)
    sums: Floats  # (cells, columns)
    scatters: Floats  # (groups, columns, columns)

    def about(self, origin: Floats, groups: Labels) -> "Moments":
        """The same moments about another origin."""
        shift = self.origin - origin
        moved = self.weights[..., np.newaxis] * shift
        midway = add_up(self.sums + moved / 2, groups, self.scatters.shape[-3], axis=-2)
        cross = midway[..., np.newaxis] * shift
        scatters = self.scatters + cross + cross.swapaxes(-1, -2)
        return Moments(origin, self.weights, self.sums + moved, scatters)

    def merge(self, other: "Moments", groups: Labels) -> "Moments":
        """Add moments that have the same cells."""
        if other.weights.sum() > self.weights.sum():
            return other.merge(self, groups)  # the heavier one's origin is nearer the mean
        with np.errstate(over="ignore", invalid="ignore"):  # whitening reports the column
            moved = other.about(self.origin, groups)
            return Moments(self.origin, *(a + b for a, b in zip(self[1:], moved[1:], strict=True)))

    def with_features(self, features: Floats, groups: Labels) -> "Moments":
        """Add columns that are constant in each cell, and so need no pass over X."""
        weighted = self.weights[:, np.newaxis] * features
        sums = np.hstack([self.sums, weighted])
        width = len(self.origin)
        scatters = np.zeros((len(self.scatters), sums.shape[1], sums.shape[1]))
        scatters[:, :width, :width] = self.scatters
        for group, scatter in enumerate(scatters):
            scatter[width:] = features[groups == group].T @ sums[groups == group]
            scatter[:width, width:] = scatter[width:, :width].T
        origin = np.append(self.origin, np.zeros(features.shape[1]))
        return Moments(origin, self.weights, sums, scatters)

    def columns(self, kept: Indices) -> "Moments":
        scatters = self.scatters[..., kept[:, np.newaxis], kept]
        return Moments(self.origin[kept], self.weights, self.sums[..., kept], scatters)

    def regroup(self, cells: Labels, n_cells: int, groups: Labels, n_groups: int) -> "Moments":
        """Move each cell and each group to the place that its label gives."""
        return Moments(
            self.origin,
            add_up(self.weights, cells, n_cells, axis=-1),
            add_up(self.sums, cells, n_cells, axis=-2),
            add_up(self.scatters, groups, n_groups, axis=-3),
        )


def widest(first: Floats, second: Floats) -> Floats:
    """The extremes of two sets of rows together."""
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def add_up(values: Floats, labels: Labels, size: int, axis: int = 0) -> Floats:
    by_label = np.moveaxis(values, axis, 0)
    totals = np.zeros((size, *by_label.shape[1:]))
    np.add.at(totals, labels, by_label)
    return np.ascontiguousarray(np.moveaxis(totals, 0, axis))


class Features(Protocol):
    """Further columns, made from y and W, whose moments are taken together with those of X."""

    @property
    def width(self) -> int: ...
    def take(self, rows: slice | Indices) -> "Features": ...
    def to_array(self) -> Floats: ...


class Design(NamedTuple):
    """What the pass over X needs to know of each row."""

    layout: Layout
    size: SampleSize
    cells: Labels
    weights: Floats | None = None
    tilts: Floats | None = None
    features: Features | None = None
    tilt_variance: float = 1.0
    # Each cell's slice of y and of each column of W, if W was sliced.
    cell_slices: Targets | None = None
    families: Labels | None = None  # a partial kernel compares the joint slices of each
    ordered: bool = False  # y's slices lie along a line

    @property
    def width(self) -> int:
        return self.layout.columns + (self.features.width if self.features else 0)

    def moment_size(self) -> int:
        return moment_size(self.layout.groups, self.width)

    def take(self, rows: slice | Indices) -> "Design":
        return self._replace(
            cells=self.cells[rows],
            weights=None if self.weights is None else self.weights[rows],
            tilts=None if self.tilts is None else self.tilts[rows],
            features=self.features.take(rows) if self.features else None,
        )

    def with_tilts(self, tilts: Floats, variance: float) -> "Design":
        groups = self.layout.groups
        groups = np.append(groups, count(groups) + np.arange(2, dtype=np.int32))
        return self._replace(
            layout=self.layout._replace(groups=groups), tilts=tilts, tilt_variance=variance
        )


def moment_size(groups: Labels, width: int) -> int:
    return len(groups) * (1 + width) + count(groups) * width**2


def check_moment_size(groups: Labels, width: int, copies: int = 3) -> None:
    if width > MOST_COLUMNS:
        check_memory(9 * width**2, f"X has {width:,} columns: use fewer (SparseSIR suits wide X)")
        raise ValueError(
            f"X has {width:,} columns, past the limit of {MOST_COLUMNS:,} that LAPACK's 32-bit "
            "integers set. Use fewer, or SparseSIR."
        )
    if len(groups) * width**2 * copies > 1 << 18:
        check_memory(
            copies * moment_size(groups, width) + 6 * width**2,
            f"X has {width:,} columns in {len(groups):,} slices: use fewer of either (SparseSIR "
            "suits very wide X)",
        )


def core_rows(table: Table, design: Design, blocks: Blocks | None = None) -> _core.Rows:
    """With `blocks`, each block of rows gets cells and groups of its own."""
    features = [design.features.to_array()] if design.features else []
    cells, groups = design.cells, design.layout.groups
    n_blocks = 1 if blocks is None else N_BLOCKS
    if blocks is not None:
        cells = blocks * np.int32(len(groups))
        cells += design.cells
        groups = np.add.outer(count(groups) * np.arange(n_blocks, dtype=np.int32), groups).ravel()
    return _core.Rows(
        table.blocks, table.rows, features, cells, groups, design.weights, design.tilts, n_blocks
    )


class Pass(NamedTuple):
    moments: Moments
    extremes: Floats  # (2, columns): the least and the greatest values of X
    distances: Floats  # of the rows from the middle, squared and roughly standardised, if asked for


def accumulate(
    table: Table,
    design: Design,
    threads: int,
    blocks: Blocks | None = None,
    *,
    distances: bool = False,
) -> Pass:
    """The one pass over X. With `blocks`, the moments are a stack with those of each block."""
    step = table.n_rows
    if design.features:
        step = max(FEATURE_CHUNK // design.features.width * (1 if blocks is None else 8), 1024)
    moments, found, bounds = None, [], []
    for start in range(0, table.n_rows, step):
        rows = slice(start, start + step)
        part = (table, design) if step >= table.n_rows else (table.take(rows), design.take(rows))
        source = core_rows(*part, None if blocks is None else blocks[rows])
        finite, far, extremes, origin, *arrays = source.moments(threads, distances)
        if not finite:
            table.explain_non_finite()
        if blocks is not None:
            arrays = [array.reshape(N_BLOCKS, -1, *array.shape[1:]) for array in arrays]
        more = Moments(origin, *arrays)
        moments = more if moments is None else moments.merge(more, design.layout.groups)
        found.append(far)
        bounds.append(extremes)
    assert moments is not None
    return Pass(
        moments, reduce(widest, bounds), found[0] if len(found) == 1 else np.concatenate(found)
    )

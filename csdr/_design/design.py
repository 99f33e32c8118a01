"""The rules by which a method slices, and the design that they make of y and W."""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from csdr._data.targets import SampleSize, Targets
from csdr._design.kernels import Kernel
from csdr._native._labels import count
from csdr._support.typing import Blocks, Floats, Indices, Input, Labels

# Past either of these, SIR's tests take the slices' covariances to be equal: with more, the
# scatters leave the cache and the pass slows by half.
MOST_COLUMNS_FOR_TESTS = 128
MOST_NUMBERS_FOR_TESTS = 1 << 22

SliceCount = int | None  # None gives each distinct value a slice


class Scatter(IntEnum):
    """Which cells share a scatter matrix. Each can be had by adding up the next."""

    TOTAL = 0
    BY_Y = 1
    BY_CELL = 2

    def groups(self, y: Labels) -> Labels:
        if self is Scatter.BY_Y:
            return y
        return np.arange(len(y), dtype=np.int32) if self else np.zeros(len(y), np.int32)


class Rules(NamedTuple):
    """How a method slices, and which moments it needs."""

    kernel: Kernel
    n_slices: SliceCount  # for a partial kernel, inside each slice of W
    finds_codes: bool = False  # in y; see codes.py
    edges: Input = None
    n_w_slices: SliceCount | str = "auto"
    w_edges: Input = None
    n_nested_slices: SliceCount = None
    crosses_w: bool = True  # the slices of W's columns multiply
    adjusts: bool = False  # for W inside its slices; see conditioning.py
    least_scatter: Scatter = Scatter.TOTAL  # what an envelope or a classifier needs
    censors: bool = False  # the method takes a censored y
    tested: bool = False  # the estimator offers tests
    streams: bool = False  # the estimator can go on from a fit

    @property
    def needed_scatter(self) -> Scatter:
        return max(
            self.least_scatter, self._kernel_scatter if self.kernel.by_slice else Scatter.TOTAL
        )

    def scatter(self, cells: int, columns: int) -> Scatter:
        small = columns <= MOST_COLUMNS_FOR_TESTS and cells * columns**2 <= MOST_NUMBERS_FOR_TESTS
        wanted = self.tested and small and self.kernel.fits_slices
        return max(self.least_scatter, self._kernel_scatter) if wanted else self.needed_scatter

    @property
    def _kernel_scatter(self) -> Scatter:
        return Scatter.BY_CELL if self.kernel.partial else Scatter.BY_Y


class Layout(NamedTuple):
    """Each cell's slice of y, slice of W and joint slice."""

    columns: int
    y: Labels
    w: Labels
    joint: Labels
    families: Labels | None = None  # of joint slices that are compared, if not by slice of W

    def slices(self, kernel: Kernel) -> Labels:
        return self.joint if kernel.partial else self.y

    def fitted_slices(self, kernel: Kernel) -> int:
        return count(self.slices(kernel)) if kernel.fits_slices else 1


class Features(Protocol):
    """Further columns, made from y and W, whose moments are taken together with those of X."""

    @property
    def width(self) -> int: ...
    def take(self, rows: slice | Indices) -> "Features": ...
    def to_array(self) -> Floats: ...


class Tilts(NamedTuple):
    """pHd's e, by which rows are weighted once more."""

    values: Floats
    variance: float
    residual: bool = False  # X's linear trend has been taken out


class Draws(NamedTuple):
    """Each resample's weight for each row or, if there are blocks, its multiple of each block."""

    weights: Floats
    blocks: Blocks | None = None
    kept: bool = False  # as moments, which merge, rather than as weights for the rows

    def take(self, rows: slice | Indices) -> "Draws":
        if self.blocks is None:
            return self._replace(weights=self.weights[:, rows])
        return self._replace(blocks=self.blocks[rows])


class Design(NamedTuple):
    """What the pass over X needs to know of each row."""

    layout: Layout
    groups: Labels  # of the cells that share a scatter
    size: SampleSize
    cells: Labels
    weights: Floats | None = None
    features: Features | None = None
    tilts: Tilts | None = None
    draws: Draws | None = None
    probe_size: int = 0  # rows to sample for fourth moments
    cell_slices: Targets | None = None  # each cell's slice of y and of each sliced column of W
    keys: Targets | None = None  # each cell's y and W, if it has but one: a stream can go on
    coarser: Labels | None = None  # y's slices, if X shows that its codes are measurements
    clusters: Indices | None = None  # each row's, numbered without gaps
    ordered: bool = False  # y's slices lie along a line

    @property
    def width(self) -> int:
        return self.layout.columns + (self.features.width if self.features else 0)

    @property
    def tilt_variance(self) -> float:
        return self.tilts.variance if self.tilts else 1.0

    def moment_size(self) -> int:
        return moment_size(self.groups, self.width)

    def take(self, rows: slice | Indices) -> "Design":
        cells = self.cells[rows]
        return self._replace(
            cells=cells,
            weights=None if self.weights is None else self.weights[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            features=self.features and self.features.take(rows),
            tilts=self.tilts and self.tilts._replace(values=self.tilts.values[rows]),
            draws=self.draws and self.draws.take(rows),
            probe_size=-(-self.probe_size * len(cells) // len(self.cells)),
        )


def moment_size(groups: Labels, width: int) -> int:
    return len(groups) * (1 + width) + count(groups) * width**2

"""Principal Hessian directions."""

from dataclasses import dataclass

import numpy as np

from csdr._data.table import Table
from csdr._data.targets import Targets
from csdr._data.variables import varying_columns
from csdr._design.design import Design, Tilts
from csdr._design.slicing import direct_design
from csdr._methods.direct import Direct
from csdr._moments.sample import Sample
from csdr._moments.sources import Revision
from csdr._native import _core
from csdr._support.typing import Floats


@dataclass(frozen=True)
class Detrend:
    """Takes X's linear trend out of the tilts."""

    mean: Floats
    slope: Floats
    variance: float  # of what is left

    def __call__(self, table: Table, design: Design) -> tuple[Table, Design]:
        assert design.tilts is not None
        trend = table.project(self.mean, self.slope[np.newaxis], 1)[:, 0]
        return table, design._replace(tilts=Tilts(design.tilts.values - trend, self.variance, True))


@dataclass(frozen=True)
class Hessian(Direct):
    of_residuals: bool

    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        y, *others = varying_columns(targets.y)
        if others or len(y.levels or ()) > 2:
            raise ValueError(
                "PHD needs y to be one column of numbers, or of two classes. Use SAVE or "
                "DirectionalRegression for several columns or classes."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            tilts = y.values - np.average(y.values, weights=targets.weights)
            variance = float(np.average(tilts**2, weights=targets.weights))
        if not 1e-100 < variance < 1e100:
            raise ValueError("y has values whose powers overflow or underflow. Rescale it.")
        design = direct_design(targets, self.rules, columns)  # the slices only fix the signs
        groups = np.append(design.groups, 1 + np.arange(_core.TILT_CELLS, dtype=np.int32))
        return design._replace(groups=groups, tilts=Tilts(tilts, variance))

    def revision(self, sample: Sample) -> Revision | None:
        if not self.of_residuals:
            return None
        # Residuals are those of least squares, unless that leaves none.
        variance, whitened = sample.design.tilt_variance, sample.unshrunk().whitened
        slope = whitened.tilt_slope()
        if slope @ slope > (1 - _core.EXACT_FIT) * variance:
            whitened, slope = sample.whitened, sample.whitened.tilt_slope()
        # If y is linear in X, the residuals are rounding error and must not look like signal.
        left = max(variance - float(slope @ slope), 1e-14 * variance)
        return Detrend(whitened.mean, slope @ whitened.root, left)

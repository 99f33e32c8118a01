"""What passes from the moments to an estimator."""

from typing import NamedTuple

from csdr._moments.moments import Design
from csdr._moments.summary import Source, Summary, Trend
from csdr._native import _core
from csdr._support.typing import Floats


class Problem(NamedTuple):
    """Whitened moments, and where they came from."""

    sample: _core.Sample
    design: Design
    summary: Summary
    threads: int
    source: Source | None = None
    trend: Trend | None = None  # what was taken out of the tilts

    @property
    def n(self) -> float:
        return self.design.size.effective

    def tilt_slope(self) -> Floats:
        """The covariance of Z with the tilts."""
        origin, weights, sums, _ = self.summary.moments
        tilted = sums[-2] - sums[-1] - (weights[-2] - weights[-1]) * (self.sample.mean - origin)
        return self.sample.root @ tilted / self.design.size.total


class Spectrum(NamedTuple):
    """A kernel of low rank lists only the directions that can have a positive eigenvalue."""

    values: Floats
    vectors: Floats  # on the Z scale
    directions: Floats  # on the X scale

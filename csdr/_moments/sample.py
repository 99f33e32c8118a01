"""Whitened moments, with what they came from: all that a method needs to solve."""

from typing import NamedTuple

import numpy as np

from csdr._data.targets import Data
from csdr._design.design import Design
from csdr._design.draws import NEVER_LOST, keep_classes
from csdr._design.kernels import Kernel
from csdr._moments.design_effect import design_effect
from csdr._moments.moments import Moments, add_up
from csdr._moments.sources import Measure, Revision, Source, Total
from csdr._moments.summary import Summary
from csdr._native import _core
from csdr._support.errors import TooLittleDataError
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, totals_by


class Spectrum(NamedTuple):
    """A kernel of low rank lists only the directions that can have a positive eigenvalue."""

    values: Floats
    vectors: Floats  # on the Z scale
    directions: Floats  # on the X scale


class Sample(NamedTuple):
    whitened: _core.Whitened
    design: Design
    summary: Summary
    source: Source
    design_effect: float
    plain: _core.Whitened | None = None  # the whitening without shrinkage, if it is at hand
    revision: Revision | None = None  # of the rows, if the summary is of a second pass

    @property
    def threads(self) -> int:
        return self.source.threads

    @property
    def data(self) -> Data | None:
        return self.source.data

    def total(self, measure: Measure[Total]) -> Total:
        """A further pass over the rows that were summarised."""
        revise = self.revision
        return self.source.total(
            self.design, (lambda *rows: measure(*revise(*rows))) if revise else measure
        )

    @property
    def n(self) -> float:
        return self.design.size.effective

    def independent_rows(self) -> float:
        """How many independent rows the sample is worth.

        That is fewer still if X fits y exactly, because repeats hide how few its rows are.
        """
        plain = self.unshrunk().whitened
        hidden = plain.rank < np.count_nonzero(plain.deviation) and plain.is_saturated()
        n = self.n / self.design_effect
        return min(n, plain.rank + 1) if hidden else n

    def spectrum(self, method: _core.Method) -> Spectrum:
        return Spectrum(*self.whitened.fit(method))

    def unshrunk(self) -> "Sample":
        if not self.whitened.shrinkage:
            return self
        moments, layout = self.summary.moments, self.design.layout
        plain = self.plain or _core.Whitened(
            moments, layout, self.n, extremes=self.summary.extremes
        )
        return self._replace(whitened=plain)

    def replicate(self, method: _core.Method, count: int) -> Floats:
        """The first directions of each resample, on the full sample's Z scale."""
        resamples, size = self.resamples(), self.whitened.dimensions
        check_memory(4 * len(resamples) * count * size, "Ask for fewer resamples")
        values, flat = self.whitened.replicate(method, resamples, count, self.threads)
        return flat.reshape(len(values), count, size)

    def resamples(self) -> _core.Resamples:
        """All but those that have lost a class, whose directions would be arbitrary."""
        replicates, y = self.summary.replicates, self.design.layout.y
        assert replicates is not None
        totals = totals_by(y, self.summary.moments.weights[: len(y)])
        if isinstance(replicates, Moments):
            drawn = add_up(replicates.weights[:, : len(y)], y, len(totals), axis=1)
            return _core.stored(replicates.resamples(keep_classes(totals, drawn)))
        slices, weights = y[self.design.cells], replicates.weights
        if np.bincount(slices).min() < NEVER_LOST:
            drawn = np.array([np.bincount(slices, own) for own in weights])
            weights = weights[keep_classes(totals, drawn)]
        return replicates.rows.reweighted(weights)


def whiten(
    source: Source, design: Design, summary: Summary, kernel: Kernel, shrinkage: float | None
) -> Sample:
    layout, n = design.layout, design.size.effective
    slices = layout.fitted_slices(kernel)
    whitened = _core.Whitened(summary.moments, layout, n, slices, shrinkage, summary.extremes)
    if whitened.rank == 0:
        raise TooLittleDataError("Every column of X is constant.")
    if design.coarser is not None and _changes_smoothly(whitened, kernel):
        design = design._replace(layout=layout._replace(y=design.coarser), coarser=None)
        return whiten(source, design, summary, kernel, shrinkage)
    effect = design_effect(design, summary, source.data and source.data.table)
    return Sample(whitened, design, summary, source, effect)


def _changes_smoothly(whitened: _core.Whitened, kernel: Kernel) -> bool:
    """Whether neighbouring slices of y are alike in their means or their covariances."""
    shares, means, covariances = whitened.slices(kernel.compiled, covariances=True)
    for moments in means, covariances - shares @ covariances:
        products = np.sqrt(shares[1:] * shares[:-1]) * (moments[1:] * moments[:-1]).sum(axis=1)
        if products.sum() > 3 * np.linalg.norm(products):  # by chance once in 700
            return True
    return False

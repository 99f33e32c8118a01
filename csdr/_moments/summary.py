"""What a pass over some rows leaves. Summaries of different rows merge."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from csdr._data.table import Table
from csdr._data.targets import SampleSize
from csdr._moments.moments import Moments
from csdr._moments.wild import join_glimpses
from csdr._native import _core
from csdr._support.typing import Floats, Labels


class Probe(NamedTuple):
    """A bounded sample of the rows, for fourth moments. A pickle never holds it."""

    rows: Floats  # of X, and of any features
    cells: Labels
    tilts: Floats
    weights: Floats  # how much of the data each stands for
    copies: Floats  # how many identical observations it is
    sampling: Floats  # its own sampling weight


class Tails(NamedTuple):
    """Fourth moments of `n` rows: three matrices for each of two sets of scores x.

    Entry (j, k) describes a row's influence on entry (j, k) of the kernel. The first matrix is its
    variance, with each row counted as the statistic counts it. The second counts all rows alike.
    The third is what rows paired with themselves add to the square of such an entry.
    """

    n: float
    by_direction: Floats  # (3, r, r), for the kernel's eigenvectors, less any rare part
    by_feature: Floats  # (3, p, p), for each feature's standardised residual on the others
    with_others: Floats | None = None  # (p,): a residual's mean square product with another score
    design_effect: float = 1.0  # of pHd's tilts, under sampling weights


class Reweighted(NamedTuple):
    """Resamples whose moments are made as they are needed."""

    rows: _core.Rows
    weights: Floats  # (resamples, rows)


class Summary(NamedTuple):
    moments: Moments
    extremes: Floats | None = None  # (2, columns): the least and greatest values, if they are known
    replicates: Moments | Reweighted | None = None
    probe: Probe | None = None
    glimpse: Table | None = None  # rows, to tell a wild value from a rare one
    earlier: Sequence[Tails] = ()  # in a stream, of the rows before the probe
    squares: Moments | None = None  # under the squares of the weights, if those are uneven

    def merge(self, other: "Summary") -> "Summary":
        """Add the summary of other rows in the same cells."""
        extremes = replicates = None
        if self.extremes is not None and other.extremes is not None:
            extremes = widest(self.extremes, other.extremes)
        if isinstance(self.replicates, Moments) and isinstance(other.replicates, Moments):
            if len(self.replicates.weights) != len(other.replicates.weights):
                raise ValueError("n_bootstrap has changed since the earlier rows.")
            replicates = self.replicates.merge(other.replicates)
        probe, glimpse = self.probe or other.probe, self.glimpse or other.glimpse
        if self.probe and other.probe:
            pairs: Any = zip(self.probe, other.probe, strict=True)
            probe = Probe(*map(np.concatenate, pairs))
        if self.glimpse and other.glimpse:
            glimpse = join_glimpses(self.glimpse, other.glimpse)
        moments, earlier = self.moments.merge(other.moments), [*self.earlier, *other.earlier]
        squares = self.squares and other.squares and self.squares.merge(other.squares)
        return Summary(moments, extremes, replicates, probe, glimpse, earlier, squares)

    def with_squares(self, size: SampleSize) -> "Summary":
        """If they were not taken, the weights were all equal."""
        scaled = (array * (size.squares / size.total) for array in self.moments.arrays)
        return self if self.squares else self._replace(squares=self.moments.with_arrays(*scaled))

    def regroup(self, cells: Labels, groups: Labels) -> "Summary":
        replicates = self.replicates
        assert not isinstance(replicates, Reweighted)
        return self._replace(
            moments=self.moments.regroup(cells, groups),
            squares=self.squares and self.squares.regroup(cells, groups),
            replicates=replicates and replicates.regroup(cells, groups),
            probe=self.probe and self.probe._replace(cells=cells[self.probe.cells]),
        )

    def with_features(self, features: Floats) -> "Summary":
        """Add columns that are constant in each cell."""
        probe = self.probe
        return self._replace(
            moments=self.moments.with_features(features),
            squares=self.squares and self.squares.with_features(features),
            probe=probe and probe._replace(rows=np.hstack([probe.rows, features[probe.cells]])),
        )


def widest(first: Floats, second: Floats) -> Floats:
    """The extremes of two sets of rows together."""
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])

"""Sets aside wild values in X, such as 9999 for "missing", for a second pass.

A value is wild if it is one of a few that a wide gap parts from the rest of their column. The test
uses a histogram of distances, which adds up over the parts of a table.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from csdr._data.table import Table
from csdr._design.design import Design
from csdr._moments.sample import Sample
from csdr._moments.sources import Revision
from csdr._moments.wild import describe_values, glimpse
from csdr._support.errors import warn
from csdr._support.typing import Floats

# Times the distance of the farthest ordinary value. A log-normal column with sigma = 1 has such a
# gap in under 1% of samples of 60 rows or more.
GAP = 6
FEW = 0.1  # of the values that are not at the centre
BINS_PER_GAP, N_BINS = 8, 512  # the bins span a factor of 1e50
CHUNK_ROWS = 1 << 14
INFLATION = 1.2  # of a column's standard deviation, below which far values do little harm

OfRows = Callable[[Table], Floats]


class Taming(NamedTuple):
    """Replaces the values beyond a distance by the mean of the others."""

    columns: NDArray[np.bool_]
    centres: Floats
    limits: Floats
    means: Floats
    farthest: Floats

    def apply(self, table: Table) -> Table:
        values = table.columns(self.columns).to_array()
        np.copyto(values, self.means, where=np.abs(values - self.centres) > self.limits)
        return table.with_columns(self.columns, values)

    def revise(self, table: Table, design: Design) -> tuple[Table, Design]:
        return self.apply(table), design

    def describe(self, names: list[Any] | None) -> str:
        found = dict(zip(self.columns.nonzero()[0].tolist(), self.farthest, strict=True))
        return f"X holds {describe_values(found, names)}, far from all the other values."


def set_aside_wild_values(sample: Sample) -> Revision | None:
    extremes, rows = sample.summary.extremes, sample.summary.glimpse
    assert extremes is not None
    assert rows is not None

    def total(measure: OfRows) -> Floats:
        return sample.total(lambda table, _: measure(table))

    taming = find_wild_values(rows, extremes, sample.whitened.deviation, total)
    if taming is None:
        return None
    warn(
        f"{taming.describe(rows.names)} The fit takes such values for missing, but `transform` "
        "uses them as they are."
    )
    return taming.revise


def find_wild_values(
    rows: Table, extremes: Floats, deviations: Floats, total: Callable[[OfRows], Floats]
) -> Taming | None:
    """`rows` are some of X's, and `total` adds a measure up over all of them."""
    columns, centres = _suspects(glimpse(rows).to_array(), extremes, deviations)
    if not columns.any():
        return None
    centres, gaps = centres[columns], extremes[:, columns] - centres[columns]
    reach = np.abs(gaps).max(axis=0)
    counts, sums = total(partial(_histogram, columns, centres, reach))

    beyond, varying = counts.cumsum(axis=1), counts[:, :-1].sum(axis=1, keepdims=True)
    passed = beyond[:, :-BINS_PER_GAP]
    before_gap = (passed == beyond[:, BINS_PER_GAP:]) & (passed <= FEW * varying)
    wild = before_gap.any(axis=1)
    if not wild.any():
        return None
    last = before_gap.shape[1] - 1 - before_gap[:, ::-1].argmax(axis=1)  # the innermost gap
    ordinary = np.arange(N_BINS) > last[:, np.newaxis]
    means = centres + (sums * ordinary).sum(axis=1) / (counts * ordinary).sum(axis=1)
    limits = reach * GAP ** (-(last + 1) / BINS_PER_GAP - 0.5)  # in the middle of the gap

    columns[columns] = wild
    farthest = (centres + np.where(-gaps[0] > gaps[1], gaps[0], gaps[1]))[wild]
    return Taming(columns, centres[wild], limits[wild], means[wild], farthest)


def _suspects(
    rows: Floats, extremes: Floats, deviations: Floats
) -> tuple[NDArray[np.bool_], Floats]:
    """The columns that a few rows show to be worth a closer look, and every column's centre."""
    centres = np.sort(rows, axis=0)[len(rows) // 2]
    distances = np.abs(rows - centres)
    distances.sort(axis=0)
    # The rows' own share of far values is uncertain, so twice as many are looked at.
    tail = distances[-int(2 * FEW * len(rows)) - 2 :]
    beyond = np.vstack([tail[1:], np.abs(extremes - centres).max(axis=0)])
    gaps = (beyond > GAP * tail) & (tail > 0)
    columns = gaps.any(axis=0)
    if columns.any():
        near = distances <= np.where(gaps, tail, np.inf).min(axis=0)
        columns &= deviations > INFLATION * np.sqrt((distances**2 * near).mean(axis=0))
    return columns, centres


def _histogram(columns: NDArray[np.bool_], centres: Floats, reach: Floats, table: Table) -> Floats:
    """Counts and sums of the offsets, from the farthest inwards. The last bin has the centre."""
    size = N_BINS * len(centres)
    found = np.zeros((2, size))
    for start in range(0, table.n_rows, CHUNK_ROWS):
        offsets = table.take(slice(start, start + CHUNK_ROWS)).columns(columns).to_array() - centres
        with np.errstate(divide="ignore", over="ignore"):
            depths = np.log(reach / np.abs(offsets)) * (BINS_PER_GAP / np.log(GAP))
        bins = np.fmin(np.fmax(depths, 0), N_BINS - 1).astype(np.intp) + np.arange(0, size, N_BINS)
        found += [np.bincount(bins.ravel(), own, size) for own in (None, offsets.ravel())]
    return found.reshape(2, -1, N_BINS)

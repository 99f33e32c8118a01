"""A numeric y that piles up on some values, as costs do on 0 and readings on a limit.

A density could grow without bound there. So whether a row lies on a spike is a class, and the law
of numbers is that of the other rows alone, as in Cragg's (1971) hurdle model.
"""

from dataclasses import dataclass, replace

import numpy as np

from csdr._forward.family import Family, Refit
from csdr._forward.links import Channel, Link
from csdr._forward.rows import Rows
from csdr._support.typing import Floats, totals_by

LEAST_SHARE, LEAST_ROWS = 0.1, 10  # a spike of a tenth of the rows did no harm yet
TOWERS = 10  # times the values beside it. The commonest of counts does not
LEAST_VALUES = 8  # among fewer, the variance that rounding hides bounds the density


def find_spikes(rows: Rows, column: int) -> Floats:
    values, places = np.unique(rows.y[column], return_inverse=True)
    sizes = totals_by(places, rows.weights)
    beside = np.maximum(np.append(sizes[1:], 0), np.append(0, sizes[:-1]))
    least = np.maximum(TOWERS * beside, max(LEAST_SHARE * sizes.sum(), LEAST_ROWS))
    return values[(sizes > least - 1e-6) & (len(values) >= LEAST_VALUES)]


def off_spikes(rows: Rows, column: int, spikes: Floats) -> Rows:
    off = ~np.isin(rows.y[column], spikes)
    return Rows(rows.Z[off], rows.y[:, off], rows.weights[off])


@dataclass(frozen=True)
class OffSpikes:
    """A family that sees only the other rows."""

    family: Family
    column: int
    spikes: Floats
    share: float  # of the rows that it sees

    @property
    def n_main(self) -> int:
        return self.family.n_main

    @property
    def n_side(self) -> int:
        return self.family.n_side

    @property
    def form(self) -> object:
        return self.family.form

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        channels = self.family.channels(self._seen(rows), values)
        return [own._replace(noise_share=own.noise_share * self.share) for own in channels]

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        found = self.family.refit(self._seen(rows), values, first)
        return found._replace(family=replace(self, family=found.family))

    def _seen(self, rows: Rows) -> Rows:
        on_spike = np.isin(rows.y[self.column], self.spikes)
        return rows._replace(weights=np.where(on_spike, 0, rows.weights))

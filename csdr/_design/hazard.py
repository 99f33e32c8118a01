"""Features of a censored y: integrals against its martingale, events less expected events.

Their covariance with X compares, at each time, those who have the event with those still at risk.
So censoring that depends on X adds no direction of its own.
"""

from typing import NamedTuple

import numpy as np

from csdr._design.catalogue import Kind
from csdr._support.errors import TooLittleDataError
from csdr._support.typing import Floats, Indices, totals_by

# Cosines of the share of the events that have passed. The constant gives Gehan's score; the
# others see effects that change with time.
KINDS = Kind.Y, Kind.Y_EVEN, Kind.Y_VALUE, Kind.Y_WAVE, Kind.Y_WAVE, Kind.Y_WAVE


def places(values: Floats) -> Indices:
    """Of each row's time among the distinct ones."""
    return np.abs(values).astype(np.intp) - 1


def events_and_risk(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """At each time, the weight of the events, and of the rows that have lasted until then."""
    own = np.ones(len(values)) if weights is None else weights
    events, rows = (totals_by(places(values), each) for each in (own * (values > 0), own))
    if not events.any():
        raise TooLittleDataError("y has no event: every row is censored.")
    return events, rows[::-1].cumsum()[::-1]


class Hazard(NamedTuple):
    """The rule for a censored column. Each array has a row for each feature."""

    at_event: Floats  # by time
    expected: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Hazard":
        events, at_risk = events_and_risk(values, weights)
        passed = (events.cumsum() - events / 2) / events.sum()
        waves = np.cos(np.pi * np.outer(range(len(KINDS)), passed))
        # Gehan's weights. Late risk sets are small, and their X is distorted by who has left.
        shares = at_risk / at_risk[0]
        waves *= shares / np.sqrt(events @ shares**2 / at_risk[0])  # to a variance near 1
        steps = np.divide(events, at_risk, out=np.zeros_like(events), where=at_risk > 0)
        return cls(waves, (waves * steps).cumsum(axis=1))

    def main(self, values: Floats, count: int = 1) -> Floats:
        """Signed so as to rise with survival."""
        own = places(values)
        return self.expected[:count, own] - (values > 0) * self.at_event[:count, own]

    def of_y(self, values: Floats) -> tuple[Floats, list[tuple[Kind, Floats]]]:
        features, first_wave = self.main(values, len(KINDS)), KINDS.index(Kind.Y_WAVE)
        parts = np.split(features, range(1, first_wave + 1))
        return features[:1], list(zip(KINDS, parts, strict=False))

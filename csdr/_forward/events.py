"""Laws of a y that says which event happened, how many did, or when.

A row's weight in a channel is the mean of its expected and its observed information. That bounds
the working residuals by 2, so that a step cannot overshoot where events are rare.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln, expit, log_expit, logit

from csdr._forward.family import Refit
from csdr._forward.links import Channel, Link
from csdr._forward.numbers import Scale
from csdr._forward.rows import Rows
from csdr._support.typing import Floats, Indices, totals_by

MOST_LOG_RATE = 100  # keeps sums of rates finite
MOST_COUNT = 1e6  # past it, rounding hides whether numbers lie on a lattice
# Of the negative binomial law, whose variance is mean + mean^2 / shape. The last is Poisson's.
SHAPES = np.array([[0.25], [0.5], [1], [2], [4], [10], [30], [1e5]])


@dataclass(frozen=True)
class Classes:
    """A logistic regression of each class against the rest. Two classes need only the second's."""

    column: int
    codes: Floats  # of the classes that have a link
    offsets: Floats

    n_side = 0

    @property
    def form(self) -> object:
        return self.codes

    @classmethod
    def of(cls, rows: Rows, column: int) -> "Classes":
        codes, places = np.unique(rows.y[column], return_inverse=True)
        shares = (totals_by(places, rows.weights) / rows.weights.sum()).clip(1e-12, 1 - 1e-12)
        first = int(len(codes) == 2)
        return cls(column, codes[first:, np.newaxis], logit(shares[first:, np.newaxis]))

    @classmethod
    def of_one(cls, rows: Rows, column: int, code: float) -> "Classes":
        share = np.average(rows.y[column] == code, weights=rows.weights)
        return cls(column, np.array([[code]]), logit(np.array([[share]])))

    @property
    def n_main(self) -> int:
        return len(self.codes)

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        signs, count = np.where(rows.y[self.column] == self.codes, 1, -1), len(self.codes)
        counted = 1 if count == 1 else (count - 1) / count  # the links say the same thing twice
        weights = counted / 2 * rows.weights * expit(-signs * (values + self.offsets))
        return [
            Channel(*own, noise_share=0) for own in zip(values + 2 * signs, weights, strict=True)
        ]

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        own, odds = rows.y[self.column] == self.codes, values + self.offsets
        if len(own) == 1:
            return Refit(self, -log_expit(np.where(own, odds, -odds))[0] @ rows.weights)
        logs = log_expit(odds)
        logs -= logs.max(axis=0)
        return Refit(
            self, (np.log(np.exp(logs).sum(axis=0)) - (own * logs).sum(axis=0)) @ rows.weights
        )


@dataclass(frozen=True)
class Counts:
    """A negative binomial regression: the link is the log of the mean over the overall one."""

    scale: Scale  # from y to the counts
    mean: float
    jacobian: float  # makes the likelihood comparable with that of numbers
    shape: float = SHAPES.item(-1)

    n_main = 1
    n_side = 0

    @property
    def form(self) -> object:
        return self.scale

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        counts, means = self._counts_and_means(rows, values)
        middle = (counts + means) / 2
        weights = rows.weights * middle * self.shape / (self.shape + means)
        return [Channel(values[0] + (counts - means) / middle, weights, noise_share=0)]

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        counts, means = self._counts_and_means(rows, values)
        distinct, places = np.unique(counts, return_inverse=True)
        ways = -betaln(distinct + 1, SHAPES) - np.log(distinct + SHAPES)
        logs = counts * np.log(means / SHAPES) - (counts + SHAPES) * np.log(1 + means / SHAPES)
        costs = -ways @ totals_by(places, rows.weights) - logs @ rows.weights
        return Refit(replace(self, shape=SHAPES.item(costs.argmin())), costs.min() + self.jacobian)

    def _counts_and_means(self, rows: Rows, values: Floats) -> tuple[Floats, Floats]:
        return np.maximum(self.scale(rows), 0), self.mean * _rates(values[0])


def law_of_counts(rows: Rows, plain: Scale) -> list[Counts]:
    """If y, on this linear scale, has ties and lies on a lattice. Its least is the count 0."""
    heights, n = plain(rows), rows.weights.sum()
    distinct = np.unique(heights)
    step = np.diff(distinct).min(initial=np.inf)
    if not 0 < np.ptp(distinct) < step * MOST_COUNT or len(distinct) >= n / 2:
        return []
    scale = plain._replace(heights=(plain.heights - distinct[0]) / step)
    counts = scale(rows)
    if np.abs(counts - counts.round()).max() > 1e-3:
        return []
    return [Counts(scale, float(rows.weights @ counts / n), float(n * np.log(step)))]


@dataclass(frozen=True)
class Times:
    """Cox's model of a censored time: the link is the log hazard, over Breslow's baseline."""

    column: int
    times: Floats  # of the events
    baseline: Floats  # the cumulative hazard before the first, and after each

    n_main = 1
    n_side = 0

    @property
    def form(self) -> object:
        return self.times

    @classmethod
    def of(cls, rows: Rows, column: int) -> "Times":
        y = rows.y[column]
        return cls(column, np.unique(y[y > 0]), np.zeros(0))._breslow(rows, rows.weights)

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        seen = rows.y[self.column] > 0
        expected = self.baseline[self._passed(rows)] * _rates(values[0])
        information = (expected + seen) / 2 + 1e-300
        return [
            Channel(
                values[0] + (seen - expected) / information,
                rows.weights * information,
                noise_share=0,
            )
        ]

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        """The link and the baseline steepen together, which scoring alone follows very slowly."""
        passed, seen = self._passed(rows), rows.weights * (rows.y[self.column] > 0)
        link, events, stretch = values[0], totals_by(passed, seen)[1:], 1.0
        for _ in range(2):
            hazards = rows.weights * _rates(stretch * link)
            total, sums, squares = (_at_risk(passed, hazards * link**k) for k in range(3))
            slope = seen @ link - events @ (sums / total) - 2 * first.penalty * stretch
            curvature = events @ (squares / total - (sums / total) ** 2) + 2 * first.penalty
            stretch += float(np.clip(slope / (curvature + 1e-6), -stretch / 2, stretch))
        rates = _rates(stretch * link)
        cost = events @ np.log(_at_risk(passed, rows.weights * rates)) - seen @ np.log(rates)
        return Refit(self._breslow(rows, rows.weights * rates), cost, stretch)

    def _passed(self, rows: Rows) -> Indices:
        """How many times of events each row has reached."""
        return self.times.searchsorted(np.abs(rows.y[self.column]), "right")

    def _breslow(self, rows: Rows, hazards: Floats) -> "Times":
        passed = self._passed(rows)
        events = totals_by(passed, rows.weights * (rows.y[self.column] > 0))[1:]
        return replace(self, baseline=np.append(0, (events / _at_risk(passed, hazards)).cumsum()))


def _rates(logs: Floats) -> Floats:
    return np.exp(logs.clip(-MOST_LOG_RATE, MOST_LOG_RATE))


def _at_risk(passed: Indices, values: Floats) -> Floats:
    """At each time of an event, the total over the rows that have lasted until then."""
    return totals_by(passed, values)[:0:-1].cumsum()[::-1]

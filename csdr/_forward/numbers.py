"""Laws of a numeric y."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri

from csdr._forward.family import Refit
from csdr._forward.links import Channel, Link
from csdr._forward.rows import Rows
from csdr._support.typing import Floats, totals_by

# Student's degrees of freedom. The last loses 0.2% of the information in normal errors.
TAILS = np.array([1.0, 1.5, 2.2, 3.3, 5, 8, 15, 50])
LOG_NORMS = gammaln(TAILS / 2) - gammaln((TAILS + 1) / 2) + np.log(TAILS * np.pi) / 2
LEAST_VARIANCE = 1e-10  # of a standardised y, above the rounding of an exact fit
MOST_LOG_SPREAD = 5  # keeps the weights within a factor of 5e8
LEAST_SLOPE = 0.25  # half of what Cauchy's law has, which bounds a step
FARTHEST = 1e12  # interquartile ranges; beside a farther value the others would be rounding


class Scale(NamedTuple):
    """An increasing function of one column of y."""

    column: int
    knots: Floats  # with two, it is a line that goes on past them
    heights: Floats

    def __call__(self, rows: Rows) -> Floats:
        y, (low, high) = rows.y[self.column], self.heights[[0, -1]]
        if len(self.knots) > 2:
            return np.interp(y, self.knots, self.heights)
        share = (y / 2 - self.knots[0] / 2) / (self.knots[1] / 2 - self.knots[0] / 2)
        return (low + share * (high - low)).clip(-FARTHEST, FARTHEST)


def _precision(log_spread: Floats) -> Floats:
    return np.exp(-2 * np.minimum(np.maximum(log_spread, -MOST_LOG_SPREAD), MOST_LOG_SPREAD))


@dataclass(frozen=True)
class Numbers:
    """scale(y) = location + spread * e. The law of e is Student's, tilted in skew and in tails."""

    scale: Scale
    jacobian: float  # minus the log likelihood that the scale adds
    rounding: float  # the variance that ties hide
    unsure: float = 0.0  # the variance of the fitted location
    variance: float = 1.0
    tails: float = TAILS[-1]
    # Of the scores of the location and the log spread.
    slopes: Floats = field(default_factory=lambda: np.array([1.0, 2.0]))
    tilts: Floats = field(default_factory=lambda: np.zeros((2, 5)))

    n_main = 1
    n_side = 3

    @property
    def form(self) -> object:
        return self.scale

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        residuals, precision = self.scale(rows) - values[0], _precision(values[1])
        e, squares, trust = self._errors(residuals, precision)
        return [
            Channel(values[0] + residuals / self.slopes[0], rows.weights * trust * precision),
            Channel(values[1] + (trust * squares - 1) / self.slopes[1], rows.weights),
            *(Channel(tilt, rows.weights) for tilt in self.tilts @ self._powers(e)),
        ]

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        n, precision = rows.weights.sum(), _precision(values[1])
        shares, residuals = rows.weights / n, self.scale(rows) - values[0]
        # As in REML. Without it the location would pass through some rows, and their weights soar.
        fitted = first.degrees + first.terms.factors.shape[1] * rows.Z.shape[1]
        unsure = min(fitted / n, 1 / 2) * self.variance / (shares @ precision)
        plain = (residuals**2 + self.rounding) * precision
        variance, tails = self._student(plain + unsure * precision, shares)
        family = replace(self, unsure=unsure, variance=variance, tails=tails)
        cost = _student_costs(plain, shares, np.array([variance]), np.array([tails])).item()
        cost -= shares @ np.log(precision) / 2

        e, squares, trust = family._errors(residuals, precision)
        bend, damped = 2 / (tails + 1), shares * trust * trust
        slopes = 1 - bend * damped @ (e * e) / (shares @ trust), bend * tails * damped @ squares
        powers = family._powers(e)
        products = (powers * shares) @ powers.T + 1e-6 * np.eye(len(powers))
        tilts = np.linalg.inv(np.linalg.cholesky(products))[3:]
        if values[2:].any():
            cost += ((values[2:] / 2 - tilts @ powers) * values[2:]).sum(axis=0) @ shares
        family = replace(family, slopes=np.maximum(slopes, LEAST_SLOPE), tilts=tilts)
        return Refit(family, n * cost + self.jacobian)

    def _errors(self, residuals: Floats, precision: Floats) -> tuple[Floats, Floats, Floats]:
        """e, its expected square, and the weight that Student's law gives it."""
        precision = precision / self.variance
        e = residuals * np.sqrt(precision)
        squares = e * e + (self.rounding + self.unsure) * precision
        return e, squares, (self.tails + 1) / (self.tails + squares)

    @staticmethod
    def _powers(e: Floats) -> Floats:
        """Of a bounded e, from 0 to 4. The tilts are what the last two add to the others."""
        powers = np.ones((5, len(e)))
        powers[1] = e / np.sqrt(2 + e * e)
        for k in 2, 3, 4:
            np.multiply(powers[k - 1], powers[1], out=powers[k])
        return powers

    def _student(self, squares: Floats, shares: Floats) -> tuple[float, float]:
        """The likeliest variance and tails, of these tails or those beside them."""
        place = int(TAILS.searchsorted(self.tails))
        near = slice(max(place - 2, 0), place + 3)
        tails, variances = TAILS[near], np.full(len(TAILS[near]), self.variance)
        for _ in range(3):
            trust = 1 / ((tails * variances)[:, np.newaxis] + squares)
            variances = trust @ (shares * squares) / (trust @ shares)
        best = _student_costs(squares, shares, variances, tails).argmin()
        return variances.item(best), tails.item(best)


def _student_costs(squares: Floats, shares: Floats, variances: Floats, tails: Floats) -> Floats:
    """Minus the mean log density, for each variance with its tails."""
    logs = np.log(1 + squares / (tails * variances)[:, np.newaxis]) @ shares
    return (tails + 1) / 2 * logs + LOG_NORMS[TAILS.searchsorted(tails)] + np.log(variances) / 2


def laws_of_numbers(rows: Rows, column: int, levels: Floats | None) -> list[Numbers]:
    """With y as it is, and with its normal scores. If there are `levels`, y holds their places."""
    n, (distinct, places) = rows.weights.sum(), np.unique(rows.y[column], return_inverse=True)
    shares = totals_by(places, rows.weights) / n
    numbers = distinct if levels is None else levels[distinct.astype(np.intp)]
    numbers = numbers / np.abs(numbers).max()
    quartiles = numbers[shares.cumsum().searchsorted(np.array([0.25, 0.5, 0.75]) - 1e-9)]
    spread = (quartiles[2] - quartiles[0]) or shares @ np.abs(numbers - quartiles[1])
    plain = (numbers - quartiles[1]).clip(-FARTHEST * spread, FARTHEST * spread) / spread
    normal = ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))
    even = np.linspace(normal[0], normal[-1], int(n ** (1 / 3) + 1e-9) + 3)
    knots = np.unique(normal[:-1].searchsorted(even - 1e-9))

    laws = []
    for heights, own in (plain, [0, -1] if levels is None else slice(None)), (normal, knots):
        scale = Scale(column, distinct[own], heights[own])
        steps = np.diff(np.interp(distinct, scale.knots, scale.heights)).clip(1e-300)
        gaps = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
        rounding = shares @ np.minimum(gaps, 1) ** 2 / 12 if len(distinct) < n / 2 else 0.0
        jacobian = 0.0
        if heights is normal:  # its knots cost a nat each, as in Akaike's criterion
            slopes = np.log(np.diff(normal[own]) / np.diff(plain[own]).clip(1e-300))
            jacobian = (
                len(knots) - n * shares @ slopes[knots[1:-1].searchsorted(range(len(shares)))]
            )
        laws.append(Numbers(scale, float(jacobian), float(rounding) + LEAST_VARIANCE))
    return laws


@dataclass(frozen=True)
class Mean:
    """Least squares, which finds the mean whatever the errors' law, weighted by a known spread."""

    scale: Scale
    basis: Floats  # of the scores on which the spread depends
    log_spread: Link | None

    n_main = 1
    n_side = 0

    @property
    def form(self) -> object:
        return self.scale

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        if self.log_spread is None:
            return [Channel(self.scale(rows), rows.weights)]
        precision = _precision(self.log_spread(rows.Z @ self.basis.T))
        return [Channel(self.scale(rows), rows.weights * precision)]

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        (channel,), n = self.channels(rows, values), rows.weights.sum()
        variance = channel.weights @ (channel.response - values[0]) ** 2 / n
        return Refit(self, n / 2 * np.log(variance + LEAST_VARIANCE))

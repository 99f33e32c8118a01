"""Features of W, on which a partial kernel regresses X inside the slices of W.

Slices alone leave most of a continuous W's effect in X and y, where it passes for signal.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from csdr._data.targets import Binned, Targets
from csdr._data.variables import Variable
from csdr._native import _quantiles
from csdr._support.errors import TooLittleDataError
from csdr._support.typing import Floats, Indices

ROWS_PER_FEATURE = 10  # so that adjusting costs at most a tenth of the rows
MOST_FEATURES = 64  # beyond one a column; the pass costs (p + features)^2 a row
# With these, the tests keep their level under the confounders of `calibration.py confounding`.
MOST_KNOTS, FULL_DEGREE = 8, 4
FARTHEST = 1e40  # the squares of its cubes still add up


class Curve(NamedTuple):
    """A continuous piecewise polynomial. With degree 0 it is one straight line."""

    values: Floats
    knots: Floats
    degree: int

    @property
    def width(self) -> int:
        return 2 * self.degree + (len(self.knots) - 1) * min(self.degree, 3) or 1

    def take(self, rows: slice | Indices) -> "Curve":
        return self._replace(values=self.values[rows])

    def terms(self) -> Iterator[Floats]:
        # Any unit near the column's own keeps the powers finite.
        first, unit = self.knots[0], self.knots[-1] - self.knots[0] or abs(self.knots[0]) or 1
        with np.errstate(over="ignore"):
            line = np.nan_to_num(((self.values - first) / unit).clip(-FARTHEST, FARTHEST))
        knots = (self.knots - first) / unit
        if not self.degree:
            yield line
            return
        for beyond in np.maximum(-line, 0), np.maximum(line - knots[-1], 0):
            square = beyond * beyond
            # The root lets a long tail flatten, as a logarithm does.
            yield from (beyond, square, np.sqrt(beyond), square * beyond)[: self.degree]
        for low, high in pairwise(knots):
            t = (line.clip(low, high) - low) / (high - low or 1)
            bump = t * (1 - t)
            yield from (t, bump, bump * (1 - 2 * t))[: self.degree]


class Indicators(NamedTuple):
    values: Floats  # positions of levels
    width: int  # the levels after the first

    def take(self, rows: slice | Indices) -> "Indicators":
        return self._replace(values=self.values[rows])

    def terms(self) -> Iterator[Floats]:
        return (1.0 * (self.values == level + 1) for level in range(self.width))


class Product(NamedTuple):
    first: Curve
    second: Curve | Indicators

    @property
    def width(self) -> int:
        return self.first.width * self.second.width

    def take(self, rows: slice | Indices) -> "Product":
        return Product(self.first.take(rows), self.second.take(rows))

    def terms(self) -> Iterator[Floats]:
        return (a * b for a in self.first.terms() for b in self.second.terms())


class Adjusters(NamedTuple):
    parts: Sequence[Curve | Indicators | Product]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def take(self, rows: slice | Indices) -> "Adjusters":
        return Adjusters([part.take(rows) for part in self.parts])

    def to_array(self) -> Floats:
        return np.array([term for part in self.parts for term in part.terms()]).T


def binned_parts(binned: Sequence[Binned]) -> list[Curve | Indicators | Product]:
    """For columns with given edges. These depend on no other row, so chunks agree on them."""
    curves = [Curve(*column, FULL_DEGREE if len(column.edges) <= 4 else 2) for column in binned]
    return [*curves, *_products(curves, [])]


def fitted_parts(
    targets: Targets, curved: Collection[int], unsliced: Collection[int]
) -> list[Curve | Indicators | Product]:
    """Curves of some columns of W, and the levels of those that its slices leave out."""
    n = targets.size.effective
    levels = [_indicators(targets.w[j]) for j in unsliced]
    if len(curved) + sum(part.width for part in levels) > n / 2:
        raise TooLittleDataError(
            f"W has too many columns or levels to condition on with {n:g} rows. Pass fewer."
        )
    if not curved:
        return list(levels)
    room = min(n / ROWS_PER_FEATURE, MOST_FEATURES)
    curves = [_curve(targets.w[j], targets, room / len(curved)) for j in curved]
    labelled = [_indicators(w) for w in targets.w if w.levels is not None]
    products = _products(curves, labelled) if len(curves) < room else []
    fits = sum(part.width for part in products) <= room
    return [*levels, *curves, *(products if fits else [])]


def _indicators(variable: Variable) -> Indicators:
    """Of the levels or, for numbers, of those that are missing."""
    codes = np.isnan(variable.values) if variable.levels is None else variable.codes()
    return Indicators(codes.astype(np.float64), int(codes.max()))


def _curve(variable: Variable, targets: Targets, room: float) -> Curve:
    # The bias that a fixed curve leaves would show at some n, so the pieces grow in number.
    wanted = min(max(round(targets.size.effective**0.25 / 2), 3), MOST_KNOTS)
    count = int(max(min(wanted, (room - 2 * FULL_DEGREE) // 3 + 1), 1))
    knots = np.unique(_quantiles.quantiles(variable.values[np.newaxis], targets.weights, count))
    return Curve(variable.values, knots, int(min(room // 2, FULL_DEGREE)))


def _products(curves: list[Curve], labelled: list[Indicators]) -> list[Product]:
    lines = [curve._replace(degree=0) for curve in curves]
    with_labels = [Product(line, other) for line in lines for other in labelled]
    return [Product(*pair) for pair in combinations(lines, 2)] + with_labels

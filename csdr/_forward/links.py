"""Links: smooth functions of the scores, each a Bayesian ridge regression on Hermite terms."""

import itertools
import math
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from csdr._native import _core
from csdr._support.typing import Floats, Labels

MOST_DEGREE = 20  # at which the local terms follow a wave of period 1
DECAYS = 0.3, 0.7  # of the local terms' variance with each degree: a smooth part and a rough one
# Where the search for the prior starts: each degree of the polynomial, the two local parts, and
# W's noise, its powers and its products with the scores.
FIRST_STRENGTHS = np.array([0.3, 0.1, 0.01, 0.1, 0.1, 0.3, 0.01, 0.03])


class Noise(IntEnum):
    """How the part of W that X does not explain, as a last score, enters a link."""

    ABSENT = 0
    ADDS = 1
    INTERACTS = 2


class Terms(NamedTuple):
    factors: Labels  # (terms, scores); see core/link.hpp
    shapes: Floats  # (parts of the prior, terms)


@cache
def terms_of(dimension: int, budget: int, noise: Noise = Noise.ABSENT) -> Terms:
    """A polynomial and at most `budget` local terms. Whole degrees make them free of rotations."""
    degree = max(k for k in range(MOST_DEGREE + 1) if math.comb(dimension + k, k) <= budget)
    polynomial = _exponents(dimension, min(max(degree, 2), _core.POLYNOMIALS - 1))
    local = _exponents(dimension, degree if dimension and (degree > 3 or dimension < 3) else -1)
    factors = np.vstack([polynomial, local + _core.POLYNOMIALS])
    shapes = np.zeros((len(FIRST_STRENGTHS), len(factors)))
    shapes[:3, : len(polynomial)] = polynomial.sum(axis=1) == np.arange(1, 4)[:, np.newaxis]
    shapes[3:5, len(polynomial) :] = np.power.outer(DECAYS, local.sum(axis=1))
    if noise or not dimension:
        factors = np.column_stack([factors, np.zeros(len(factors))])
    if noise:
        more = _exponents(dimension + 1, min(max(degree, 2), _core.POLYNOMIALS - 1))
        alone = more[:, -1] == more.sum(axis=1)
        parts = np.where(alone, np.where(more[:, -1] == 1, 5, 6), 7)
        own = (np.arange(len(shapes))[:, np.newaxis] == parts) * DECAYS[0] ** (
            more.sum(axis=1) - 1.0
        )
        kept = (more[:, -1] > 0) & (alone | (noise is Noise.INTERACTS))
        factors, shapes = np.vstack([factors, more[kept]]), np.hstack([shapes, own[:, kept]])
    return Terms(factors.astype(np.int32), shapes)


def _exponents(dimension: int, degree: int) -> Labels:
    chosen = (
        itertools.combinations_with_replacement(range(dimension), k) for k in range(degree + 1)
    )
    rows = [[own.count(j) for j in range(dimension)] for own in itertools.chain(*chosen)]
    return np.array(rows, np.int32).reshape(len(rows), dimension)


class Channel(NamedTuple):
    """A weighted least-squares problem that stands for one part of y's likelihood."""

    response: Floats
    weights: Floats
    # Of the rows, that measure a common factor of the variances. 0 if the weights are exact.
    noise_share: float = 1


class Link(NamedTuple):
    """Its costs are in nats."""

    terms: Terms
    coefficients: Floats
    strengths: Floats
    noise_share: float
    noise: float
    degrees: float  # of freedom
    misfit: float  # minus the log evidence of its channel, up to a constant
    gain: float  # in log evidence, over a constant link
    penalty: float  # minus the log prior of the coefficients
    occam: float  # the price of having been free to take others

    def __call__(self, scores: Floats) -> Floats:
        return _core.evaluate_links(self.terms.factors, scores, self.coefficients[np.newaxis])[0][0]

    def slopes(self, scores: Floats) -> Floats:
        coefficients = self.coefficients[np.newaxis]
        return _core.evaluate_links(self.terms.factors, scores, coefficients, slopes=True)[1]

    def stretched(self, factor: float) -> "Link":
        return self._replace(
            coefficients=factor * self.coefficients, penalty=factor**2 * self.penalty
        )


def solve_link(
    terms: Terms, products: Floats, strengths: Floats, noise_share: float, size: float, rounds: int
) -> tuple[Link, Floats]:
    """The link, and the products with its terms swept out. `size` counts independent rows."""
    size *= noise_share
    swept, strengths, determinant, degrees, penalty = _core.fit_link(
        products, terms.shapes, strengths, size or None, rounds
    )
    m = len(terms.factors)
    left, weight = swept.item(m, m), products.item(0, 0) or 1
    total = max(products.item(m, m) - products.item(0, m) ** 2 / weight, left)
    noise, misfit, gain = 1.0, left, total - left
    if noise_share:
        noise, misfit, gain = left / size, size * math.log(left), size * math.log(total / left)
    misfit, gain, occam = (misfit + determinant) / 2, (gain - determinant) / 2, determinant / 2
    costs = misfit, gain, penalty / noise / 2, occam
    return Link(terms, swept[:m, m], strengths, noise_share, noise, degrees, *costs), swept


def fit_link(
    terms: Terms, scores: Floats, channel: Channel, strengths: Floats, size: float, rounds: int
) -> Link:
    """`rounds` counts the steps towards the likeliest strengths."""
    products = _core.link_products(terms.factors, scores, channel.response, channel.weights)
    return solve_link(terms, products, strengths, channel.noise_share, size, rounds)[0]

"""A smooth function from the scores to y, or to the log odds of its classes.

It is a line, plus a cubic smoothing spline of each score, plus products of the first scores. Each
of the three parts has a normal prior, whose variance is chosen by marginal likelihood and may be 0.
After `ForwardSDR` the last two parts are those of its own links: a polynomial, and local terms.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from csdr._forward.links import terms_of
from csdr._forward.model import MAIN_TERMS
from csdr._native import _core
from csdr._support.typing import Floats, Indices, Labels, totals_by

WAVES = np.arange(1, 13)  # the spline's prior leaves the next under 1% of the first
CURVED, CROSSED, CROSSED_WAVES = 6, 3, 3  # how many scores get splines and products
# Shares of the training range by which a score, and a predicted y, may pass it. Without them one
# far row of a spectrum took R^2 below -1.
SCORE_MARGIN, Y_MARGIN = 0.5, 0.1
# The variances that are tried for the line, the splines and the products, in units of the noise.
VARIANCES = np.array(
    list(itertools.product([1, 10, 100, 1e3, 1e6], *[[0, 0.1, 1, 10, 100, 1e4]] * 2))
)
COST = 2  # in nats, of each curved part; 1 to 3 did alike on real tasks
CHUNK_ROWS = 1 << 14
GRID_STEPS = 256  # along a score; pooling then moves a probability by under 0.001


class Curves(NamedTuple):
    """The terms of the link, for scores that have these centres, spreads and ranges."""

    centre: Floats
    spread: Floats
    low: Floats
    high: Floats
    factors: Labels | None = None  # of ForwardSDR's terms, if they serve in place of the splines
    scales: Floats | None = None  # of those, in the polynomial and in the local part

    @classmethod
    def of(cls, scores: Floats, weights: Floats, forward: bool) -> "Curves":
        centre = np.average(scores, axis=0, weights=weights)
        spread = np.sqrt(np.average((scores - centre) ** 2, axis=0, weights=weights))
        spread = np.where(spread > 0, spread, 1)
        low = scores.min(axis=0)
        curves = cls(centre, spread, low, np.maximum(scores.max(axis=0), low + spread))
        if not forward:
            return curves
        factors, shapes = terms_of(scores.shape[1], MAIN_TERMS)
        variances = np.array([shapes[1] + shapes[2] / 10, shapes[3] + shapes[4] / 10]) / 100
        return curves._replace(factors=factors, scales=np.sqrt(variances))

    def parts(self, scores: Floats) -> list[Floats]:
        width = self.high - self.low
        place = np.clip((scores - self.low) / width, -SCORE_MARGIN, 1 + SCORE_MARGIN)
        line = (self.low + place * width - self.centre) / self.spread
        if self.factors is not None and self.scales is not None:
            # Past the range only the line goes on, here too.
            inside = (np.clip(scores, self.low, self.high) - self.centre) / self.spread
            terms = _core.evaluate_links(self.factors, inside, np.eye(len(self.factors)))[0].T
            return [line, *(terms[:, own > 0] * own[own > 0] for own in self.scales)]
        # The spline's prior is diagonal in sines. Past the range only the line goes on.
        waves = np.sin(np.pi * WAVES * np.clip(place[:, :CURVED, np.newaxis], 0, 1)) / WAVES**2
        factors = [
            np.column_stack([2 * place[:, k] - 1, waves[:, k, :CROSSED_WAVES]])
            for k in range(min(scores.shape[1], CROSSED))
        ]
        products = [
            (first[:, :, np.newaxis] * second[:, np.newaxis]).reshape(len(line), -1)
            for first, second in itertools.combinations(factors, 2)
        ]
        return [line, waves.reshape(len(line), -1), np.hstack([line[:, :0], *products])]

    def terms(self, scores: Floats) -> Iterator[tuple[slice, Floats]]:
        """A bounded number of rows at a time."""
        for start in range(0, len(scores), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            yield rows, np.hstack(self.parts(scores[rows]))

    def part_of_term(self) -> Indices:
        sizes = [part.shape[1] for part in self.parts(self.centre[np.newaxis])]
        return np.arange(len(sizes)).repeat(sizes)


class Link(NamedTuple):
    curves: Curves
    coefficients: Floats  # (terms, outputs)
    intercept: Floats
    least: float = -np.inf
    most: float = np.inf

    def __call__(self, scores: Floats) -> Floats:
        parts = [terms @ self.coefficients for _, terms in self.curves.terms(scores)]
        return np.clip(np.concatenate(parts) + self.intercept, self.least, self.most)


def _candidates(curves: Curves) -> tuple[Floats, Floats, Floats]:
    """Each candidate's variances, its standard deviation for each term, and its log chance."""
    parts = curves.part_of_term()
    distinct = VARIANCES[(VARIANCES[:, 2] == 0) | (parts[-1] == 2)]
    return distinct, np.sqrt(distinct[:, parts]), -COST * np.count_nonzero(distinct[:, 1:], axis=1)


def _moments(curves: Curves, scores: Floats, ys: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each column of y and its weights: the means of the terms and y, and their products."""
    size = len(curves.part_of_term()) + 1
    sums, products = np.zeros((ys.shape[1], size)), np.zeros((ys.shape[1], size, size))
    for rows, terms in curves.terms(scores):
        for k, (y, roots) in enumerate(zip(ys[rows].T, np.sqrt(weights[rows].T), strict=True)):
            both = np.column_stack([terms, y]) * roots[:, np.newaxis]
            sums[k] += roots @ both
            products[k] += both.T @ both
    means = sums / weights.sum(axis=0)[:, np.newaxis]
    return means, products - sums[:, :, np.newaxis] * means[:, np.newaxis]


def _posteriors(products: Floats, scales: Floats) -> tuple[Floats, Floats, Floats]:
    """For each candidate: the coefficients, the sum of squares they explain, and a determinant."""
    precision = products[:-1, :-1] * scales[:, :, np.newaxis] * scales[:, np.newaxis]
    precision += np.eye(scales.shape[1])
    pull = (products[-1, :-1] * scales)[:, :, np.newaxis]
    coefficients = np.linalg.solve(precision, pull)[:, :, 0] * scales
    return coefficients, coefficients @ products[-1, :-1], np.linalg.slogdet(precision)[1]


def fit_mean(scores: Floats, y: Floats, weights: Floats, *, forward: bool = False) -> Link:
    """The posterior mean over all the candidates. The weights add up to the number of rows."""
    curves, centre = Curves.of(scores, weights, forward), np.average(y, weights=weights)
    span = np.ptp(y)
    scaled = (y - centre) / span
    weights = weights * _trust_in_normality(scores - curves.centre, scaled, weights)
    (mean,), (products,) = _moments(curves, scores, scaled[:, np.newaxis], weights[:, np.newaxis])
    _, scales, chances = _candidates(curves)
    coefficients, explained, determinants = _posteriors(products, scales)
    left = np.maximum(1 - explained / products[-1, -1], 1e-12)
    chances = softmax(chances - (determinants + (weights.sum() - 1) * np.log(left)) / 2)
    best = span * chances @ coefficients
    bounds = float(y.min() - Y_MARGIN * span), float(y.max() + Y_MARGIN * span)
    return Link(curves, best[:, np.newaxis], np.array([centre - mean[:-1] @ best]), *bounds)


def _trust_in_normality(scores: Floats, y: Floats, weights: Floats) -> float:
    """A power for the likelihood, which would take a few far residuals for a curve.

    It is the standard deviation of a squared normal residual over that of these.
    """
    roots = np.sqrt(weights)
    slope = np.linalg.lstsq(scores * roots[:, np.newaxis], y * roots)[0]
    squares = (y - scores @ slope) ** 2 + _core.EXACT_FIT * np.average(y**2, weights=weights)
    kurtosis = np.average(squares**2, weights=weights) / np.average(squares, weights=weights) ** 2
    return float(np.sqrt(2 / max(kurtosis - 1, 2)))


def fit_odds(scores: Floats, classes: Indices, weights: Floats, *, forward: bool = False) -> Link:
    """Logistic regression under the candidate that Laplace's approximation favours."""
    most_rounds = 6  # each changes one part's variance
    curves = Curves.of(scores, weights, forward)
    shares = np.bincount(classes, weights) / weights.sum()
    scores, classes, weights = _pooled(curves, scores, classes, weights)
    variances, scales, chances = _candidates(curves)
    link = Link(curves, np.zeros((scales.shape[1], len(shares))), np.log(shares))
    tried: list[int] = []
    for _ in range(most_rounds):
        near = np.flatnonzero((variances != variances[tried[-1] if tried else 0]).sum(axis=1) <= 1)
        evidence = _log_evidence(link, scores, classes, weights, scales[near])
        choice = int(near[(chances[near] + evidence).argmax()])
        if choice in tried:
            break
        tried.append(choice)
        link = _logistic(curves, scores, classes, weights, scales[choice])
    return link


def _pooled(
    curves: Curves, scores: Floats, classes: Indices, weights: Floats
) -> tuple[Floats, Indices, Floats]:
    """Of very many rows, those of one class in one cell of a fine grid stand as their mean."""
    steps, dimension = GRID_STEPS, scores.shape[1]
    if len(scores) <= CHUNK_ROWS or dimension > CROSSED:
        return scores, classes, weights
    places = ((scores - curves.low) / (curves.high - curves.low) * (steps - 1)).astype(np.intp)
    keys = np.ravel_multi_index((classes, *places.T), (classes.max() + 1, *[steps] * dimension))
    _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
    totals = totals_by(cells, weights)
    means = np.column_stack([totals_by(cells, weights * own) / totals for own in scores.T])
    return means, classes[first], totals


def _log_evidence(
    link: Link, scores: Floats, classes: Indices, weights: Floats, scales: Floats
) -> Floats:
    """By the quadratic expansion about this link of each class's likelihood against the rest."""
    odds, total = link(scores), np.zeros(len(scales))
    chances, own = softmax(odds, axis=1), np.arange(odds.shape[1] == 2, odds.shape[1])
    variance = np.maximum(chances * (1 - chances), 1e-9)[:, own]
    working = odds[:, own] + ((classes[:, np.newaxis] == own) - chances[:, own]) / variance
    for products in _moments(link.curves, scores, working, weights[:, np.newaxis] * variance)[1]:
        _, explained, determinants = _posteriors(products, scales)
        total += (explained - determinants) / 2
    return total


def _logistic(
    curves: Curves, scores: Floats, classes: Indices, weights: Floats, scales: Floats
) -> Link:
    used, count = scales > 0, classes.max() + 1
    terms = np.concatenate([own[:, used] * scales[used] for _, own in curves.terms(scores)])
    solver = "newton-cholesky" if count * used.sum() < 500 else "newton-cg"
    model = LogisticRegression(solver=solver, tol=1e-9, max_iter=200).fit(terms, classes, weights)
    coefficients, intercept = np.zeros((len(scales), count)), np.zeros(count)
    # With two classes there is one row of coefficients, the second class's.
    coefficients[used, -len(model.coef_) :] = model.coef_.T * scales[used, np.newaxis]
    intercept[-len(model.coef_) :] = model.intercept_
    return Link(curves, coefficients, intercept)

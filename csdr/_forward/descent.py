"""Gauss-Newton steps on the directions, with each link projected out.

The directions are orthonormal rows on the Z scale. Their prior is the law of the span of normal
vectors, whose precision is diagonal there.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from csdr._forward.links import Channel, Link, Noise, Terms, fit_link, solve_link, terms_of
from csdr._forward.rows import Rows
from csdr._native import _core
from csdr._support.progress import Progress
from csdr._support.typing import Floats

LENGTHS = 1, 0.4, 0.1  # of a step, in the order in which they are tried
# MacKay's rule gives the prior a pull of 1 for each coordinate that the data determine. But the
# link's slope is not shrunk for the directions' error, as ridge regression's would be, so it needs
# more. On real tasks at 200 rows, 1 had 7% more regret than this, and 3 no less.
PULL = 2


class Problem(NamedTuple):
    rows: Rows
    size: float  # in independent rows
    precision: Floats
    noise: Noise
    threads: int
    progress: Progress | None

    def terms(self, dimension: int, budget: int) -> Terms:
        return terms_of(dimension, budget, self.noise)

    def log_volume(self, basis: Floats) -> float:
        """Of the directions, as the prior measures lengths."""
        return float(np.linalg.slogdet(basis * self.precision @ basis.T)[1]) / 2


class Equations(NamedTuple):
    """The normal equations of the directions, which are flattened row after row."""

    links: list[Link]
    drifts: list[Floats]  # by how much each link's coefficients fall as the directions move
    covariances: list[Floats]  # of each link's coefficients, in units of its noise
    information: Floats
    gradient: Floats


def products_of(
    rows: Rows, basis: Floats, links: list[Link], channels: list[Channel], threads: int = 1
) -> list[Floats]:
    """Of each link's terms, its response, and its derivatives with respect to the directions."""
    scores = rows.scores(basis)
    return [
        _core.link_products(
            link.terms.factors, scores, *channel[:2], link.coefficients, rows.Z, len(basis), threads
        )
        for link, channel in zip(links, channels, strict=True)
    ]


def solve_links(
    links: list[Link], products: list[Floats], size: float, rounds: int = 2
) -> Equations:
    solved, drifts, covariances, total = [], [], [], np.zeros(())
    for old, own in zip(links, products, strict=True):
        link, swept = solve_link(old.terms, own, old.strengths, old.noise_share, size, rounds)
        m = len(link.coefficients)
        total = total + swept[m:, m + 1 :] / link.noise
        solved.append(link)
        drifts.append(swept[:m, m + 1 :])
        covariances.append(swept[:m, :m])
    return Equations(solved, drifts, covariances, total[1:], total[0])


class Step(NamedTuple):
    """Matrices are in coordinates along `away`, for one direction after another."""

    move: Floats
    decrease: float  # in nats, that it promises
    known: float  # how many coordinates the data determine
    away: Floats  # orthonormal rows, orthogonal to the directions
    information: Floats
    gradient: Floats
    prior: Floats  # its precision, for each unit of pull
    covariance: Floats  # of the posterior

    def blocks(self) -> Floats:
        return self.information.reshape(2 * (len(self.move), len(self.away)))

    def by_direction(self) -> tuple[Floats, Floats]:
        """The mean information of a coordinate, from the least, and the mixtures that have it."""
        sizes, mixtures = np.linalg.eigh(np.einsum("ajbj->ab", self.blocks()) / len(self.away))
        return sizes, mixtures.T


def _pull(basis: Floats, known: float) -> float:
    return PULL * (1 + known / len(basis))


def newton_step(basis: Floats, equations: Equations, precision: Floats, known: float) -> Step:
    """`known` is that of the step before."""
    (d, r), pull = basis.shape, _pull(basis, known)
    size, away, pulled = d * (r - d), complement(basis), basis * precision
    half = (equations.information.reshape(d * d * r, r) @ away.T).reshape(d, r, size)
    information = (away @ half).reshape(size, size)
    gradient = equations.gradient.reshape(d, r) @ away.T
    strength, spread = _inverse(pulled @ basis.T), away * precision @ away.T
    prior = (strength[:, None, :, None] * spread[:, np.newaxis]).reshape(size, size)
    slope = (gradient - pull * strength @ pulled @ away.T).ravel()
    covariance = _inverse(information + pull * prior)
    move = covariance @ slope
    known = min(max(float(np.vdot(covariance, information)), 0), size)
    return Step(
        move.reshape(d, -1) @ away,
        float(move @ slope) / 2,
        known,
        away,
        information,
        gradient.ravel(),
        prior,
        covariance,
    )


def _inverse(positive: Floats) -> Floats:
    """Rounding can leave it singular, as when the fit is exact."""
    if not positive.size:
        return positive
    factor, failed = lapack.dpotrf(positive)
    if failed:
        values, vectors = np.linalg.eigh(positive)
        return vectors / np.maximum(values, 1e-14 * np.abs(values).max() + 1e-100) @ vectors.T
    root = lapack.dtrtri(factor, overwrite_c=True)[0]
    return root @ root.T


def complement(basis: Floats) -> Floats:
    return lapack.dgesdd(basis)[2][len(basis) :]


def orthonormal(rows: Floats) -> Floats:
    """The nearest orthonormal rows, so that the links still fit."""
    left, _, right, _ = lapack.dgesdd(rows, full_matrices=False)
    return left @ right


class Descent(NamedTuple):
    basis: Floats
    links: list[Link]
    step: Step
    gain: float  # in nats


def descend(
    problem: Problem, basis: Floats, links: list[Link], channels: list[Channel], last: Step | None
) -> Descent:
    """One step, with the channels held fixed. The links need only be near their best."""
    rows, known = problem.rows, last.known if last else min(basis.size, problem.size) / PULL
    # The noise is measured on the rows that the directions leave, or they would fit every row.
    size, pull = max(problem.size - known, 1), _pull(basis, known)
    equations = solve_links(links, products_of(rows, basis, links, channels, problem.threads), size)
    step, links = newton_step(basis, equations, problem.precision, known), equations.links
    if problem.progress:
        problem.progress(1)

    def cost(basis: Floats, links: list[Link]) -> float:
        return math.fsum(link.misfit for link in links) + pull * problem.log_volume(basis)

    before = cost(basis, links)
    for length in LENGTHS if step.decrease > 1e-3 else ():
        moved = orthonormal(basis + length * step.move)
        scores = rows.scores(moved)
        after = [
            fit_link(link.terms, scores, channel, link.strengths, size, 0)
            for link, channel in zip(links, channels, strict=True)
        ]
        if (gain := before - cost(moved, after)) > 0:
            return Descent(moved, after, step, gain)
    return Descent(basis, links, step, 0.0)

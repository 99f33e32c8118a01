"""The directions without their prior, and the sandwich estimate of their covariance."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from csdr._forward.descent import Equations, Problem, newton_step, orthonormal, solve_links
from csdr._forward.events import Times
from csdr._forward.family import Part, live_links, with_live_links
from csdr._forward.links import Link, fit_link
from csdr._forward.model import Model
from csdr._forward.prior import standard_columns
from csdr._forward.rows import Rows, over_chunks
from csdr._forward.whole import Passed
from csdr._inference.wald import Sandwich
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.typing import Floats, totals_by

MOST_UNITS = 2048  # further clusters are pooled, to bound the memory
# Rows for each fitted number: with fewer there are no tests; below the second the curvature is
# measured again; and past the third, leverage would add under 1% to the variance.
LEAST_ROWS, FEW_ROWS, AMPLE_ROWS = 3, 30, 200
# Each part of a link's prior gets at least this share of the strongest. With none, a column near
# the square of a score had half its true standard error.
SUPPLE = 0.1
MOST_LEVERAGE = 0.75  # the bound of Fay and Graubard (2001)


@dataclass(frozen=True)
class Influence:
    """Measures each row's part in the gradient, in coordinates of unit information."""

    basis: Floats
    parts: list[Part]
    equations: Equations
    to_unit: Floats
    with_leverage: bool
    copy: float | None  # the weight of one observation, if a row stands for several
    units: int | None  # of clusters

    def __call__(self, rows: Rows) -> Floats:
        """The sum of the outer products or, if there are clusters, each one's sum."""
        scores, (n, d) = rows.scores(self.basis), (len(rows.Z), len(self.basis))
        parts = [part.at(scores) for part in self.parts]
        copies = np.ones(n) if self.copy is None else rows.weights / self.copy
        total = np.zeros(())
        links, drifts, covariances, *_ = self.equations
        for k, (old, channel) in enumerate(zip(*live_links(rows, parts), strict=True)):
            link, drift, covariance = links[k], drifts[k], covariances[k]
            slopes, weights = old.slopes(scores)[:, :d], channel.weights / link.noise
            own = (slopes[:, :, np.newaxis] * rows.Z[:, np.newaxis]).reshape(n, -1)
            own -= _core.evaluate_links(link.terms.factors, scores, drift.T)[0].T
            residuals = channel.response - link(scores)
            if self.with_leverage:
                leverage = weights / copies * ((own @ self.to_unit) ** 2).sum(axis=1)
                terms = _core.evaluate_links(link.terms.factors, scores, np.eye(len(drift)))[0]
                leverage += channel.weights / copies * (covariance @ terms * terms).sum(axis=0)
                residuals /= 1 - np.minimum(leverage, MOST_LEVERAGE)
            own *= (weights * residuals / (1 if self.units else np.sqrt(copies)))[:, np.newaxis]
            total = total + own if total.ndim else own
        if rows.clusters is None:
            return total.T @ total
        assert self.units is not None
        places = rows.clusters % self.units, np.arange(n)
        return csr_array((np.ones(n), places), (self.units, n)) @ total


def sandwich_of(sample: Sample, passed: Passed, searched: Model) -> Sandwich | None:
    """None if the rows do not determine the directions without a prior."""
    problem, reader, _, (basis, parts, last, _), products = passed
    assert last is not None
    (d, r), size = basis.shape, sample.design.size
    links = [_supple(link) for part in parts for link in part.links if link]
    equations = solve_links(links, products, max(sample.independent_rows() - last.known, 1), 0)
    step = newton_step(basis, equations, problem.precision, last.known)
    fitted = len(step.gradient) + sum(link.degrees for link in equations.links)
    if d == r or sample.n < LEAST_ROWS * fitted:
        return None
    values, vectors = np.linalg.eigh(step.information)
    if values[0] <= _core.NULL_EIGENVALUE * values[-1]:
        return None
    to_unit = np.kron(np.eye(d), step.away.T) @ (vectors / np.sqrt(values))
    clusters, units, free = sample.design.clusters, None, sample.n
    if clusters is not None:
        units = min(int(clusters.max()) + 1, MOST_UNITS)
        sizes = totals_by(clusters % units, sample.design.weights)
        free = sizes.sum() ** 2 / (sizes @ sizes)
    copy = reader.unit if size.repeats and sample.design.weights is not None else None
    few = sample.independent_rows() < AMPLE_ROWS * fitted
    total = over_chunks(
        sample, reader, Influence(basis, parts, equations, to_unit, few, copy, units)
    )
    if units:
        total = (total - total.mean(axis=0)) @ to_unit
        middle = total.T @ total * free / max(free - 1, 1)
    else:
        middle = to_unit.T @ total @ to_unit
    for link, drift in zip(equations.links, equations.drifts, strict=True):
        # The link's prior pulls on the directions too, where a change of link can mimic theirs.
        variances = link.noise * (link.strengths @ link.terms.shapes)[1:, np.newaxis]
        pull = drift[1:] @ to_unit / np.sqrt(variances)
        middle += pull.T @ pull
    spreads, axes = np.linalg.eigh(middle)
    noise = (to_unit @ (axes * np.sqrt(spreads.clip(0)))).T.reshape(-1, d, r)
    move = (to_unit @ (equations.gradient @ to_unit)).reshape(d, r)
    if problem.size < FEW_ROWS * fitted or any(isinstance(own.family, Times) for own in parts):
        noise = _widening(problem, searched, standard_columns(sample.whitened).sum(axis=1)) @ noise
    return Sandwich(sample.whitened.root, basis + move, noise, float(free))


def _supple(link: Link) -> Link:
    """A link that the evidence has kept stiff would credit the directions with its own shape."""
    return link._replace(strengths=np.maximum(link.strengths, SUPPLE * link.strengths.max()))


def _widening(problem: Problem, model: Model, towards: Floats) -> Floats:
    """A matrix that widens the errors of the directions along which the likelihood is flatter.

    The information at the estimate overstates it where the links fit noise, and ignores a baseline
    hazard. So the likelihood is measured as far away as the truth is expected to lie. Any
    `towards` will do that is the same for the same data.
    """
    assert model.step is not None
    rows, away, information = problem.rows, model.step.away, model.step.blocks()

    def cost(move: Floats) -> float:
        scores, parts = rows.scores(orthonormal(model.basis + move)), model.parts
        for _ in range(2):
            links = [
                fit_link(link.terms, scores, channel, link.strengths, problem.size, 0)
                for link, channel in zip(*live_links(rows, parts), strict=True)
            ]
            parts = with_live_links(rows, scores, parts, links)
        return sum(part.cost for part in parts)

    here, factors = cost(0 * model.basis), []
    turn = model.step.by_direction()[1]
    for mixture in turn:
        values, vectors = np.linalg.eigh(np.einsum("a,ajbk,b->jk", mixture, information, mixture))
        pattern = vectors.T @ away @ towards
        pattern *= np.sqrt(len(away) / (pattern @ pattern + 1e-300) / values.clip(1e-6))
        move = np.outer(mixture, vectors @ pattern @ away)
        factors.append(
            len(away) / np.clip(cost(move) + cost(-move) - 2 * here, len(away) / 10, len(away))
        )
    return turn.T * factors @ turn

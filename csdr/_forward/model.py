"""Directions with their links: fitting the links, refining both, and the evidence for them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from csdr._forward.descent import Problem, Step, descend
from csdr._forward.family import SIDE_EVIDENCE, Family, Part, live_links, with_live_links
from csdr._forward.links import FIRST_STRENGTHS, Link, fit_link
from csdr._support.typing import Floats

# Budgets of terms. On the tuning models 28 for a main link had 7% more error, and 70 no less at
# 1,000 rows. Side links did alike with 6 to 21.
MAIN_TERMS, MAIN_TERMS_FOR_MANY_ROWS, MANY_ROWS, SIDE_TERMS = 45, 70, 2000, 10
# Nats that a step must gain. A gain of 1/2 moves the directions by one standard error in all.
TOLERANCE = 0.15
# From this step on, the evidence is watched. With many columns the steps can go on fitting noise,
# or swing between two sets of weights. At 1,000 x 80 stopping them halves the time, and takes 4%
# off the error; watching from 3, or waiting for 7, did alike.
WATCHED_FROM, PATIENCE = 6, 4


class Model(NamedTuple):
    basis: Floats
    parts: list[Part]
    step: Step | None = None  # the last that was taken
    converged: bool = True

    @property
    def cost(self) -> float:
        """Minus the log evidence, given the directions."""
        return sum(part.cost for part in self.parts)


def relink(
    problem: Problem, basis: Floats, part: Part, n_side: int = 3, anew: bool = False
) -> Part:
    """One step on the main links and the first `n_side` others. `anew` forgets their priors."""
    rows, n_main = problem.rows, part.family.n_main
    main_terms = MAIN_TERMS if problem.size < MANY_ROWS else MAIN_TERMS_FOR_MANY_ROWS
    scores, links = rows.scores(basis), list[Link | None]([None] * len(part.links))
    for k, channel in enumerate(part.channels(rows)[: n_main + n_side]):
        old, budget = part.links[k], main_terms if k < n_main else SIDE_TERMS
        strengths = FIRST_STRENGTHS if anew or old is None else old.strengths
        link = fit_link(
            problem.terms(len(basis), budget), scores, channel, strengths, problem.size, 4
        )
        links[k] = link if k < n_main or link.gain > SIDE_EVIDENCE else None
    return part.with_links(rows, scores, links)


def settle(problem: Problem, basis: Floats, part: Part, families: list[Family]) -> Part:
    """Links for new directions, under the likeliest of this part's family and the others."""
    found, others = [], [own for own in families if own.form is not part.family.form]
    for own in part, *(Part.flat(family, problem.rows) for family in others):
        own = relink(problem, basis, own, 0, anew=True)
        found.append(relink(problem, basis, own, 1))
    if len(found) > 1:
        found = [relink(problem, basis, own, 1) if any(own.links[1:]) else own for own in found]
    return relink(problem, basis, min(found, key=lambda own: own.cost))


def refine(problem: Problem, model: Model, most_steps: int) -> Model:
    rows, best, least, best_count = problem.rows, None, math.inf, WATCHED_FROM
    for count in range(1, most_steps + 1):
        basis, links, step, gain = descend(
            problem, model.basis, *live_links(rows, model.parts), model.step
        )
        parts, still = (
            with_live_links(rows, rows.scores(basis), model.parts, links),
            gain < TOLERANCE,
        )
        if count <= 9 and (still or count % 3 == 0):  # later, a link could come and go for ever
            parts = [relink(problem, basis, part) for part in parts]
        before, model = model, Model(basis, parts, step)
        if still and before.cost - model.cost < 10 * TOLERANCE:
            return model
        if count >= WATCHED_FROM and (cost := total_cost(problem, model)) < least - TOLERANCE:
            best, least, best_count = model, cost, count
        if best and count == best_count + PATIENCE:
            return best
    return model._replace(converged=False)


def total_cost(problem: Problem, model: Model) -> float:
    """Minus the log evidence for this many directions, by Laplace's approximation."""
    if model.step is None:
        return model.cost
    d, r = model.basis.shape
    sizes = np.arange(1, r + 1)
    spheres = sizes / 2 * math.log(math.pi) - gammaln(sizes / 2)
    subspaces = spheres[r - d :].sum() - spheres[:d].sum()  # the log volume of all of them
    curvature = np.linalg.slogdet((model.step.information + r * model.step.prior) / (2 * math.pi))[
        1
    ]
    unlikely = r * problem.log_volume(model.basis) - d / 2 * np.log(problem.precision).sum()
    return float(model.cost + subspaces + curvature / 2 + unlikely)

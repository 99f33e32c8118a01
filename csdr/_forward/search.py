"""The search for the directions, which adds one at a time."""

import math
from typing import NamedTuple

import numpy as np

from csdr._forward.descent import Problem
from csdr._forward.events import Classes
from csdr._forward.family import Family, Part
from csdr._forward.model import Model, refine, relink, settle, total_cost
from csdr._forward.spikes import OffSpikes
from csdr._forward.starts import (
    best_start,
    further_directions,
    gradient_directions,
    kernel_span,
    residuals_of,
)
from csdr._support.typing import Floats

MOST_DIMENSIONS = 8  # a quadratic in more scores has over 50 terms
# The log Bayes factor that a direction needs. 1 to 3 did alike on the tuning models.
DIRECTION_EVIDENCE = 2
# With fewer rows a column, half of a product of two scores does not show, so the search looks one
# direction further. On Xia's model at 200 x 10 it otherwise stopped at 2 of 4 in most runs.
FEW_ROWS = 50
CLEAR_DIRECTION = 50  # times the information that chance gives one, which spares it a check
MOST_STEPS, PASSING_STEPS = 100, 1  # for the dimension that is kept, and for one on the way to it


class Found(NamedTuple):
    model: Model
    cost: float  # minus the log posterior of its dimension
    supported: int  # the most directions that the evidence has favoured so far
    least_cost: float
    deviance: float = math.inf  # that those directions leave


class Search(NamedTuple):
    problem: Problem
    choices: list[list[Family]]  # for each column of y, the safest last
    guesses: list[Floats]
    columns: Floats  # of X, standardised, as directions of Z
    most: int = MOST_DIMENSIONS  # that may be found, if no number is wanted

    @property
    def trend(self) -> Floats:
        """The first direction of the soft envelope, which is the first guess."""
        return self.guesses[0][0]

    def run(self, wanted: int | None) -> Found:
        """With no number wanted, it stops when the evidence does, but finds at least one."""
        problem, rank = self.problem, len(self.problem.precision)
        model = without_directions(problem, [own[-1] for own in self.choices])
        residuals, main = residuals_of(problem.rows, model)
        guess = gradient_directions(
            problem.rows, residuals[main], kernel_span(problem.rows, residuals, self.columns)
        )
        search = self._replace(guesses=[*self.guesses, guess])
        cost = sum(
            min(own.cost for own in [part, *without_directions(problem, families[:-1]).parts])
            for part, families in zip(model.parts, self.choices, strict=True)
        )
        found = Found(model, cost, 0, cost)
        if wanted:
            for d in range(1, wanted + 1):
                found = search.grown(found, fully=d == wanted)
            return search._confirmed(found)
        best = found = search.grown(found, fully=True)
        patience = 2 if best.supported and problem.size < FEW_ROWS * rank else 1
        while len(found.model.basis) < min(rank, self.most, found.supported + patience):
            found = search.grown(found, fully=True)
            best = found if found.supported == len(found.model.basis) else best
        return best._replace(supported=min(best.supported, self.most))

    def grown(self, found: Found, *, fully: bool) -> Found:
        problem, model, d = self.problem, found.model, len(found.model.basis) + 1
        further = further_directions(
            problem.rows, model.basis, residuals_of(problem.rows, model)[0]
        )
        starts = [np.vstack([model.basis, own]) for own in further]
        basis = best_start(problem, model, starts + [g[:d] for g in self.guesses if len(g) >= d])
        model, cost = self._fitted(basis, model, fully=fully)
        rank = len(problem.precision)
        more, fewer = (_overfit(k * (rank - k), found.deviance) for k in (d, found.supported))
        if cost + more - fewer < found.least_cost:
            return Found(model, cost, d, cost, _deviance(problem, model))
        return found._replace(model=model, cost=cost)

    def _fitted(self, basis: Floats, near: Model, *, fully: bool) -> tuple[Model, float]:
        parts = [
            settle(self.problem, basis, part, families if fully else [])
            for part, families in zip(near.parts, self.choices, strict=True)
        ]
        model = refine(self.problem, Model(basis, parts), MOST_STEPS if fully else PASSING_STEPS)
        return model, total_cost(self.problem, model) + DIRECTION_EVIDENCE * len(basis)

    def _confirmed(self, found: Found) -> Found:
        """The model before the last was only passed through, so beating it proves little."""
        basis, step = found.model.basis, found.model.step
        assert step is not None
        if len(basis) == 1 or not len(step.away):
            return found
        sizes, turn = step.by_direction()
        if sizes[0] > CLEAR_DIRECTION * (len(step.away) + 3):
            return found
        cost = self._fitted(turn[1:] @ basis, found.model, fully=True)[1]
        return found if found.cost < cost else found._replace(supported=len(basis) - 1)


def _deviance(problem: Problem, model: Model) -> float:
    """What is left to fit, if y has classes. A row that has a number too adds 1."""
    of_classes, others = 0.0, 0.0
    for family, _, _, cost in model.parts:
        own, share = (family.family, family.share) if isinstance(family, OffSpikes) else (family, 1)
        if isinstance(own, Classes):
            of_classes += 2 * cost
        else:
            others += share * problem.size
    return of_classes + others if of_classes else math.inf


def _overfit(coordinates: int, deviance: float) -> float:
    """Half of Hurvich and Tsai's (1989) correction, with the deviance for the rows.

    Where classes are nearly separated, Laplace's approximation misses that a further direction can
    fit the few rows in doubt. Without this up to 70% of fits kept one; with all of it, true ones
    were lost at ten rows a column.
    """
    return coordinates * (coordinates + 1) / max(deviance - coordinates - 1, 1) / 2


def without_directions(problem: Problem, families: list[Family]) -> Model:
    basis, parts = np.zeros((0, len(problem.precision))), []
    for family in families:
        part = relink(problem, basis, Part.flat(family, problem.rows), 0)
        parts.append(relink(problem, basis, part, family.n_side if problem.noise else 0))
    return Model(basis, parts)

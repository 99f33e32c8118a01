"""The families that each column of y may follow."""

import numpy as np

from csdr._data.variables import Variable, as_numbers
from csdr._forward.descent import Problem
from csdr._forward.events import Classes, Times, law_of_counts
from csdr._forward.family import Family
from csdr._forward.model import settle
from csdr._forward.numbers import Mean, Numbers, laws_of_numbers
from csdr._forward.search import DIRECTION_EVIDENCE, Search, without_directions
from csdr._support.typing import Floats

MOST_SURE_CLASSES = 4  # so few codes lose little if their order is ignored


def families_of(
    problem: Problem, column: int, y: Variable, guess: Floats, *, of_mean: bool
) -> list[Family]:
    """Codes are numbers if that explains more along the guessed directions, and else classes."""
    rows, count = problem.rows, len(np.unique(problem.rows.y[column]))
    if y.censored:
        return [Times.of(rows, column)]
    levels = None
    if y.levels is not None:
        levels = np.arange(len(y.levels), dtype=float) if y.declared else as_numbers(y.levels)
        if levels is not None and not (np.isfinite(levels).all() and (np.diff(levels) > 0).all()):
            levels = None
    is_labels = y.levels is not None and levels is None
    if count <= 2 or is_labels or (y.levels and count <= MOST_SURE_CLASSES and not of_mean):
        return [Classes.of(rows, column)]
    plain, ranked = laws_of_numbers(rows, column, levels)
    numbers: list[Family] = [plain, *law_of_counts(rows, plain.scale), ranked]
    if y.levels is None or of_mean:
        return numbers

    def gain(family: Family) -> float:
        (part,) = without_directions(problem, [family]).parts
        return part.cost - settle(problem, guess[:2], part, []).cost

    classes = Classes.of(rows, column)
    return numbers if gain(numbers[-1]) > gain(classes) + DIRECTION_EVIDENCE else [classes]


def for_the_mean(search: Search) -> Search:
    """Least squares for each numeric column, weighted by the spread that a first search finds."""
    model = search._replace(choices=[own[:1] for own in search.choices]).run(None).model
    choices: list[list[Family]] = [
        [Mean(family.scale, model.basis, links[1]) if isinstance(family, Numbers) else family]
        for family, links, _, _ in model.parts
    ]
    return search._replace(choices=choices, guesses=[*search.guesses, model.basis])

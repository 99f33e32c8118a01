"""The families that each column of y may follow."""

import numpy as np

from csdr._data.variables import Variable, as_numbers
from csdr._forward.descent import Problem
from csdr._forward.events import Classes, Times, law_of_counts
from csdr._forward.family import Family
from csdr._forward.model import settle
from csdr._forward.numbers import Mean, Numbers, laws_of_numbers
from csdr._forward.rows import Rows
from csdr._forward.search import DIRECTION_EVIDENCE, Search, without_directions
from csdr._forward.spikes import OffSpikes, find_spikes, off_spikes
from csdr._support.typing import Floats

MOST_SURE_CLASSES = 4  # so few codes lose little if their order is ignored

# For each number fitted to the rows off the spikes. With 4, some errors at 100 rows were tripled.
ROWS_PER_NUMBER = 2


def parts_of(
    problem: Problem, column: int, y: Variable, guess: Floats, *, of_mean: bool
) -> list[list[Family]]:
    """For each part of this column's law, the families that it may follow."""
    rows, parts = problem.rows, list[list[Family]]()
    if y.censored or y.levels is not None or not len(spikes := find_spikes(rows, column)):
        return [_families_of(problem, column, y, guess, of_mean=of_mean)]
    for k, spike in enumerate(spikes):
        classes = Classes.of_one(off_spikes(rows, column, spikes[:k]), column, spike)
        parts.append([OffSpikes(classes, column, spikes[:k], 1)])
    rest = off_spikes(rows, column, spikes)
    size = rest.weights.sum()
    if size < ROWS_PER_NUMBER * (rows.Z.shape[1] + 4):  # a direction and a cubic
        return parts
    laws = _numeric_laws(rest, column, None)
    return [[OffSpikes(law, column, spikes, size / problem.size) for law in laws], *parts]


def _numeric_laws(rows: Rows, column: int, levels: Floats | None) -> list[Family]:
    plain, ranked = laws_of_numbers(rows, column, levels)
    return [plain, *law_of_counts(rows, plain.scale), ranked]


def _families_of(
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
    numbers = _numeric_laws(rows, column, levels)
    if y.levels is None or of_mean:
        return numbers

    def gain(family: Family) -> float:
        (part,) = without_directions(problem, [family]).parts
        return part.cost - settle(problem, guess[:2], part, []).cost

    classes = Classes.of(rows, column)
    return numbers if gain(numbers[-1]) > gain(classes) + DIRECTION_EVIDENCE else [classes]


def for_the_mean(search: Search, wanted: int | None) -> Search:
    """Least squares for each numeric column, weighted by the spread that a first search finds.

    Skewed errors would pass for directions, so it may find no more than y's whole law shows.
    """
    rows = search.problem.rows
    first = search._replace(choices=[own[:1] for own in search.choices]).run(None)
    choices, spiked, basis = list[list[Family]](), set(), first.model.basis
    for family, links, _, _ in first.model.parts:
        if not isinstance(family, OffSpikes):
            choices.append(
                [Mean(family.scale, basis, links[1]) if isinstance(family, Numbers) else family]
            )
        elif family.column not in spiked:
            spiked.add(family.column)
            choices.append([Mean(laws_of_numbers(rows, family.column, None)[0].scale, basis, None)])
    most = wanted or search.run(None).supported
    return search._replace(choices=choices, guesses=[*search.guesses, basis], most=most)

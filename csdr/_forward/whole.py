"""Passes over all the rows, which finish what a sample began and measure its noise."""

from functools import partial
from typing import NamedTuple

import numpy as np

from csdr._forward.descent import (
    Problem,
    newton_step,
    orthonormal,
    products_of,
    solve_links,
)
from csdr._forward.family import in_place_of, live_links
from csdr._forward.links import Link
from csdr._forward.model import Model, relink
from csdr._forward.rows import Reader, Rows, Subsample, over_chunks
from csdr._moments.sample import Sample
from csdr._support.typing import Floats

MOST_PASSES = 20
CLEAR = 3  # nats for each coordinate of the directions, of which noise gives about 1/2
# In nats for each coordinate of the directions. Sampling noise is worth 1/2, and the step that
# promises less than this is still taken.
TOLERANCE = 0.05


class Passed(NamedTuple):
    problem: Problem
    reader: Reader
    model: Model
    start: Model  # of the last pass
    products: list[Floats]  # that it gave, for each live link

    def has_signal(self) -> bool:
        """Whether all the rows show one, though the search's sample may not have."""
        gain = sum(link.gain for part in self.model.parts for link in part.links if link)
        return gain > CLEAR * (self.model.basis.size + 2)


def on_all_rows(sample: Sample, subsample: Subsample, problem: Problem, model: Model) -> Passed:
    """The families keep the parameters that the search gave them.

    If the search saw all the rows, one pass measures the model and does not move it.
    """
    reader, _, boosts = subsample
    reader = reader if problem.noise else reader._replace(w_slopes=None)
    if boosts is not None and np.ptp(boosts):
        model = _without_boosts(problem, model, boosts)
    model = model._replace(parts=[part._replace(values=np.zeros(0)) for part in model.parts])
    for _ in range(MOST_PASSES):
        start, last = model, model.step
        assert last is not None
        links = [link for part in model.parts for link in part.links if link]
        products = _products(sample, reader, model, links)
        equations = solve_links(links, products, max(sample.independent_rows() - last.known, 1))
        step = newton_step(start.basis, equations, problem.precision, last.known)
        if problem.progress:
            problem.progress(1)
        if boosts is None:
            return Passed(problem, reader, model._replace(step=step), start, products)
        if np.vdot(step.move, last.move) < -np.vdot(last.move, last.move) / 2:  # it overshot
            step = step._replace(move=step.move / 2)
        parts = [
            part._replace(links=own)
            for part, own in zip(
                model.parts, in_place_of(model.parts, equations.links), strict=True
            )
        ]
        model = Model(orthonormal(start.basis + step.move), parts, step)
        if step.decrease <= TOLERANCE * len(step.gradient):
            return Passed(problem, reader, model, start, products)
    return Passed(problem, reader, model._replace(converged=False), start, products)


def _without_boosts(problem: Problem, model: Model, boosts: Floats) -> Model:
    """The links for the classes' true shares. Each round moves a log odds by up to 2."""
    weights = problem.rows.weights / boosts
    rows = problem.rows._replace(weights=weights * (problem.size / weights.sum()))
    for _ in range(3 + int(np.log(boosts.max() / boosts.min()))):
        parts = [relink(problem._replace(rows=rows), model.basis, own) for own in model.parts]
        model = model._replace(parts=parts)
    return model


def _products(sample: Sample, reader: Reader, model: Model, links: list[Link]) -> list[Floats]:
    flat = over_chunks(sample, reader, partial(_flat_products, model))
    widths = [len(link.coefficients) + 1 + model.basis.size for link in links]
    parts = np.split(flat, np.cumsum(np.square(widths))[:-1])
    return [own.reshape(width, width) for own, width in zip(parts, widths, strict=True)]


def _flat_products(model: Model, rows: Rows) -> Floats:
    scores = rows.scores(model.basis)
    links, channels = live_links(rows, [part.at(scores) for part in model.parts])
    return np.concatenate([own.ravel() for own in products_of(rows, model.basis, links, channels)])

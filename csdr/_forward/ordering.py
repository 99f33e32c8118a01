"""A basis of the fitted subspace that a user can read: first the trend, then by information."""

import numpy as np

from csdr._design.kernels import KERNELS
from csdr._forward.descent import Problem, orthonormal
from csdr._forward.family import live_links
from csdr._forward.model import Model
from csdr._forward.prior import average_over_subsets
from csdr._moments.sample import Sample, Spectrum
from csdr._support.typing import Floats

CLEAR = 2  # times the chi-square that chance gives a fitted direction


def has_trend(sample: Sample, vector: Floats) -> bool:
    """Whether y's slices differ clearly in the mean of this score, whose length counts."""
    shares, means, _ = sample.whitened.slices(KERNELS["sir"].compiled)
    statistic = sample.independent_rows() * shares @ (means @ vector) ** 2
    return bool(statistic > CLEAR * (len(vector) + len(shares)))


def readable(
    sample: Sample, problem: Problem, model: Model, trend: Floats, *, too_few: bool
) -> Spectrum:
    """If the directions are `too_few`, the trend takes the place of the one nearest to it."""
    basis, (d, rank) = model.basis, model.basis.shape
    assert model.step is not None
    if len(sample.whitened.spread) and d < rank:
        basis = _towards_trend(problem, model, trend) if d == 1 else basis
        if rank < sample.independent_rows() / 2:
            basis = average_over_subsets(basis, model.step, sample.whitened)
    first = basis @ trend if too_few or has_trend(sample, basis @ trend @ basis) else None
    basis, sizes = _ordered(basis, _slope_products(problem, model), first)
    if too_few:
        basis[0] = trend  # the others are orthogonal to it already
    return Spectrum(np.append(sizes, np.zeros(rank - d)), *sample.whitened.orient(basis))


def _towards_trend(problem: Problem, model: Model, trend: Floats) -> Floats:
    """Where the link is nearly a line and the two agree, the mean of the direction and the trend.

    Real data fit no model, and the two err differently. At 1,000 rows this took 7% off the regret.
    """
    (direction,), step, rows = model.basis, model.step, problem.rows
    assert step is not None
    first = model.parts[0].links[0]
    assert first is not None
    scores = rows.Z @ direction
    (spread, shared), (_, variance) = np.cov(
        scores, first(rows.scores(model.basis)), aweights=rows.weights
    )
    straight = shared**2 / (spread * variance + 1e-300)
    aside, along = step.away @ trend, direction @ trend
    agreement = len(aside) * along**2 / (aside @ step.information @ aside + 1e-300)
    share = straight**2 * min(agreement, 1 / 2)
    return (
        orthonormal(model.basis * along + share * aside @ step.away) * np.sign(along)
        if share
        else model.basis
    )


def _slope_products(problem: Problem, model: Model) -> Floats:
    """The mean outer product of the links' slopes, in units of their noise."""
    scores, d = problem.rows.scores(model.basis), len(model.basis)
    parts, total = [part.at(scores) for part in model.parts], np.zeros((d, d))
    for link, channel in zip(*live_links(problem.rows, parts), strict=True):
        slopes = link.slopes(scores)[:, :d]
        total += (slopes.T * channel.weights) @ slopes / link.noise
    return total / problem.size


def _ordered(basis: Floats, products: Floats, first: Floats | None) -> tuple[Floats, Floats]:
    """The rows, and the most that each or a later one explains: for a line, its R^2.

    `first` is in the basis's coordinates.
    """
    if first is None:
        turn = np.linalg.eigh(products)[1][:, ::-1]
    else:
        turn = np.linalg.qr(first[:, np.newaxis], "complete")[0]
        others = turn[:, 1:]
        turn[:, 1:] = others @ np.linalg.eigh(others.T @ products @ others)[1][:, ::-1]
    sizes = (turn * (products @ turn)).sum(axis=0).clip(0)
    return turn.T @ basis, np.maximum.accumulate((sizes / (1 + sizes))[::-1])[::-1]

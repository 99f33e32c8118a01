"""How W helps: the part of it that X does not explain joins the links as a further, fixed score."""

import numpy as np
from scipy.special import chdtri

from csdr._design.catalogue import Kind
from csdr._forward.descent import Problem
from csdr._forward.links import Terms, solve_link
from csdr._forward.model import settle
from csdr._forward.prior import learned_precision
from csdr._forward.rows import basis_of
from csdr._forward.search import DIRECTION_EVIDENCE, Found, Search
from csdr._moments.sample import Sample
from csdr._support.typing import Floats

POWERS = np.array([[0.5], [1], [1.5]])  # of the axes' variances, as in the soft envelope's prior


def slopes_of_w(sample: Sample) -> Floats | None:
    """The shrunk regression of W's index on Z, or None if there is no index."""
    basis, moments = basis_of(sample.design), sample.summary.moments
    if basis.w_index is None or not basis.w_index.slope.any():
        return None
    columns, n = sample.design.layout.columns, sample.independent_rows()
    place = columns + int(basis.catalogue.kinds.searchsorted(Kind.INDEX))
    total, sums = moments.weights.sum(), moments.sums.sum(axis=0)
    covariances = (moments.scatters[:, place].sum(axis=0) - sums * (sums[place] / total)) / total
    precision = learned_precision(sample.whitened)
    products = np.eye(len(precision) + 2)  # of the constant, Z and the index
    products[-1, 1:-1] = products[1:-1, -1] = sample.whitened.root @ covariances[:columns]
    shapes = np.append(0, 1 / precision) ** POWERS
    terms = Terms(
        np.zeros((shapes.shape[1], 0), np.int32), shapes / shapes.sum(axis=1, keepdims=True)
    )
    return solve_link(terms, n * products, np.full(len(POWERS), 0.1), 1, n, 12)[0].coefficients[1:]


def helped_by_w(alone: Search, found: Found, problem: Problem, wanted: int | None) -> Found | None:
    """None unless W explains y, and the directions that it gives also fit y without it.

    If X sets the spread of W, or a curve in it, the last score can hide a direction or add one.
    """

    def loss(helped: Found) -> float:
        basis = helped.model.basis
        return sum(settle(alone.problem, basis, part, []).cost for part in found.model.parts)

    search = alone._replace(problem=problem, guesses=[*alone.guesses, found.model.basis])
    helped = search.run(wanted)
    if not wanted and helped.supported > found.supported:
        fewer = search.run(len(found.model.basis))._replace(supported=found.supported)
        without = loss(fewer) if found.supported else found.least_cost
        helped = helped if loss(helped) < without - DIRECTION_EVIDENCE else fewer
    if helped.cost >= found.cost or (not wanted and helped.supported < found.supported):
        return None
    # Twice Wilks' bound. The bound itself refused true directions on the paper's second model,
    # whose links the fit without W gets wrong.
    free = helped.model.basis.size - len(helped.model.basis) ** 2
    return helped if loss(helped) - found.model.cost < chdtri(max(free, 1), 1e-3) else None

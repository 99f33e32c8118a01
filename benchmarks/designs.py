"""Studies as they are sampled. Each takes a link, and returns X, y, W and what `fit` must be told.

In the population X is standard normal, and y depends on its first column alone.
"""

from functools import partial

import numpy as np

P = 6


def _population(n, link, rng):
    X, W = rng.standard_normal((n, P)), rng.random(n) < 0.4
    return X, link(X[:, 0]) + W + 0.7 * rng.standard_normal(n), W


def case_control(cases, controls, weight, link, rng):
    """`weight` is that of a case over that of a control."""
    X, y, W = _population(12_000, link, rng)
    ill = y > np.quantile(y, controls / (controls + weight * cases))
    rows = np.append(np.flatnonzero(ill)[:cases], np.flatnonzero(~ill)[:controls])
    return X[rows], ill[rows], W[rows], {"sample_weight": np.where(ill[rows], weight, 1)}


def sampled_by(cause, link, rng):
    """About 800 rows, whose chances differ twelvefold."""
    X, y, W = _population(2400, link, rng)
    index = {"y": (y - y.mean()) / y.std(), "X": X[:, 1] + X[:, -1] ** 2 - 1}[cause]
    chance = 0.05 + 0.55 / (1 + np.exp(-2 * index))
    rows = rng.random(len(y)) < chance
    return X[rows], y[rows], W[rows], {"sample_weight": 1 / chance[rows]}


def clustered(subjects, rows_each, link, rng, weighted=False):
    """The columns range from being set by the subject to being free of it."""
    sizes = np.full(subjects, rows_each) if rows_each else rng.geometric(0.2, subjects)
    groups = np.arange(subjects).repeat(sizes)
    shared = np.array([0.5, 0.9, 0.1, 0.5, 0, 1, 0.7])
    both = rng.standard_normal((subjects, P + 1))[groups] * np.sqrt(shared)
    both += rng.standard_normal(both.shape) * np.sqrt(1 - shared)
    X, W = both[:, :P], (rng.random(subjects) < 0.4)[groups]
    weights = {"sample_weight": rng.uniform(1, 4, subjects)[groups]} if weighted else {}
    return X, link(X[:, 0]) + W + 0.7 * both[:, P], W, {"groups": groups, **weights}


DESIGNS = {
    "50 cases of weight 5.5 in 1,000": partial(case_control, 50, 950, 5.5),
    "250 cases, 250 controls of weight 20.5": partial(case_control, 250, 250, 1 / 20.5),
    "Sampled by y": partial(sampled_by, "y"),
    "Sampled by X": partial(sampled_by, "X"),
    "100 subjects of 5 rows": partial(clustered, 100, 5),
    "40 subjects of 10 rows": partial(clustered, 40, 10),
    "100 unequal subjects, weighted": partial(clustered, 100, None, weighted=True),
}

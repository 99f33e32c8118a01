"""Which features SIR needs: optimal scoring of y's slices, with the lasso for the regression.

Nothing here is random or depends on the order of the rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space
from sklearn.linear_model import lasso_path

from csdr._data.table import Table
from csdr._design.design import Design
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.errors import TooLittleDataError
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices

ALTERNATIONS = 3  # at most, between the scores and the features; it stops when those repeat
PATH = np.geomspace(1, 0.02, 30)  # times the least penalty that selects nothing
DEPENDENT = 1e-6  # a length of unit columns whose square is rounding


class Factor(NamedTuple):
    """Columns whose inner products are the covariances of standardised X and of y's slices."""

    X: Floats
    slices: Floats  # centred indicators, each divided by the root of its share
    shares: Floats
    mean: Floats
    deviation: Floats
    extremes: Floats
    rows: Table  # all of them, or a glimpse


def factor_from_rows(table: Table, design: Design) -> Factor:
    check_memory(4 * table.n_rows * table.n_columns, "Screen the columns of X first")
    weights = np.ones(table.n_rows) if design.weights is None else design.weights
    weights = weights / weights.sum()
    X, root = table.to_array(), np.sqrt(weights)[:, np.newaxis]
    extremes = np.array([X.min(axis=0), X.max(axis=0)])
    largest = np.abs(extremes).max(axis=0)
    if not (largest < 1e150).all():
        table.explain_non_finite()
    units = np.where(largest, largest, 1)
    origin = X[weights.argmax()].copy()
    X = (X - origin) / units
    offset = weights @ X
    X = (X - offset) * root
    spread = np.linalg.norm(X, axis=0)
    spread[spread < _core.ROUNDING] = 0
    shares = np.bincount(design.cells, weights).astype(np.float64)
    indicators = (design.cells[:, np.newaxis] == np.arange(len(shares))) - shares
    slices = indicators * root / np.sqrt(shares)
    return Factor(
        np.asfortranarray(X * _inverse(spread)),
        slices,
        shares,
        origin + offset * units,
        spread * units,
        extremes,
        table,
    )


def factor_from_sample(sample: Sample) -> Factor:
    whitened, summary = sample.whitened, sample.summary
    moments, extremes, rows = summary.moments, summary.extremes, summary.glimpse
    correlation, means = whitened.correlations()
    shares = moments.weights / moments.weights.sum()
    root = np.sqrt(shares)
    cross = root[:, np.newaxis] * means
    gram = np.block([[correlation, cross.T], [cross, np.eye(len(root)) - np.outer(root, root)]])
    values, vectors = np.linalg.eigh(gram)
    columns = np.asfortranarray((vectors * np.sqrt(np.maximum(values, 0))).T)
    X, slices = np.split(columns, [len(correlation)], axis=1)
    varies = whitened.deviation > 0
    assert extremes is not None and rows is not None  # noqa: PT018
    return Factor(X * varies, slices, shares, whitened.mean, whitened.deviation, extremes, rows)


def _inverse(deviation: Floats) -> Floats:
    return (deviation > 0) / np.where(deviation, deviation, 1)


def select_features(
    factor: Factor, n: float, ordered: bool, wanted: int | None, alpha: float | None
) -> tuple[NDArray[np.bool_], int]:
    """Return the selected features, and how many components had any of their own."""
    if not factor.deviation.any():
        raise TooLittleDataError("Every column of X is constant.")
    n = min(n, _distinct_rows(factor))
    cross = factor.slices.T @ factor.X
    free = _contrasts(factor.shares, ordered)  # the scores not yet taken, weighted by their prior
    support = np.zeros(factor.X.shape[1], bool)
    found = 0
    while free.shape[1] and found < (wanted or len(cross)):
        basis = np.linalg.qr(free)[0]
        scores = _first_scores(free, cross, n)
        chosen = np.empty(0, np.intp)
        for _ in range(ALTERNATIONS):
            before, chosen = chosen, _select(factor, factor.slices @ scores, n, alpha, len(basis.T))
            if set(chosen) == set(before):
                break
            if len(chosen):
                fitted = np.linalg.qr(factor.X[:, chosen])[0].T @ factor.slices @ basis
                scores = basis @ np.linalg.svd(fitted, full_matrices=False)[2][0]
        if not len(chosen):
            break
        support[chosen] = True
        found += 1
        free = free @ null_space(scores[np.newaxis] @ free)

    # Every component needs a feature, even if it has no signal.
    spare = np.argsort(-(cross**2).sum(axis=0).round(9), kind="stable")
    order = np.append(np.flatnonzero(support), spare[~support[spare]][: 4 * (wanted or 1) + 16])
    support[_independent(factor.X, order)[: wanted or 1]] = True
    return support, found


def _distinct_rows(factor: Factor) -> float:
    """Repeats can hide that X is wide. Then it fits y's slices exactly, with columns to spare."""
    values, vectors = np.linalg.eigh(factor.X @ factor.X.T)
    spanned = values > _core.NULL_EIGENVALUE * values[-1]
    exact = np.linalg.norm(vectors[:, ~spanned].T @ factor.slices) ** 2 < _core.EXACT_FIT
    return (
        spanned.sum() + 1
        if exact and spanned.sum() < np.count_nonzero(factor.deviation)
        else np.inf
    )


def _contrasts(shares: Floats, ordered: bool) -> Floats:
    """Scores of the slices with mean zero. Along a line, the smoother ones are the longer."""
    root = np.sqrt(shares)
    if not ordered:
        return null_space(root[np.newaxis])
    degrees = np.arange(len(shares))
    waves = np.cos(np.pi * np.outer(shares.cumsum() - shares / 2, degrees))
    return np.linalg.qr(root[:, np.newaxis] * waves)[0][:, 1:] / degrees[1:]


def _first_scores(free: Floats, cross: Floats, n: float) -> Floats:
    """The scores that best follow the most promising features; the rest would drown them."""
    weighted = free.T @ cross
    promising = np.argsort(-(weighted**2).sum(axis=0))[: int(np.sqrt(n)) + 1]
    scores = free @ np.linalg.svd(weighted[:, promising], full_matrices=False)[0][:, 0]
    return scores / np.linalg.norm(scores)


def _select(
    factor: Factor, response: Floats, n: float, alpha: float | None, scores: int
) -> Indices:
    X = factor.X
    largest = np.abs(response @ X).max()
    if largest < DEPENDENT:
        return np.empty(0, np.intp)
    penalties = largest * PATH if alpha is None else np.array([alpha])
    path = lasso_path(X, response, alphas=penalties / len(X), precompute=False, max_iter=10_000)[1]
    active = np.abs(path) > DEPENDENT
    entered = np.flatnonzero(active.any(axis=1))
    first = active[entered].argmax(axis=1)
    order = entered[np.lexsort((-np.abs(path[entered, first]), first))]
    if alpha is not None:
        return _independent(X, order)

    # The extended BIC of least squares on the first k features to enter (Chen and Chen, 2008).
    order = _independent(X, order[: int(n / 2)])
    cost = np.log(n) + 2 * np.log(np.count_nonzero(factor.deviation))
    left = 1 - np.cumsum((np.linalg.qr(X[:, order])[0].T @ response) ** 2)
    gain = -n * np.log(np.maximum(left, 1e-12)) - cost * np.arange(1, len(order) + 1)
    if not len(order) or gain.max() < scores - 1:  # the choice of scores has its price too
        return np.empty(0, np.intp)
    return _prune(X, response, order[: gain.argmax() + 1], np.exp(cost / n))


def _independent(X: Floats, order: Indices) -> Indices:
    """Leave out each column that depends on those before it."""
    basis = np.empty((min(len(order), len(X)), len(X)))
    kept: list[int] = []
    for column in order:
        before = basis[: len(kept)]
        rest = X[:, column] - (before @ X[:, column]) @ before
        size = np.linalg.norm(rest)
        if size > 100 * DEPENDENT and len(kept) < len(basis):
            basis[len(kept)] = rest / size
            kept.append(column)
    return np.array(kept, np.intp)


def _prune(X: Floats, response: Floats, chosen: Indices, least_ratio: float) -> Indices:
    """Drop, one at a time, the features that later ones have made needless."""
    precision = np.linalg.inv(X[:, chosen].T @ X[:, chosen])
    cross = response @ X[:, chosen]
    while len(chosen) > 1:
        slopes = precision @ cross
        left, harm = max(1 - float(slopes @ cross), 1e-12), slopes**2 / precision.diagonal()
        weakest = harm.argmin()
        if left + harm[weakest] > least_ratio * left:
            break
        keep = np.arange(len(chosen)) != weakest
        precision -= np.outer(precision[weakest], precision[weakest]) / precision[weakest, weakest]
        precision, cross, chosen = precision[np.ix_(keep, keep)], cross[keep], chosen[keep]
    return chosen

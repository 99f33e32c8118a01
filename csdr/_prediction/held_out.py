"""Scores of the training rows as if they were new.

A reducer fits its own rows better than it will fit others, so a link that was learned from their
scores would be too sure of itself.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from csdr._data.targets import Data, SampleSize, Targets
from csdr._methods.direct import Direct
from csdr._methods.protocol import Fit
from csdr._support.errors import TooLittleDataError
from csdr._support.typing import Floats, Indices, totals_by

N_FOLDS = 10
# Past this many rows a feature, the optimism of R^2 is under half a point.
AMPLE_ROWS = 200

Solve = Callable[[Direct, Data], Fit]


def held_out_scores(method: Direct, data: Data, fit: Fit, solve: Solve) -> tuple[Floats, Targets]:
    """Each row's scores from a fit without it, turned to match the components of `fit`.

    A row that stands for several may be shared between folds, so the rows' targets come too.
    """
    scores, clusters = data.table.project(fit.mean, fit.components, 1), data.targets.clusters
    units = data.targets.size.effective if clusters is None else clusters.max()
    if units > AMPLE_ROWS * data.table.n_columns:
        return scores, data.targets
    rows, folds, weights = _deal_folds(data.targets, scores[:, 0])
    data, scores = _take(data, rows, weights), scores[rows]
    if fit.support is None:  # but a selection of features must be repeated
        method = method.fixed(fit)
    result = scores.copy()
    for fold in np.unique(folds):
        kept, left_out = np.flatnonzero(folds != fold), folds == fold
        others = _take(data, kept, None if weights is None else weights[kept])
        found = _fit_fold(method, others, len(fit.components), solve)
        if found is not None:
            own = data.table.project(found.mean, found.components, 1)
            turn = _turn(own[kept], scores[kept], others.targets.weights)
            result[left_out] = own[left_out] @ turn + (found.mean - fit.mean) @ fit.components.T
    return result, data.targets


def _deal_folds(targets: Targets, score: Floats) -> tuple[Indices, Indices, Floats | None]:
    """The row, fold and weight of each piece.

    Observations, or clusters, are dealt out in the order of y and then of the score, so that the
    folds are alike, and the order and units of the rows change nothing.
    """
    rows, weights, clusters = np.arange(len(score)), targets.weights, targets.clusters
    keys = [score / (np.abs(score).max() or 1), targets.y[0].values]
    if clusters is not None:
        means = [(totals_by(clusters, key) / np.bincount(clusters)).round(7) for key in keys]
        return rows, np.lexsort(means).argsort()[clusters] % N_FOLDS, weights
    ties = [w.values for w in targets.w]
    order = np.lexsort([*ties, keys[0].round(7), keys[1]])
    if weights is None or not targets.size.repeats:
        return order, rows % N_FOLDS, None if weights is None else weights[order]
    dealt = (np.append(0, weights[order].cumsum())[:, np.newaxis] - 1 - range(N_FOLDS)) // N_FOLDS
    counts = np.diff(dealt, axis=0)
    places, folds = counts.nonzero()
    return order[places], folds, counts[places, folds]


def _take(data: Data, rows: Indices, weights: Floats | None) -> Data:
    targets = data.targets.take(rows)
    y, w = ([own.without_unused_levels() for own in group] for group in (targets.y, targets.w))
    size = SampleSize.of(weights, len(rows), targets.size.repeats)
    if targets.clusters is not None:
        targets = targets._replace(clusters=np.unique(targets.clusters, return_inverse=True)[1])
    return Data(data.table.take(rows), targets._replace(y=y, w=w, weights=weights, size=size))


def _fit_fold(method: Direct, data: Data, dimension: int, solve: Solve) -> Fit | None:
    """A fold may lack a class, and so a component. None if it allows no fit at all."""
    for wanted in range(dimension, 0, -1):
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # said already
                return solve(replace(method, n_components=wanted), data)
        except TooLittleDataError:
            continue
    return None


def _turn(own: Floats, target: Floats, weights: Floats | None) -> Floats:
    """The rotation that brings a fold's scores closest to the full fit's, with their sizes."""
    shares = np.ones(len(own)) if weights is None else weights
    sizes = [np.sqrt(shares @ rows**2) + np.finfo(float).tiny for rows in (own, target)]
    left, _, right = np.linalg.svd((own / sizes[0]).T * shares @ (target / sizes[1]), False)
    return left @ right / sizes[0][:, np.newaxis] * sizes[1]

"""Scores of the training rows as if they were new.

A reducer fits its own rows better than it will fit others, so a link that was learned from their
scores would be too sure of itself.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from csdr._data.targets import Data, SampleSize
from csdr._methods.direct import Direct
from csdr._methods.protocol import Fit
from csdr._support.errors import TooLittleDataError
from csdr._support.typing import Floats, Indices, totals_by

N_FOLDS = 10
# Past this many rows a feature, the optimism of R^2 is under half a point.
AMPLE_ROWS = 200

Solve = Callable[[Direct, Data], Fit]


def held_out_scores(method: Direct, data: Data, fit: Fit, solve: Solve) -> Floats:
    """Each row's scores from a fit without it, turned to match the components of `fit`."""
    scores = data.table.project(fit.mean, fit.components, 1)
    clusters = data.targets.clusters
    if (fit.n_samples if clusters is None else clusters.max()) > AMPLE_ROWS * data.table.n_columns:
        return scores
    folds, result = _deal_folds(data, scores), scores.copy()
    if fit.support is None:  # but a selection of features must be repeated
        method = method.fixed(fit)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds != fold)
        others = _take(data, rows)
        found = _fit_fold(method, others, len(fit.components), solve)
        if found is not None:
            own = data.table.project(found.mean, found.components, 1)
            turn = _turn(own[rows], scores[rows], others.targets.weights)
            result[folds == fold] = own[folds == fold] @ turn + (
                (found.mean - fit.mean) @ fit.components.T
            )
    return result


def _deal_folds(data: Data, scores: Floats) -> Indices:
    """In the order of y and then of the score, so that row order and units change nothing.

    Copies of a row stay together, and so do clusters.
    """
    clusters = data.targets.clusters
    if clusters is not None:
        means = (
            totals_by(clusters, own) / np.bincount(clusters)
            for own in (scores[:, 0], data.targets.y[0].values)
        )
        return np.lexsort([own.round(9) for own in means]).argsort()[clusters] % N_FOLDS
    first = scores[:, 0] / (np.abs(scores[:, 0]).max() or 1)
    keys = np.array([first.round(7), data.targets.y[0].values])
    order = np.lexsort(keys)
    starts = np.diff(keys[:, order], prepend=np.nan).any(axis=0)
    folds = np.empty(len(order), np.intp)
    folds[order] = starts.cumsum() % N_FOLDS
    return folds


def _take(data: Data, rows: Indices) -> Data:
    targets = data.targets.take(rows)
    y, w = ([own.without_unused_levels() for own in group] for group in (targets.y, targets.w))
    size = SampleSize.of(targets.weights, len(rows), targets.size.repeats)
    if targets.clusters is not None:
        targets = targets._replace(clusters=np.unique(targets.clusters, return_inverse=True)[1])
    return Data(data.table.take(rows), targets._replace(y=y, w=w, size=size))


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

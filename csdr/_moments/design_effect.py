"""How much noisier X's covariances with y are than Kish's number of rows would make them."""

import numpy as np
from scipy.sparse import csr_array

from csdr._data.table import Table
from csdr._design.design import Design
from csdr._moments.summary import Summary
from csdr._support.typing import Floats, Indices, totals_by

CHUNK_VALUES = 1 << 20
CONTRASTS = 3  # of ordered slices, on which a regression rests


def design_effect(design: Design, summary: Summary | None, table: Table | None) -> float:
    """One number for all of X. Clusters need the table, and weights do better with the summary."""
    if len(design.layout.y) == 1:  # a censored y whose only event is its last time
        return 1.0
    if design.clusters is not None:
        assert table is not None
        return _of_clusters(design, design.clusters, table)
    if not design.size.uneven:
        return 1.0
    y = design.layout.y
    if summary is None or summary.squares is None:
        if design.weights is None or len(design.weights) != design.size.n_rows:
            return 1.0  # a stream from before the squares were kept
        weights, squares = (totals_by(y[design.cells], design.weights**k) for k in (1, 2))
        return float(_leverages(design, weights) @ squares / squares.sum())
    own, squared = summary.moments, summary.squares
    weights, squares = (totals_by(y, moments.weights) for moments in (own, squared))
    columns, mean = design.layout.columns, own.origin + own.sums.sum(axis=0) / weights.sum()
    spread, weighted = (
        np.einsum("gjj->j", moments.about(mean).scatters)[:columns] / moments.weights.sum()
        for moments in (own, squared)
    )
    varies = spread > (1e-12 * mean[:columns]) ** 2
    of_x = np.mean(weighted[varies] / spread[varies]) if varies.any() else 1
    return float(of_x * _leverages(design, weights) @ squares / squares.sum())


def _scores(design: Design, weights: Floats) -> Floats:
    """Orthonormal scores of y's slices, in columns."""
    shares = weights / weights.sum()
    terms = np.eye(len(shares))[:, :-1]
    if design.ordered:
        degrees = np.arange(1, min(CONTRASTS + 1, len(shares)))
        terms = np.cos(np.pi * np.outer(shares.cumsum() - shares / 2, degrees))
    roots = np.sqrt(shares)[:, np.newaxis]
    return np.linalg.qr(roots * (terms - shares @ terms))[0] / roots


def _leverages(design: Design, weights: Floats) -> Floats:
    return (_scores(design, weights) ** 2).mean(axis=1)


def _of_clusters(design: Design, clusters: Indices, table: Table) -> float:
    """The clusters' sums of score times column, against those of independent rows."""
    slices, size = design.layout.y[design.cells], design.size
    weights = np.ones(len(slices)) if design.weights is None else design.weights
    scores = _scores(design, totals_by(slices, weights))
    shares, rows = totals_by(clusters, weights) / size.total, np.arange(len(slices))
    step, effects = max(CHUNK_VALUES // len(slices), 1), []
    adders = [csr_array((weights * own[slices], (clusters, rows))) for own in scores.T]
    for first in range(0, table.n_columns, step):
        X = table.columns((np.arange(table.n_columns) - first) // step == 0).to_array()
        X = X[:, np.ptp(X, axis=0) > 0]
        X -= weights @ X / size.total
        X /= np.sqrt(weights @ X**2 / size.total)
        sums = np.array([adder @ X for adder in adders]) / size.total
        sums -= sums.sum(axis=1, keepdims=True) * shares[:, np.newaxis]  # less the signal
        effects += (sums**2).sum(axis=1).mean(axis=0).tolist()
    effect = size.effective * np.mean(effects or 0) / max(1 - shares @ shares, 1 / 2)
    return float(max(effect, 1))

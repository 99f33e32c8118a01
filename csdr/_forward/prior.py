"""The prior of the directions: the soft envelope's, and a chance that a column has no part in any.

Any number of columns is as likely as any other. The posterior mean is taken over the subsets that
backward elimination meets, under the normal approximation to the posterior of the directions.
"""

import numpy as np
from scipy.linalg import qr
from scipy.special import gammaln

from csdr._forward.descent import Step, orthonormal
from csdr._native import _core
from csdr._support.typing import Floats

HOPELESS = 15  # nats below the best subset, at which the elimination stops


def learned_precision(whitened: _core.Whitened) -> Floats:
    """Along each axis of Z, which are the prior's own. Without a prior they are all alike."""
    if not len(whitened.spread):
        return np.ones(whitened.dimensions)
    variances = (_loadings(whitened) ** 2).sum(axis=1)
    return 1 / np.maximum(variances / variances.max(), 1e-14)


def _loadings(whitened: _core.Whitened) -> Floats:
    return whitened.score_covariances(whitened.root) * whitened.spread


def standard_columns(whitened: _core.Whitened) -> Floats:
    """Z times this is X, standardised."""
    scale = np.where(whitened.deviation > 0, whitened.deviation, np.inf)
    return whitened.score_covariances(whitened.root) / scale


def _own_axes(whitened: _core.Whitened) -> Floats:
    """For each of some independent columns of X, the direction of Z that it alone reaches."""
    loadings = _loadings(whitened)
    independent = qr(loadings, mode="r", pivoting=True)[1][: len(loadings)]
    axes: Floats = np.linalg.pinv(loadings[:, independent]).astype(np.float64)
    return axes.T


def average_over_subsets(basis: Floats, step: Step, whitened: _core.Whitened) -> Floats:
    (d, r), precision, axes = basis.shape, learned_precision(whitened), _own_axes(whitened)
    axes = axes / np.sqrt((1 / precision) @ axes**2)  # a loading then has the prior's unit
    unit = np.linalg.inv(np.linalg.cholesky(basis * precision @ basis.T))
    loadings, moves = (unit @ basis @ axes).T, np.kron(unit, axes.T @ step.away.T)
    covariance = (moves @ step.covariance @ moves.T).reshape(d, r, d, r).transpose(1, 0, 3, 2)
    covariance = covariance.reshape(r * d, r * d)
    left, means, logs, evidence = np.arange(r), [loadings], [0.0], 0.0
    while len(left) > d and logs[-1] > max(logs) - HOPELESS:
        blocks = covariance.reshape(r, d, r, d)[left, :, left] + 1e-18 * np.eye(d)
        values, vectors = np.linalg.eigh(blocks)
        values = np.maximum(values, 1e-14 * values[:, -1:].clip(1e-6))
        distances = ((loadings[left, np.newaxis] @ vectors)[:, 0] ** 2 / values).sum(axis=1)
        # Savage and Dickey's ratio, of the posterior's density at 0 to the prior's.
        factors = -(distances + np.log(len(left) * values).sum(axis=1)) / 2
        k = int(factors.argmax())
        root = vectors[k] / np.sqrt(values[k])
        shared = covariance[:, left[k] * d : (left[k] + 1) * d] @ root
        loadings = loadings - (shared @ (loadings[left[k]] @ root)).reshape(r, d)
        covariance -= shared @ shared.T
        left, evidence = np.delete(left, k), evidence + factors[k]
        means.append(loadings)
        logs.append(evidence + gammaln(len(left) + 1) + gammaln(r - len(left) + 1) - gammaln(r + 1))
    chances = np.exp(np.subtract(logs, max(logs)))
    mean = np.tensordot(chances / chances.sum(), means, 1)
    return orthonormal(np.linalg.solve(unit, np.linalg.solve(axes.T, mean).T))

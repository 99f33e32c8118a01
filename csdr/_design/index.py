"""The index of W: the one combination of its terms that best predicts y."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csdr._support.typing import Floats

CURVE_DOUBT = 8.0  # the t^2 that halves a curved term; it is 1 for the others
TINY = 1e-9


class Index(NamedTuple):
    """The slope and the intercept may have a leading axis of responses."""

    y_weights: Floats  # combine y's main features into the score that is predicted
    slope: Floats  # a row
    intercept: Floats

    def of(self, terms: Floats) -> Floats:
        """One row, with mean 0 and variance 1."""
        return self.slope @ terms + self.intercept


def fit_index(mean: Floats, covariance: Floats, curved: NDArray[np.bool_], n: float) -> Index:
    """By a ridge that eases off for clear terms. The moments are of y's features, then of those."""
    count, identity = mean.shape[-1] - len(curved), np.eye(len(curved))
    variances = covariance.diagonal(0, -2, -1)[..., np.newaxis, count:]
    scale = np.sqrt(np.abs(variances) + TINY)
    gram = covariance[..., count:, count:] / (scale * scale.mT)
    cross = covariance[..., :count, count:] / scale
    y_weights = np.ones((1, 1)) if count == 1 else np.linalg.eigh(cross @ cross.T)[1][:, -1:].T
    cross, variance = y_weights @ cross, y_weights @ covariance[..., :count, :count] @ y_weights.T

    def ridge(penalties: Floats) -> Floats:
        return np.linalg.solve(gram + identity * penalties, cross.mT).mT

    pilot = ridge((gram * identity).sum(axis=(-2, -1), keepdims=True) / n + TINY)
    noise = (np.abs(variance - pilot @ cross.mT) / n + TINY) * np.where(curved, CURVE_DOUBT, 1)
    slope = ridge(noise / (pilot**2 + TINY))
    size = slope @ gram @ slope.mT
    slope = slope / (scale * np.sqrt(np.where(size > TINY**3, size, np.inf)))
    return Index(y_weights, slope, -slope @ mean[..., count:, np.newaxis])

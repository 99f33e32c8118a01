"""The index of W: the one combination of its terms that best predicts y."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csdr._support.typing import Floats

CURVE_DOUBT = 8.0  # the t^2 that halves a curved term; it is 1 for the others
TINY = 1e-9


class Index(NamedTuple):
    y_weights: Floats  # combine y's main features into the score that is predicted
    slope: Floats
    intercept: float

    def of(self, terms: Floats) -> Floats:
        """One row, with mean 0 and variance 1."""
        return self.slope[np.newaxis] @ terms + self.intercept


def fit_index(mean: Floats, covariance: Floats, curved: NDArray[np.bool_], n: float) -> Index:
    """By a ridge that eases off for clear terms. The moments are of y's features, then of those."""
    count = len(mean) - len(curved)
    scale = np.sqrt(np.abs(covariance.diagonal()[count:]) + TINY)
    gram = covariance[count:, count:] / (scale * scale[:, np.newaxis])
    cross = covariance[:count, count:] / scale
    y_weights = np.ones(1) if count == 1 else np.linalg.eigh(cross @ cross.T)[1][:, -1]
    cross, variance = y_weights @ cross, y_weights @ covariance[:count, :count] @ y_weights

    pilot = np.linalg.solve(gram + np.diag(np.full(len(gram), gram.trace() / n + TINY)), cross)
    noise = (abs(variance - pilot @ cross) / n + TINY) * np.where(curved, CURVE_DOUBT, 1)
    slope = np.linalg.solve(gram + np.diag(noise / (pilot**2 + TINY)), cross)
    size = slope @ gram @ slope
    slope = slope / (scale * np.sqrt(size)) if size > TINY**3 else np.zeros_like(slope)
    return Index(y_weights, slope, -float(slope @ mean[count:]))

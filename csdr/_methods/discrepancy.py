"""The inverse regression estimator (Cook and Ni, 2005): the slices' means, by least discrepancy."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import helmert

from csdr._data.table import Table
from csdr._design.design import Design
from csdr._design.kernels import KERNELS
from csdr._methods.modelled import Modelled, Solution
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.resources import check_memory
from csdr._support.typing import Floats

# With fewer rows for each entry of the means, their covariance is moved towards the one that
# errors independent of Z would give. Its inverse would otherwise be mostly noise.
ROWS_PER_ENTRY = 5
MOST_ROUNDS, TOLERANCE = 500, 1e-12
CHUNK_VALUES = 1 << 18


@dataclass(frozen=True)
class Discrepancy(Modelled):
    def model(self, sample: Sample) -> "Contrasts":
        return Contrasts(sample)


def _contrasts(whitened: _core.Whitened) -> tuple[Floats, Floats]:
    """The contrasts of each slice's indicator, centred, and their covariances with Z."""
    shares, means, _ = whitened.slices(KERNELS["sir"].compiled)
    contrasts = helmert(len(shares))
    return contrasts.T - contrasts @ shares, contrasts * shares @ means


class Contrasts:
    def __init__(self, sample: Sample) -> None:
        self.sample, (self.indicators, self.target) = sample, _contrasts(sample.whitened)
        self.limit = min(self.target.shape)
        self.start = sample.spectrum(KERNELS["sir"].direct).vectors
        check_memory(8 * (self.limit + 2) * self.target.size**2, "Use fewer slices or columns")

    def solutions(self, most: int) -> list[Solution]:
        """Each is weighted by the residuals of all of Z, and then by those of its own first fit."""
        (h, p), n = self.target.shape, self.sample.n
        null, whole = self._weights([np.zeros((0, p)), np.eye(p)])
        firsts = [_least(self.target, whole, self.start[:d])[0] for d in range(1, most + 1)]
        misfit = float(self.target.ravel() @ null @ self.target.ravel())
        found = [Solution(np.zeros((0, p)), n * misfit, h * p)]
        for first, weights in zip(firsts, self._weights(firsts), strict=True):
            (basis, misfit), self.last = _least(self.target, weights, first), weights
            found.append(Solution(basis, n * misfit, (h - len(basis)) * (p - len(basis))))
        return found

    def resolve(self, resample: Sample, to_sample: Floats, near: Floats) -> Floats:
        """The weights stay those of the last solution."""
        return _least(_contrasts(resample.whitened)[1] @ to_sample, self.last, near)[0]

    def _weights(self, bases: list[Floats]) -> list[Floats]:
        """The inverse covariance of residuals times Z, for the regression on each basis."""
        sample, (h, p) = self.sample, self.target.shape
        slopes = np.array([self.target @ basis.T @ basis for basis in bases])
        whitened = sample.whitened
        measure = partial(_products, whitened.mean, whitened.root, self.indicators, slopes)
        trust, found = min(sample.n / (ROWS_PER_ENTRY * h * p), 1), []
        for products in sample.total(measure) / sample.design.size.total:
            covariance = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:])
            errors = np.einsum("ajbj->ab", covariance.reshape(h, p, h, p)) / p
            plain = np.kron(errors, np.eye(p))
            values, vectors = np.linalg.eigh(plain + trust * (covariance - plain))
            # A column of X may be the indicator of a slice, which leaves no residual.
            found.append(vectors / np.maximum(values, _core.EXACT_FIT / h) @ vectors.T)
        return found


def _products(
    mean: Floats, root: Floats, indicators: Floats, slopes: Floats, table: Table, design: Design
) -> Floats:
    width = 1 + slopes[0].size
    total, step = np.zeros((len(slopes), width, width)), max(CHUNK_VALUES // width, 256)
    for start in range(0, table.n_rows, step):
        rows = slice(start, start + step)
        Z, own = table.take(rows).project(mean, root, 1), design.layout.y[design.cells[rows]]
        terms = np.ones((len(Z), width))
        for products, slope in zip(total, slopes, strict=True):
            residuals = indicators[own] - Z @ slope.T
            terms[:, 1:] = (residuals[:, :, np.newaxis] * Z[:, np.newaxis]).reshape(len(Z), -1)
            products += (
                terms.T if design.weights is None else terms.T * design.weights[rows]
            ) @ terms
    return total


def _least(target: Floats, weights: Floats, basis: Floats) -> tuple[Floats, float]:
    """Alternating least squares for the matrix of this rank that is nearest to the target."""
    (h, p), d, misfit = target.shape, len(basis), np.inf
    pull, blocks = (weights @ target.ravel()).reshape(h, p), weights.reshape(h, p, h * p)
    for _ in range(MOST_ROUNDS):
        normal = ((basis @ blocks).reshape(-1, p) @ basis.T).reshape(h * d, h * d)
        mixing = np.linalg.solve(normal, (pull @ basis.T).ravel()).reshape(h, d)
        residuals = (target - mixing @ basis).ravel()
        before, misfit = misfit, float(residuals @ weights @ residuals)
        if before - misfit <= TOLERANCE * misfit:
            break
        mixing = np.linalg.qr(mixing)[0].T
        normal = mixing @ (mixing @ weights.reshape(h, -1)).reshape(d * p, h, p)
        moved = np.linalg.solve(normal.reshape(d * p, d * p), (mixing @ pull).ravel())
        basis = np.linalg.qr(moved.reshape(d, p).T)[0].T
    return basis, misfit

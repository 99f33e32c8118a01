"""Likelihood acquired directions (Cook and Forzani, 2009), by Newton's method from many starts."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from csdr._design.kernels import KERNELS
from csdr._methods.modelled import Modelled, Solution, on_z_scale
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.resources import check_memory
from csdr._support.subspaces import gram_schmidt
from csdr._support.typing import Floats

ROWS_PER_COLUMN = 3  # a slice with fewer has its covariance moved towards the pooled one
STARTS, MOST_STEPS, TOLERANCE = 8, 50, 1e-12
LENGTHS = np.array([1, 0.3, 0.1, 0.02, 0])[:, np.newaxis, np.newaxis, np.newaxis]


@dataclass(frozen=True)
class Likelihood(Modelled):
    def model(self, sample: Sample) -> "Normals":
        return Normals(sample)


class Normals:
    """Z is normal in each slice. The cost of a basis B is the sum of weight * log det B C B'."""

    def __init__(self, sample: Sample) -> None:
        whitened, self.n, self.limit = sample.whitened, sample.n, sample.whitened.dimensions
        shares, means, flat = whitened.slices(KERNELS["save"].compiled, covariances=True)
        self.counts, size = self.n * shares, self.limit
        covariances, between = flat.reshape(-1, size, size), means.T * shares @ means
        # What shrinkage adds to X's covariance, it adds in each slice.
        covariances += np.eye(size) - between - np.tensordot(shares, covariances, 1)
        covariances = _usable(covariances, self.counts, _rare_axes(whitened))
        total = np.tensordot(shares, covariances, 1) + between
        self.matrices, self.weights = np.concatenate([covariances, [total]]), np.append(shares, -1)
        self.guesses = [sample.spectrum(KERNELS[name].direct).vectors for name in ("save", "dr")]

    def solutions(self, most: int) -> list[Solution]:
        size, slices = self.limit, len(self.counts)
        check_memory(4 * STARTS * ((most * size) ** 2 + slices * size**2), "Use fewer columns")
        # With the divisors n - 1, as in Box's test.
        unbiased = -self.weights @ np.log(1 - 1 / np.append(self.counts, self.n).clip(2))
        least, basis, found = self._costs(np.eye(size)), np.zeros((0, size)), []
        for d in range(most + 1):
            basis = self._best(self._starts(basis)) if d else basis
            statistic = self.n * (self._costs(basis) - least - (size - d) * unbiased)
            df = (slices - 1) * (size - d) * (size + d + 3) / 2 - d * (size - d)
            found.append(Solution(basis, max(float(statistic), 0), df))
        return found

    def resolve(self, resample: Sample, to_sample: Floats, near: Floats) -> Floats:
        start = near @ np.linalg.pinv(to_sample)
        return Normals(resample)._best(start[np.newaxis]) @ to_sample

    def _costs(self, bases: Floats) -> Floats:
        bases = bases[..., np.newaxis, :, :]
        return np.linalg.slogdet(bases @ self.matrices @ bases.mT)[1] @ self.weights

    def _starts(self, basis: Floats) -> Floats:
        """The best of this basis with a slice's principal axis, and of bases of other kinds."""
        d, away = len(basis) + 1, np.linalg.svd(basis)[2][len(basis) :]
        inverses = np.linalg.inv(self.matrices[:-1])
        pooled = np.linalg.inv(np.tensordot(self.weights[:-1], self.matrices[:-1], 1))
        inverses = np.concatenate([inverses, [pooled]])
        further = np.linalg.eigh(away @ inverses @ away.T)[1].mT[:, [0, -1]].reshape(-1, len(away))
        starts = [np.vstack([basis, own]) for own in further @ away]
        starts += [*np.linalg.eigh(inverses)[1].mT[:, -d:], *(own[:d] for own in self.guesses)]
        return np.array(starts)[
            self._costs(np.array(starts)).round(10).argsort(kind="stable")[:STARTS]
        ]

    def _best(self, bases: Floats) -> Floats:
        count, d, size = bases.shape
        for _ in range(MOST_STEPS if d < size else 0):
            axes = np.linalg.qr(bases.mT, "complete")[0].mT
            moves, decreases = self._newton(axes, d)
            tried = axes[:, :d] + LENGTHS * moves
            costs = self._costs(tried)
            bases, costs = tried[costs.argmin(axis=0), range(count)], costs.min(axis=0)
            # A start is dropped once it has settled above the best.
            kept = (decreases > 1e-6) | (np.arange(count) == costs.argmin())
            bases, count = bases[kept], int(kept.sum())
            if count == 1 and decreases[kept][0] < TOLERANCE:
                break
        return np.linalg.qr(bases[self._costs(bases).argmin()].T)[0].T

    def _newton(self, axes: Floats, d: int) -> tuple[Floats, Floats]:
        """For each set of axes, the move of the first d towards the others, and its promise."""
        turned = axes[:, np.newaxis] @ self.matrices @ axes[:, np.newaxis].mT
        inverse = np.linalg.inv(turned[..., :d, :d])
        slopes = inverse @ turned[..., :d, d:]
        left = turned[..., d:, d:] - turned[..., d:, :d] @ slopes
        weights, (count, slices, _, k) = self.weights[:, np.newaxis, np.newaxis], slopes.shape

        def outer(first: Floats, second: Floats) -> Floats:
            return (weights * first).reshape(count, slices, -1).mT @ second.reshape(
                count, slices, -1
            )

        hessian = outer(inverse, left).reshape(count, d, d, k, k).transpose(0, 1, 3, 2, 4)
        hessian = hessian - outer(slopes, slopes).reshape(count, d, k, d, k).transpose(
            0, 1, 4, 3, 2
        )
        gradient = (weights * slopes).sum(axis=1).reshape(count, -1)
        steps = np.array(list(map(_step, hessian.reshape(count, d * k, d * k), gradient)))
        return steps.reshape(count, d, k) @ axes[:, d:], -np.vecdot(steps, gradient)


def _step(hessian: Floats, gradient: Floats) -> Floats:
    """Newton's, but downhill and at most 1 along each axis of the Hessian."""
    _, step, indefinite = dposv(hessian, -gradient)
    if not indefinite and step @ step <= 1:
        return step
    values, vectors = np.linalg.eigh(hessian)
    along = gradient @ vectors
    return vectors @ (-along / np.maximum(np.abs(values), np.abs(along) + 1e-12))


def _rare_axes(whitened: _core.Whitened) -> Floats:
    """The projection on the directions of Z along which only a few rows vary."""
    if not len(whitened.rare):
        return np.zeros((whitened.dimensions, whitened.dimensions))
    axes = gram_schmidt(on_z_scale(whitened, whitened.rare))
    return axes.T @ axes


def _usable(covariances: Floats, counts: Floats, rare: Floats) -> Floats:
    """A slice in which some direction is constant by chance would have infinite likelihood."""
    size = len(rare)
    pooled = np.tensordot(counts / counts.sum(), covariances, 1) + _core.NULL_EIGENVALUE * np.eye(
        size
    )
    root = np.linalg.cholesky(pooled)
    inverse = np.linalg.inv(root)
    excess = covariances - pooled
    if rare.any():
        excess = (np.eye(size) - rare) @ excess @ (np.eye(size) - rare)
    trust = np.minimum(counts / (ROWS_PER_COLUMN * size), 1)[:, np.newaxis]
    values, vectors = np.linalg.eigh(inverse @ excess @ inverse.T)
    values = 1 + np.where(values < _core.EXACT_FIT - 1, 0, trust * values)
    return root @ (vectors * values[:, np.newaxis] @ vectors.mT) @ root.T

"""Principal fitted components (Cook and Forzani, 2008)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from csdr._data.targets import Targets
from csdr._data.variables import Variable, varying_columns
from csdr._design.design import Design
from csdr._design.slicing import direct_design
from csdr._methods.modelled import Modelled, Solution, on_z_scale
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.typing import Floats, Indices

MOST_ROUNDS, TOLERANCE = 1000, 1e-12  # of the alternation for a diagonal covariance


class Powers(NamedTuple):
    """A polynomial of each numeric column of y, and the indicators of each one of levels."""

    y: list[Variable]
    ranges: list[tuple[float, float]]
    degree: int

    @property
    def width(self) -> int:
        return sum(len(y.levels) if y.levels else self.degree for y in self.y)

    def take(self, rows: slice | Indices) -> "Powers":
        return self._replace(y=[y.take(rows) for y in self.y])

    def to_array(self) -> Floats:
        return np.hstack(
            [
                y.values[:, np.newaxis] == np.arange(len(y.levels))
                if y.levels
                else chebvander((y.values - middle) / half, self.degree)[:, 1:]
                for y, (middle, half) in zip(self.y, self.ranges, strict=True)
            ],
            dtype=np.float64,
        )


@dataclass(frozen=True)
class FittedComponents(Modelled):
    degree: int
    covariance: str

    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        y = varying_columns(targets.y)
        halves = [(own.values.min() / 2, own.values.max() / 2) for own in y]
        powers = Powers(y, [(high + low, high - low) for low, high in halves], self.degree)
        return direct_design(targets, self.rules, columns)._replace(features=powers)

    def model(self, sample: Sample) -> "Regression":
        return Regression(sample, self.covariance)


class Regression:
    """Of X on the features of y, with a limit on its rank."""

    def __init__(self, sample: Sample, covariance: str) -> None:
        self.whitened, self.n, self.covariance = sample.whitened, sample.n, covariance
        moments, p = sample.summary.moments, sample.design.layout.columns
        total, sums = moments.weights.sum(), moments.sums.sum(axis=0)
        of_features = (
            moments.scatters[:, p:].sum(axis=0) - np.outer(sums[p:], sums / total)
        ) / total
        sizes, axes = np.linalg.eigh(of_features[:, p:])
        kept = sizes > _core.ROUNDING * len(sizes) * 100 * sizes[-1]
        self.fitted = (axes[:, kept] / np.sqrt(sizes[kept])).T @ of_features[:, :p]
        self.limit = min(len(self.fitted), self.whitened.dimensions)

    def solutions(self, most: int) -> list[Solution]:
        fit = self._full if self.covariance == "full" else self._independent
        found, best = [fit(d) for d in range(most + 1)], fit(self.limit)[2]
        p = (
            self.whitened.dimensions
            if self.covariance == "full"
            else self.whitened.deviation.astype(bool).sum()
        )
        return [
            Solution(
                vectors,
                max(self.n * (volume - best), 0),
                (p - d) * (len(self.fitted) - d),
                values[: self.limit],
            )
            for d, (vectors, values, volume) in enumerate(found)
        ]

    def resolve(self, resample: Sample, to_sample: Floats, near: Floats) -> Floats:
        again = Regression(resample, self.covariance)
        fit = again._full if self.covariance == "full" else again._independent
        vectors = fit(len(near))[0] @ to_sample
        return np.vstack([vectors, near[len(vectors) :]])

    def _full(self, d: int) -> tuple[Floats, Floats, float]:
        """The vectors, the eigenvalues, and the log determinant of the errors' covariance."""
        _, sizes, vectors = np.linalg.svd(self.fitted @ self.whitened.root.T, full_matrices=False)
        left = np.maximum(1 - sizes**2, _core.NULL_EIGENVALUE)
        return vectors[:d], sizes**2 / left, np.log(left[:d]).sum()

    def _independent(self, d: int) -> tuple[Floats, Floats, float]:
        varies, is_diagonal = self.whitened.deviation > 0, self.covariance == "diagonal"
        fitted, variances = self.fitted[:, varies], self.whitened.deviation[varies] ** 2
        errors = variances if is_diagonal else np.ones(len(variances))
        for _ in range(MOST_ROUNDS if is_diagonal else 1):
            units = np.sqrt(errors)
            _, sizes, axes = np.linalg.svd(fitted / units, full_matrices=False)
            left = variances - errors * (sizes[:d] ** 2 @ axes[:d] ** 2)
            before, errors = errors, np.maximum(left, _core.NULL_EIGENVALUE * variances)
            if np.abs(errors / before - 1).max() < TOLERANCE:
                break
        directions = np.zeros((len(axes), len(varies)))
        directions[:, varies] = axes / units
        volume = np.log(errors).sum() if is_diagonal else len(errors) * np.log(errors.mean())
        return on_z_scale(self.whitened, directions)[:d], sizes**2, volume

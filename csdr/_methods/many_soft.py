"""The soft envelope of many numeric responses on one X, whose scatter is taken once.

It builds on `SharedSIR`, which gives the tests and the signs, and declines what that declines.
"""

from typing import NamedTuple

import numpy as np

from csdr._data.targets import Data
from csdr._design.basis import CHUNK_ROWS, Basis, with_responses
from csdr._design.design import Layout
from csdr._design.planning import plan_pass
from csdr._inference.dimension import feature_ranks
from csdr._methods.many_sir import Batch, SharedSIR, clear_signs
from csdr._methods.soft_envelope import SoftEnvelope
from csdr._moments.moments import Moments
from csdr._native import _core
from csdr._support.typing import Floats, Indices

FEATURE_VALUES = 1 << 19  # that are made at a time, so that they stay in cache
MOMENT_VALUES = 1 << 22  # of the responses that are solved at a time
ONE_CELL = np.zeros(1, np.int32)


class SharedSoft(NamedTuple):
    sir: SharedSIR
    method: SoftEnvelope
    basis: Basis
    loadings: Floats  # the covariance of Z with X

    @classmethod
    def of(cls, method: SoftEnvelope, data: Data, sir: SharedSIR) -> "SharedSoft | None":
        """`data` has any numeric y without ties."""
        wanted = method.n_components
        if method.shrinkage != "learned" or wanted == "bic":
            return None
        if wanted != "auto" and int(wanted) > min(len(sir.root), sir.n_slices - 1):
            return None
        basis = plan_pass(method, data.targets, data.table.n_columns).features
        assert isinstance(basis, Basis)
        return cls(sir, method, basis, sir.root @ sir.covariance)

    def fit(self, Y: Floats, ordered: Floats) -> Batch:
        sliced = self.sir.fit(Y, ordered)
        shape = len(Y), max(int(sliced.limits.max()), 1), len(self.sir.covariance)
        batch = sliced._replace(done=sliced.done & sliced.measured, components=np.zeros(shape))
        chosen = np.flatnonzero(batch.done)
        step = max(MOMENT_VALUES // (len(self.sir.covariance) + self.basis.width) ** 2, 1)
        for start in range(0, len(chosen), step):
            rows = chosen[start : start + step]
            self._solve(*self._moments(Y[rows], ordered[rows]), rows, batch)
        return batch

    def _solve(self, moments: Moments, oddness: Floats, rows: Indices, batch: Batch) -> None:
        """Overwrite these rows of the batch."""
        n, columns = len(self.sir.rows), len(self.sir.covariance)
        whitened = _core.Whitened(moments.resamples(0), Layout(columns, *[ONE_CELL] * 3), n)
        kernel, kinds = self.method.rules.kernel, self.basis.catalogue.kinds
        if self.method.n_components == "auto":
            method, stack = self.basis.method(kernel, n), _core.stored(moments)
            means, components = (
                own.reshape(len(rows), len(kinds), -1)
                for own in whitened.analyse_each(method, stack, oddness)
            )
            found = feature_ranks(means, components, kinds, n)
            dimensions, batch.has_signal[rows] = np.maximum(found, 1), found > 0
        else:
            dimensions = np.full(len(rows), int(self.method.n_components))
            batch.done[rows] = dimensions <= batch.limits[rows]
        batch.dimensions[rows] = dimensions = np.minimum(dimensions, batch.limits[rows])

        for dimension in set(dimensions.tolist()):
            alike = np.flatnonzero(dimensions == dimension)
            own, method = rows[alike], self.basis.method(kernel, n, None, dimension)
            stack = _core.stored(moments.resamples(alike))
            values, flat, shrinkage = whitened.learn_each(method, stack, oddness[alike])
            directions = flat.reshape(len(own), dimension, columns)
            trends = np.einsum("mkj,mj->mk", directions, batch.trends[own] @ self.loadings)
            signs, clear = clear_signs(trends, values, dimensions[alike])
            batch.components[own, :dimension] = signs * directions
            batch.shrinkage[own] = shrinkage[:, 0]
            batch.done[own] &= clear

    def _moments(self, Y: Floats, ordered: Floats) -> tuple[Moments, Floats]:
        """Of X and each response's features about their means, and each one's oddness."""
        (m, n), (rank, columns), width = Y.shape, self.loadings.shape, self.basis.width
        with_z, own = np.zeros((m, width, self.sir.rows.shape[1])), np.zeros((m, width, width))
        oddness, step = np.empty(m), max(FEATURE_VALUES // (width * n), 1)
        for part in (slice(start, start + step) for start in range(0, m, step)):
            basis = with_responses(self.basis, Y[part], ordered[part])
            oddness[part] = basis.oddness
            for rows in (slice(start, start + CHUNK_ROWS) for start in range(0, n, CHUNK_ROWS)):
                features = basis.take(rows).to_array()
                with_z[part] += features.mT @ self.sir.rows[rows]
                own[part] += features.mT @ features
        means, cross = with_z[..., rank + 1 : rank + 2] / n, with_z[..., :rank] @ self.loadings / n
        scatters = np.zeros((m, 1, columns + width, columns + width))  # only the lower half is read
        scatters[..., :columns, :columns] = self.sir.covariance
        scatters[:, 0, columns:, :columns] = cross
        scatters[:, 0, columns:, columns:] = own / n - means * means.mT
        sums = np.zeros((m, 1, columns + width))
        return Moments(sums[0, 0], np.ones((m, 1)), sums, scatters, ONE_CELL), oddness

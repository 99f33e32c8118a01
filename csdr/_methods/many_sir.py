"""SIR of many numeric responses on one X, which is whitened once.

It declines whatever is unusual, and `fit_many` then makes the single fit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csdr._data.targets import Data
from csdr._design.codes import MOST_SURE_CODES, are_codes, most_codes
from csdr._design.design import Scatter
from csdr._design.kernels import KERNELS
from csdr._inference.dimension import CONFIRMING_LEVEL, has_small_slice
from csdr._inference.mean_laws import sir_signal
from csdr._methods.direct import Direct
from csdr._methods.pipeline import take_sample
from csdr._moments.sources import InMemory
from csdr._moments.wild import warn_of_wild_values
from csdr._native import _core, _quantiles, _roots
from csdr._support.typing import Floats, Indices

LEAST_TREND, LEAST_GAP = 1e-6, 1e-6  # below which rounding could decide a sign or a direction


class Batch(NamedTuple):
    done: NDArray[np.bool_]  # for the other responses the rest means nothing
    components: Floats  # (responses, most components, columns)
    dimensions: Indices
    has_signal: NDArray[np.bool_]
    p_values: Floats
    shrinkage: Floats
    trends: Floats  # of Z's means along the slices, which fix the signs
    limits: Indices  # on the components
    measured: NDArray[np.bool_]  # it holds neither codes nor just two values


class SharedSIR(NamedTuple):
    rows: Floats  # Z, each row's squared length, 1, and zeros to fill a cache line
    root: Floats
    covariance: Floats  # of X
    n_slices: int
    few: int  # distinct values, up to which a response may hold codes
    wanted: int | None
    pooled: bool  # the test takes the slices' covariances to be equal

    @classmethod
    def of(cls, method: Direct, data: Data) -> "SharedSIR | None":
        """`data` has any numeric y without ties."""
        rules, targets, (_, n, p, *_) = method.rules, data.targets, data.table
        is_sir = type(method) is Direct and rules.kernel is KERNELS["sir"]
        plain = targets.weights is None and targets.clusters is None and not method.shrinkage
        if not (is_sir and plain and rules.n_slices and method.n_components != "bic"):
            return None
        if n <= 2 * (p + rules.n_slices):
            return None
        source = InMemory(data, 1)
        sample = take_sample(method, source, source.plan(method))
        whitened = sample.whitened
        wanted, rank = (
            None if method.n_components == "auto" else int(method.n_components),
            whitened.rank,
        )
        if whitened.shrinkage or (wanted or 1) > min(rank, rules.n_slices - 1):
            return None
        warn_of_wild_values(
            whitened.mean, whitened.deviation, sample.summary.extremes, data.table, n
        )
        rows = np.zeros((n, -(-(rank + 2) // _core.LINE) * _core.LINE))
        rows[:, :rank] = Z = data.table.project(whitened.mean, whitened.root, 1)
        rows[:, rank], rows[:, rank + 1] = (Z * Z).sum(axis=1), 1
        few = most_codes(n) if rules.finds_codes else 0
        return cls(
            rows,
            whitened.root,
            whitened.score_covariances(np.eye(p)),
            rules.n_slices,
            few,
            wanted,
            rules.scatter(rules.n_slices, p) is Scatter.TOTAL,
        )

    def fit(self, Y: Floats, ordered: Floats) -> Batch:
        """Y has a finite response in each row, and `ordered` the same rows sorted."""
        (m, n), rank, (distinct, coded) = Y.shape, len(self.root), self._find_codes(ordered)
        batched = ~coded | (distinct <= MOST_SURE_CODES)  # more would slow all the others
        n_slices = np.where(coded & batched, distinct, self.n_slices)
        labels = _quantiles.label_rows(Y, ordered, n_slices)
        h = int(np.minimum(n_slices, distinct).max(initial=(self.wanted or 1) + 1))
        totals = _core.totals_by_label(self.rows, labels, h)
        sums, squares, counts = totals[..., :rank], totals[..., rank], totals[..., rank + 1]
        factor = sums / np.sqrt(n * np.maximum(counts, 1))[..., np.newaxis]
        flat = _core.batched_eigen(factor @ factor.mT)
        values, slices = flat[:, h * h :], np.count_nonzero(counts, axis=1)

        dimensions, found = np.full(m, self.wanted or 1), np.ones(m, np.intp)
        if not self.wanted:
            found = _roots.count_roots(values[:, np.newaxis], slices[:, np.newaxis] - 1, rank, n)
            dimensions = np.maximum(found, 1)
        most = int(dimensions.max())
        vectors = flat[:, : most * h].reshape(m, most, h) @ factor
        vectors /= np.sqrt(np.maximum(values[:, :most, np.newaxis], 1e-300))
        trends = np.arange(h) @ sums / (n * slices[:, np.newaxis])
        signs, clear = clear_signs(np.einsum("mkj,mj->mk", vectors, trends), values, dimensions)
        done = batched & (dimensions < slices) & clear & (values[:, 0] < 1 - _core.EXACT_FIT)
        if self.pooled:
            between = (factor * factor).sum(axis=2)
            squares = counts * (rank - between.sum(axis=1, keepdims=True)) + n * between
        p_values = sir_signal(n * values.sum(axis=1), counts, squares, rank)
        if not self.wanted:
            for j in np.flatnonzero(found > (p_values <= CONFIRMING_LEVEL)):
                if has_small_slice(counts[j].tolist()):  # only the test of d = 0 is at hand
                    done[j], found[j] = done[j] and found[j] == 1, 0
        return Batch(
            done,
            signs * vectors @ self.root,
            dimensions,
            found > 0,
            p_values,
            np.zeros(m),
            trends,
            np.minimum(slices - 1, rank),
            ~coded & (distinct > 2),
        )

    def _find_codes(self, ordered: Floats) -> tuple[Indices, NDArray[np.bool_]]:
        """How many distinct values each response has, and whether they are codes."""
        n, steps = ordered.shape[1], ordered[:, 1:] != ordered[:, :-1]
        distinct, coded = 1 + np.count_nonzero(steps, axis=1), np.zeros(len(ordered), bool)
        for j in np.flatnonzero((distinct <= self.few) & (distinct > 2)):
            ends = np.concatenate([[-1], steps[j].nonzero()[0], [n - 1]])
            coded[j] = are_codes(ends[1:] - ends[:-1], n)
        return distinct, coded


def clear_signs(
    trends: Floats, values: Floats, dimensions: Indices
) -> tuple[Floats, NDArray[np.bool_]]:
    """A factor for each component, 0 if it is unused, and whether a single fit must agree."""
    most = trends.shape[1]
    gaps = -np.diff(values[:, : most + 1], append=0)[:, :most]
    used = np.arange(most) < dimensions[:, np.newaxis]
    clear = (np.abs(trends) > LEAST_TREND) & (gaps > LEAST_GAP)
    return (np.sign(trends) * used)[..., np.newaxis], (clear & used).sum(axis=1) == dimensions

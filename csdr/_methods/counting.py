"""Counting-process SIR (Sun, Zhu, Wang and Zeng, 2019), from one sort and running sums."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.basis import Basis, fit_basis
from csdr._design.design import Design
from csdr._design.hazard import places
from csdr._design.slicing import direct_design
from csdr._inference.dimension import by_features
from csdr._inference.gathering import gather_evidence
from csdr._methods.direct import Direct, choose_dimension, make_fit
from csdr._methods.protocol import Fit
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.sources import Source
from csdr._native import _core
from csdr._native._risk import sum_over_events
from csdr._support.resources import check_memory, in_order
from csdr._support.typing import Floats, Indices


@dataclass(frozen=True)
class Counting(Direct):
    def fit(self, source: Source) -> Fit:
        if source.data is None:
            raise ValueError("CPSIR needs X in memory. SoftEnvelopeSDR takes a censored y on Dask.")
        return super().fit(source)

    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        y, *others = targets.y
        if others or y.levels is not None:
            raise ValueError("CPSIR needs y to be csdr.censored(time, event), or times alone.")
        if not y.censored:
            ranks = np.unique(y.values, return_inverse=True)[1].astype(np.float64) + 1
            targets = targets._replace(y=[Variable("y", ranks, censored=True)])
        check_memory(
            (2 + threads) * len(y.values) * columns, "Use SoftEnvelopeSDR, which keeps no rows"
        )
        return direct_design(targets, self.rules, columns)._replace(features=fit_basis(targets))

    def solve(self, sample: Sample) -> Fit:
        spectrum, basis = self.spectrum(sample), sample.design.features
        assert isinstance(basis, Basis)
        direct = sample.spectrum(self.rules.kernel.direct)
        evidence = gather_evidence(self.rules.kernel, sample, direct)
        tests = partial(by_features, sample.unshrunk().whitened, basis)
        means = spectrum._replace(values=spectrum.values / sample.design.size.observations)
        dimension, has_signal = choose_dimension(self, sample, means, evidence, tests)
        return make_fit(self.rules, sample, spectrum, dimension, has_signal, None)

    def spectrum(self, sample: Sample) -> Spectrum:
        rows = _Rows.of(sample)
        _, values, vectors = np.linalg.svd(rows.cross(rows.weights))
        assert isinstance(sample.design.features, Basis)
        survival = rows.weights * sample.design.features.y_rules[0].main(rows.times)[0]
        vectors *= np.where(vectors @ (survival @ rows.Z) < 0, -1, 1)[:, np.newaxis]
        values *= (rows.n - 1) / rows.n  # the paper whitens with the divisor n - 1
        return Spectrum(values, vectors, vectors @ sample.whitened.root)

    def replicates(self, sample: Sample, count: int) -> Floats:
        rows, draws = _Rows.of(sample), sample.design.draws
        assert draws is not None
        by_row = draws.blocks is None
        columns = rows.order if draws.blocks is None else draws.blocks[rows.order]

        def resolve(resample: int) -> Floats | None:
            weights = draws.weights[resample, columns] * (1 if by_row else rows.weights)
            if not (weights * rows.times > 0).any():
                return None
            root = rows.root(weights)
            return np.linalg.svd(root @ rows.cross(weights) @ root)[2][:count] @ root

        found = in_order(resolve, range(len(draws.weights)), sample.threads)
        return np.array([own for own in found if own is not None])

    def without_envelope(self) -> Direct:
        raise TypeError('CPSIR has no kernel of slices. Use n_components="auto" for its dimension.')


class _Rows(NamedTuple):
    """In order of time, and tied ones as they came."""

    order: Indices
    Z: Floats
    times: Floats  # negative if censored
    weights: Floats
    first_tied: Indices  # of each row, the first that has its time
    past_tied: Indices  # and the first that has a later one
    n: float

    @classmethod
    def of(cls, sample: Sample) -> "_Rows":
        whitened, design = sample.whitened, sample.design
        assert sample.data is not None
        assert isinstance(design.features, Basis)
        times = design.features.targets.y[0].values
        order = places(times).argsort(kind="stable")
        Z = sample.data.table.take(order).project(whitened.mean, whitened.root, sample.threads)
        weights = np.ones(len(Z)) if design.weights is None else design.weights[order]
        own = places(times[order])
        edges = np.append(0, np.bincount(own).cumsum())
        n = design.size.observations
        return cls(order, Z, times[order], weights, edges[own], edges[own + 1], n)

    def root(self, weights: Floats) -> Floats:
        """The symmetric matrix that whitens the rows again under other weights."""
        held = np.flatnonzero(weights)
        scales = np.sqrt(weights[held] / weights.sum())
        scaled = self.Z[held]
        scaled *= scales[:, np.newaxis]
        mean = scales @ scaled
        variances, axes = np.linalg.eigh(scaled.T @ scaled - np.outer(mean, mean))
        varies = variances > _core.NULL_EIGENVALUE
        return axes[:, varies] / np.sqrt(variances[varies]) @ axes[:, varies].T

    def cross(self, weights: Floats) -> Floats:
        """The sum of (z - r)(g - r)' over the events.

        r is the mean of those at risk, and g that of the events that are near in time. The j-th
        event's window runs over the times of events j - width to j + width. Tied events are counted
        in the order of the rows, and a frequency weight counts as so many events.
        """
        weights = weights * (self.n / weights.sum())
        of_events = weights * (self.times > 0)
        events = np.flatnonzero(of_events)
        passed = of_events[events].cumsum()
        width = passed[-1] / 2 * (4 / (3 * self.n)) ** 0.2  # Silverman's rule, as in the paper
        step = max(passed[-1] / (8 * len(weights)), 1)  # heavy weights are taken several at a time
        ends = np.union1d(np.arange(step, passed[-1], step).round(6), passed.round(6))

        def row_at(counts: Floats) -> Indices:
            return events[np.minimum(passed.searchsorted(counts - 1e-6), len(events) - 1)]

        own = row_at(ends)
        low, high = (row_at(np.floor(np.ceil(ends) + side)) for side in (-width, width))
        spans = np.array([own, self.first_tied[own], self.first_tied[low], self.past_tied[high]])
        shares = np.diff(ends, prepend=0)
        return sum_over_events(self.Z, np.array([weights, of_events]), shares, spans)

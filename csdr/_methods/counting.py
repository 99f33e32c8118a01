"""Counting-process SIR (Sun, Zhu, Wang and Zeng, 2019), from one sort and running sums."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.basis import Basis, fit_basis
from csdr._design.design import Design
from csdr._design.hazard import events_and_risk, places
from csdr._design.slicing import direct_design
from csdr._inference.dimension import by_features
from csdr._inference.gathering import gather_evidence
from csdr._methods.direct import Direct, choose_dimension, make_fit
from csdr._methods.protocol import Fit
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.sources import Source
from csdr._moments.summary import Reweighted
from csdr._native import _core
from csdr._support.resources import check_memory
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
        check_memory(6 * len(y.values) * columns, "Use SoftEnvelopeSDR, which keeps no rows")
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
        Z, times, weights = _rows(sample)
        values, vectors = _singular(Z, times, weights, sample.design.size.observations)
        assert isinstance(sample.design.features, Basis)
        survival = weights * sample.design.features.y_rules[0].main(times)[0]
        vectors *= np.where(vectors @ (survival @ Z) < 0, -1, 1)[:, np.newaxis]
        return Spectrum(values, vectors, vectors @ sample.whitened.root)

    def replicates(self, sample: Sample, count: int) -> Floats:
        (Z, times, weights), draws = _rows(sample), sample.design.draws
        assert draws is not None
        found = []
        for drawn in draws.weights:
            own = (
                drawn
                if isinstance(sample.summary.replicates, Reweighted)
                else weights * drawn[draws.blocks]
            )
            if (own * times > 0).any():
                centred = Z - own @ Z / own.sum()
                variances, axes = np.linalg.eigh(centred.T * own @ centred / own.sum())
                varies = variances > _core.NULL_EIGENVALUE
                root = axes[:, varies] / np.sqrt(variances[varies]) @ axes[:, varies].T
                rows = sample.design.size.observations
                found.append(_singular(centred @ root, times, own, rows)[1][:count] @ root)
        return np.array(found)

    def without_envelope(self) -> Direct:
        raise TypeError('CPSIR has no kernel of slices. Use n_components="auto" for its dimension.')


def _rows(sample: Sample) -> tuple[Floats, Floats, Floats]:
    whitened, design = sample.whitened, sample.design
    assert sample.data is not None
    assert isinstance(design.features, Basis)
    Z = sample.data.table.project(whitened.mean, whitened.root, sample.threads)
    weights = np.ones(len(Z)) if design.weights is None else design.weights
    return Z, design.features.targets.y[0].values, weights


def _singular(Z: Floats, times: Floats, weights: Floats, n: float) -> tuple[Floats, Floats]:
    """The singular values and right vectors of the sum of (z - r)(g - r)' over the events.

    r is the mean of those at risk, and g that of the events that are near in time.
    """
    weights = weights * (n / weights.sum())
    events, at_risk = events_and_risk(times, weights)
    rows, seen = (places(times), np.arange(len(Z))), events > 0
    sums, of_events = (csr_array((own, rows)) @ Z for own in (weights, weights * (times > 0)))
    risk = sums[::-1].cumsum(axis=0)[::-1][seen] / at_risk[seen, np.newaxis]
    events, of_events = events[seen], of_events[seen]

    # The j-th event's window runs over the times of events j - width to j + width. Tied events are
    # counted in the order of the rows, and a frequency weight counts as so many events.
    in_order = np.flatnonzero(weights * times > 0)
    in_order = in_order[times[in_order].argsort(kind="stable")]
    passed, by_row = events.cumsum(), weights[in_order].cumsum()
    width = passed[-1] / 2 * (4 / (3 * n)) ** 0.2  # Silverman's rule, as in the paper
    step = max(passed[-1] / (8 * len(Z)), 1)  # heavy weights are taken several at a time
    ends = np.union1d(np.arange(step, passed[-1], step).round(6), by_row.round(6))
    shares, order = np.diff(ends, prepend=0), np.ceil(ends)

    def reached(totals: Floats, counts: Floats) -> Indices:
        return np.minimum(totals.searchsorted(counts - 1e-6), len(totals) - 1)

    low, high = (reached(passed, np.floor(order + side)) for side in (-width, width))
    running, totals = np.vstack([0 * Z[0], of_events.cumsum(axis=0)]), np.append(0, passed)
    near = (running[high + 1] - running[low]) / (totals[high + 1] - totals[low])[:, np.newaxis]
    risk = risk[reached(passed, ends)]
    jumps = (Z[in_order[reached(by_row, ends)]] - risk) * shares[:, np.newaxis]
    _, values, vectors = np.linalg.svd(jumps.T @ (near - risk))
    return values * (n - 1) / n, vectors  # the paper whitens with the divisor n - 1

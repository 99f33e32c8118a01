"""Where the moments come from. This is the in-memory source; _dask.py has the other."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from csdr._data.table import Table
from csdr._data.targets import Targets
from csdr._design.draws import NEVER_LOST, Draws, keep_classes
from csdr._moments.moments import N_BLOCKS, Design, Moments, accumulate, add_up, core_rows
from csdr._native import _core, _labels
from csdr._support.resources import check_memory
from csdr._support.typing import Attributes, Floats, Labels

Trend = tuple[Floats, Floats]  # the mean of X, and a slope to take out of the tilts


class Job(NamedTuple):
    """All that a fit wants from its pass over X. It is made from y and W alone."""

    design: Design
    draws: Draws | None = None
    probe_size: int = 0
    keys: Targets | None = None  # each cell's y and W, if it has but one: a stream can go on
    keep_replicates: bool = False  # as moments, which merge, rather than as weights for the rows

    def take(self, rows: slice) -> "Job":
        design = self.design.take(rows)
        probe_size = -(-self.probe_size * len(design.cells) // len(self.design.cells))
        draws = self.draws and self.draws.take(rows)
        return self._replace(design=design, draws=draws, probe_size=probe_size)


class Probe(NamedTuple):
    """A bounded sample of the rows, for fourth moments. It is dropped at the end of the fit."""

    rows: Floats  # of X, and of any features
    cells: Labels
    tilts: Floats
    weights: Floats  # how much of the data each stands for
    copies: Floats  # how many identical observations it is


class Reweighted(NamedTuple):
    """Resamples whose moments are made as they are needed."""

    rows: _core.Rows
    weights: Floats  # (resamples, rows)


class Summary(NamedTuple):
    moments: Moments
    replicates: Moments | Reweighted | None = None
    probe: Probe | None = None
    earlier: Sequence[Attributes] = ()  # in a stream, the evidence from the rows before the probe
    extremes: Floats | None = None
    rows: Table | None = None  # some of them, to tell a wild value from a rare one

    def resamples(self, design: Design) -> _core.Resamples:
        """All but those that have lost a class, whose directions would be arbitrary."""
        replicates, y = self.replicates, design.layout.y
        assert replicates is not None
        totals = np.bincount(y, self.moments.weights[: len(y)])
        if isinstance(replicates, Moments):
            kept = keep_classes(totals, add_up(replicates.weights[:, : len(y)], y, len(totals), 1))
            return _core.stored(
                Moments(replicates.origin, *(part[kept] for part in replicates[1:]))
            )
        slices, weights = y[design.cells], replicates.weights
        if np.bincount(slices).min() < NEVER_LOST:
            drawn = np.array([np.bincount(slices, own) for own in weights])
            weights = weights[keep_classes(totals, drawn)]
        return replicates.rows.reweighted(weights)


class Source(Protocol):
    @property
    def job(self) -> Job: ...
    def summarise(self, trend: Trend | None = None) -> Summary: ...


class InMemory(NamedTuple):
    table: Table
    targets: Targets
    job: Job
    threads: int

    def summarise(self, trend: Trend | None = None) -> Summary:
        return summarise(self.table, self.job, trend, self.threads)


def detrend(table: Table, design: Design, trend: Trend | None, threads: int) -> Design:
    if trend is None or design.tilts is None:
        return design
    fitted = table.project(trend[0], trend[1][np.newaxis], threads)
    return design._replace(tilts=design.tilts - fitted[:, 0])


def summarise(table: Table, job: Job, trend: Trend | None, threads: int) -> Summary:
    design, draws = detrend(table, job.design, trend, threads), job.draws
    sampled = 0 < job.probe_size < table.n_rows
    moments, extremes, distances = accumulate(
        table, design, threads, draws and draws.blocks, distances=sampled
    )
    probe = _take_probe(table, design, distances, job.probe_size) if job.probe_size else None
    found = Summary(moments, None, probe, extremes=extremes, rows=table)
    if draws is None:
        return found

    if draws.blocks is not None:
        mixture = np.vstack([np.ones(N_BLOCKS), draws.weights])
        mixed = [_core.mix(mixture, array, threads) for array in moments[1:]]
        whole = Moments(moments.origin, *(array[0].copy() for array in mixed))
        return found._replace(
            moments=whole, replicates=Moments(moments.origin, *(array[1:] for array in mixed))
        )
    rows = core_rows(table, design)
    if not job.keep_replicates:
        return found._replace(replicates=Reweighted(rows, draws.weights))
    resamples = rows.reweighted(draws.weights)
    check_memory(3 * len(draws.weights) * design.moment_size(), "Ask for fewer resamples")
    return found._replace(replicates=Moments(moments.origin, *resamples.moments(threads)))


def join_probes(probes: list[Probe]) -> Probe | None:
    return Probe(*map(np.concatenate, zip(*probes, strict=True))) if probes else None


def _take_probe(table: Table, design: Design, distances: Floats, size: int) -> Probe:
    """Outliers make up most of a fourth moment, so the farther a row lies the likelier it is."""
    rows, chance = np.arange(min(size, table.n_rows)), np.ones(1)
    if size < table.n_rows:
        np.fmin(distances, table.n_rows, out=distances)  # the bound on a true standardised distance
        importance = np.square(distances, out=distances)
        if design.tilts is not None:
            importance *= 1 + design.tilts**2 / design.tilt_variance
        rows, chance = _labels.sample_far_rows(importance, design.weights, size)
    ones = np.ones(len(rows))
    weights = ones if design.weights is None else design.weights[rows]
    features = [design.features.take(rows).to_array()] if design.features else []
    return Probe(
        np.hstack([table.take(rows).to_array(), *features]),
        design.cells[rows],
        ones if design.tilts is None else design.tilts[rows],
        weights / chance,
        np.maximum(weights, 1) if design.size.repeats else ones,
    )

"""From a sample to its evidence: what must be measured while the rows are at hand."""

import numpy as np

from csdr._design.kernels import Kernel, NullLaw
from csdr._inference.clusters import ClusteredRows, measure_clusters
from csdr._inference.evidence import Evidence
from csdr._inference.tails import (
    blend_tails,
    measure_tails,
    permutation_coefficients,
    residual_axes,
)
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.summary import Probe, Tails
from csdr._support.typing import totals_by


def gather_evidence(kernel: Kernel, sample: Sample, spectrum: Spectrum) -> Evidence | None:
    """Return None if there are too few rows to test anything."""
    rank = sample.whitened.rank
    if sample.n <= rank + sample.design.layout.fitted_slices(kernel) + 1:
        return None
    if sample.whitened.shrinkage:
        sample = sample.unshrunk()
        if sample.whitened.is_saturated():
            return None
        spectrum = sample.spectrum(kernel.direct)
    evidence = Evidence.of(kernel, sample, spectrum)
    if kernel.partial and evidence.free_rows <= rank + evidence.n_contrasts:
        return None
    if sample.design.clusters is not None:
        evidence.clustered = measure_clusters(kernel, _clustered_rows(evidence, sample))
    if kernel.second_order:
        probe, axes = sample.summary.probe, evidence.ordinary_axes
        parts = [*sample.summary.earlier, *([_measure(evidence, sample, probe)] if probe else [])]
        size = len(evidence.vectors if axes is None else axes)
        evidence.tails = blend_tails(parts, sample.n, evidence.directions, size)
    return evidence


def _clustered_rows(evidence: Evidence, sample: Sample) -> ClusteredRows:
    design, directions = sample.design, evidence.directions
    assert sample.data is not None
    assert design.clusters is not None
    to_scores, centres = evidence.to_scores()
    origin, columns = evidence.moments.origin, design.layout.columns
    scores = sample.data.table.project(origin[:columns], to_scores[:, :columns], sample.threads)
    if design.features and evidence.kernel.partial:
        scores += (design.features.to_array() - origin[columns:]) @ to_scores[:, columns:].T
    weights = np.ones(len(scores)) if design.weights is None else design.weights
    return ClusteredRows(
        scores - centres[design.cells],
        weights / weights.sum(),
        evidence.layout.slices(evidence.kernel)[design.cells],
        evidence.groups,
        design.clusters,
        design.tilts and design.tilts.values,
        residual_axes(directions),
    )


def _measure(evidence: Evidence, sample: Sample, probe: Probe) -> Tails:
    kernel, tilts, slope, in_family = evidence.kernel, sample.design.tilts, None, None
    if tilts:
        factors = probe.tilts / tilts.variance**0.5
        if not tilts.residual:
            slope = evidence.vectors @ sample.whitened.tilt_slope() / tilts.variance**0.5
    else:
        sizes = evidence.n * sample.whitened.slices(kernel.compiled)[0]
        centred = kernel.null_law is NullLaw.COVARIANCES
        effects = evidence.eigenbasis().noise.effects if evidence.squares else 1.0
        groups, slices = evidence.groups, evidence.layout.slices(kernel)[probe.cells]
        coefficients = permutation_coefficients(sizes, groups, centred, effects)[0]
        factors = (coefficients / sizes)[slices]
        if groups.any():
            in_family = (totals_by(groups, coefficients) / totals_by(groups, sizes))[groups[slices]]
    found = measure_tails(
        evidence.scores(probe),
        evidence.directions,
        evidence.ordinary_axes,
        probe,
        evidence.n,
        factors,
        slope,
        bool(tilts),
        in_family=in_family,
    )
    counted, size = probe.weights * factors**2, sample.design.size
    weighted = tilts and size.uneven and counted.any()
    effect = (
        counted @ probe.sampling / counted.sum() * size.total / size.squares if weighted else 1.0
    )
    rows = sample.n * probe.weights.sum() / size.total
    return Tails(rows, found[0], found[1], found[2], float(effect))

"""The soft envelope; docs/soft-envelope.md explains it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from csdr._data.targets import Targets
from csdr._data.variables import varying_columns
from csdr._design.basis import Basis, fit_basis
from csdr._design.design import Design, Layout
from csdr._design.slicing import direct_design
from csdr._inference.dimension import by_features
from csdr._inference.gathering import gather_evidence
from csdr._methods.direct import Direct, choose_dimension, make_fit
from csdr._methods.protocol import Fit
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.sources import Revision
from csdr._moments.taming import set_aside_wild_values
from csdr._native import _core, _labels

INDEX_EDGES = ndtri(np.arange(1, 5) / 5)  # SAVE sees W through five slices of its index


@dataclass(frozen=True)
class SoftEnvelope(Direct):
    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        design = direct_design(targets, self.rules, columns)
        if not targets.w and self.shrinkage != "learned" and not targets.y[0].censored:
            return design
        targets = targets._replace(y=varying_columns(targets.y))
        if not self.rules.kernel.by_slice:
            varying = [w for w in targets.w if w.varies() or 0 < np.isnan(w.values).mean() < 1]
            return design._replace(features=fit_basis(targets._replace(w=varying), threads))
        basis = fit_basis(targets, threads)
        cells, rows = _labels.combine(design.cells, basis.index_slices(INDEX_EDGES))
        own = np.arange(len(rows), dtype=np.int32)
        layout = Layout(columns, design.cells[rows], np.zeros_like(own), own)
        return design._replace(features=basis, cells=cells, layout=layout, groups=own)

    def learn_prior(self, sample: Sample) -> _core.Whitened:
        return sample.whitened.learn_from_features(
            _basis(sample).method(self.rules.kernel, sample.independent_rows())
        )

    def revision(self, sample: Sample) -> Revision | None:
        return set_aside_wild_values(sample) if self.shrinkage == "learned" else None

    def solve(self, sample: Sample) -> Fit:
        if sample.design.features is None:
            return super().solve(sample)
        direct = sample.spectrum(self.rules.kernel.direct)
        evidence = gather_evidence(self.rules.kernel, sample, direct)
        limit = len(direct.vectors)
        ranked = self._spectrum(sample, 1, limit) if self.n_components == "bic" else direct
        tests = partial(by_features, sample.unshrunk().whitened, _basis(sample))
        dimension, has_signal = choose_dimension(self, sample, ranked, evidence, tests)
        soft = self._spectrum(sample, dimension, limit)
        if _basis(sample).targets.y[0].censored:  # slices of it would show the censoring
            evidence = None
        return make_fit(self.rules, sample, soft, dimension, has_signal, evidence)

    def compiled(self, sample: Sample, *, resampled: bool = False) -> _core.Method:
        size = sample.independent_rows()
        if resampled:
            size /= 2  # a resample carries the sample's noise as well as its own
        dimension = int(self.n_components)
        return _basis(sample).method(self.rules.kernel, size, sample.whitened.spread, dimension)

    def without_envelope(self) -> Direct:
        rules = self.rules._replace(censors=False)
        return Direct(rules, self.n_components, self.shrinkage).without_envelope()

    def _spectrum(self, sample: Sample, dimension: int, limit: int) -> Spectrum:
        """The components are limited by y's slices as well as by its features."""
        found = replace(self, n_components=dimension).spectrum(sample)
        found.values[limit:] = 0
        return found._replace(vectors=found.vectors[:limit])


def _basis(sample: Sample) -> Basis:
    assert isinstance(sample.design.features, Basis)
    return sample.design.features

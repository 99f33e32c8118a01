"""The soft envelope; docs/soft-envelope.md explains it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from csdr._data.targets import Targets
from csdr._data.variables import varying_columns
from csdr._design.basis import Basis, fit_basis
from csdr._design.design import Design, Layout
from csdr._design.slicing import direct_design
from csdr._inference.dimension import by_features
from csdr._inference.evidence import gather_evidence
from csdr._methods.direct import Direct, choose_dimension, make_fit
from csdr._methods.protocol import Fit
from csdr._moments.sample import Sample
from csdr._native import _core, _labels

INDEX_EDGES = ndtri(np.arange(1, 5) / 5)  # SAVE sees W through five slices of its index


@dataclass(frozen=True)
class SoftEnvelope(Direct):
    def design(self, targets: Targets, columns: int) -> Design:
        design = direct_design(targets, self.rules, columns)
        if not targets.w:
            return design
        basis = fit_basis(targets._replace(y=varying_columns(targets.y)))
        if not self.rules.kernel.by_slice:
            return design._replace(features=basis)
        cells, rows = _labels.combine(design.cells, basis.index_slices(INDEX_EDGES))
        own = np.arange(len(rows), dtype=np.int32)
        layout = Layout(columns, design.cells[rows], np.zeros_like(own), own)
        return design._replace(features=basis, cells=cells, layout=layout, groups=own)

    def solve(self, sample: Sample) -> Fit:
        basis = sample.design.features
        if not isinstance(basis, Basis):
            return super().solve(sample)
        direct, soft = (
            sample.spectrum(self.rules.kernel.direct),
            sample.spectrum(self.compiled(sample)),
        )
        evidence = gather_evidence(self.rules.kernel, sample, direct)
        # The dimension is limited by y's slices as well as by its features.
        limited = soft._replace(vectors=soft.vectors[: len(direct.vectors)])
        tests = partial(by_features, sample.unshrunk().whitened, basis)
        dimension, has_signal = choose_dimension(self, sample, limited, evidence, tests)
        return make_fit(self.rules, sample, soft, dimension, has_signal, evidence)

    def compiled(self, sample: Sample, *, resampled: bool = False) -> _core.Method:
        basis = sample.design.features
        assert isinstance(basis, Basis)
        return basis.method(self.rules.kernel, resampled=resampled)

    def without_envelope(self) -> Direct:
        return Direct(self.rules, self.n_components, self.shrinkage)

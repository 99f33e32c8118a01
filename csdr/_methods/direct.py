"""The eigenvectors of one kernel: SIR, SAVE and their kin. The other methods build on this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csdr._data.targets import Targets
from csdr._design.conditioning import partial_design
from csdr._design.design import Design, Rules
from csdr._design.draws import Bootstrap
from csdr._design.slicing import direct_design
from csdr._inference.dimension import by_bic, by_tests
from csdr._inference.evidence import Evidence
from csdr._inference.gathering import gather_evidence
from csdr._methods import pipeline
from csdr._methods.protocol import Fit, Shrinkage
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.sources import Revision, Source
from csdr._native import _core
from csdr._native._labels import count
from csdr._support.errors import TooLittleDataError
from csdr._support.typing import Floats, totals_by

# Cosines of the slices' rank from which a prior is learned: a link that rises, turns once or turns
# twice. Among all the contrasts of many slices, X would find one that it fits by chance.
SMOOTH_SCORES = 3


@dataclass(frozen=True)
class Direct:
    rules: Rules
    n_components: int | str
    shrinkage: Shrinkage

    @property
    def bootstrap(self) -> Bootstrap | None:
        return None

    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        if not (self.rules.kernel.partial and targets.w):
            return direct_design(targets, self.rules, columns)
        design = partial_design(targets, self.rules, columns)
        if len(design.layout.w) == count(design.layout.w):
            raise TooLittleDataError("y is constant within each slice of W.")
        return design

    def learn_prior(self, sample: Sample) -> _core.Whitened:
        y = sample.design.layout.y
        weights = totals_by(y, sample.summary.moments.weights[: len(y)])
        if not sample.design.ordered:
            return sample.whitened.learn_from_slices(
                np.eye(len(weights)), sample.independent_rows()
            )
        ranks = (weights.cumsum() - weights / 2) / weights.sum()
        waves = np.cos(np.pi * np.outer(np.arange(1, SMOOTH_SCORES + 1), ranks))
        return sample.whitened.learn_from_slices(waves, sample.independent_rows())

    def revision(self, sample: Sample) -> Revision | None:
        return None

    def fit(self, source: Source) -> Fit:
        return pipeline.run(self, source)

    def solve(self, sample: Sample) -> Fit:
        spectrum = sample.spectrum(self.rules.kernel.direct)
        evidence = gather_evidence(self.rules.kernel, sample, spectrum)
        dimension, has_signal = choose_dimension(self, sample, spectrum, evidence)
        return make_fit(self.rules, sample, spectrum, dimension, has_signal, evidence)

    # What resampling needs.

    def fixed(self, fit: Fit) -> Self:
        """The method that repeats the choices of this fit."""
        shrinkage = self.shrinkage if self.shrinkage == "learned" else fit.shrinkage
        return replace(self, n_components=len(fit.components), shrinkage=shrinkage)

    def compiled(self, sample: Sample, *, resampled: bool = False) -> _core.Method:
        """The estimate of a fixed method, for the core to make."""
        return self.rules.kernel.direct

    def spectrum(self, sample: Sample) -> Spectrum:
        return sample.spectrum(self.compiled(sample))

    def replicates(self, sample: Sample, count: int) -> Floats:
        return sample.replicate(self.compiled(sample, resampled=True), count)

    def without_envelope(self) -> "Direct":
        """The kernel whose eigenvalues are tested. A prior has no part in that."""
        return replace(self, shrinkage=None) if self.shrinkage == "learned" else self


def bic_penalty(n: float) -> float:
    return n**0.25  # the paper's C_n


def choose_dimension(
    method: Direct,
    sample: Sample,
    spectrum: Spectrum,
    evidence: Evidence | None,
    tests: Callable[[Evidence], int] = by_tests,
    bic: Callable[[], int] | None = None,
) -> tuple[int, bool | None]:
    """The number of components and, if it was tested for, whether there is any signal."""
    wanted, limit = method.n_components, len(spectrum.vectors)
    if wanted == "bic":
        sizes = np.abs(spectrum.values) / sample.design.tilt_variance**0.5  # free of y's units
        n = sample.n / sample.design_effect
        return min(bic() if bic else int(by_bic(sizes, n, bic_penalty(n))), limit), None
    if wanted == "auto":
        if evidence is None:
            return 1, None
        found = (tests if evidence.is_simple else by_tests)(evidence)
        return min(max(found, 1), limit), found > 0
    check_dimension(method, sample, int(wanted), limit)
    return int(wanted), None


def check_dimension(method: Direct, sample: Sample, wanted: int, limit: int) -> None:
    columns = sample.design.layout.columns
    if wanted <= limit:
        return
    if wanted > columns:
        raise ValueError(f"n_components={wanted} is more than X's {columns} feature(s).")
    if limit == sample.whitened.dimensions:
        raise TooLittleDataError(f"n_components={wanted} is more than X's rank, {limit}.")
    raise TooLittleDataError(
        f"n_components={wanted}, but with these slices of y the kernel "
        f"{method.rules.kernel.name!r} has at most {limit} component(s). Use more slices, or SAVE, "
        "which has no such limit."
    )


def make_fit(
    rules: Rules,
    sample: Sample,
    spectrum: Spectrum,
    dimension: int,
    has_signal: bool | None,
    evidence: Evidence | None,
) -> Fit:
    whitened, components = sample.whitened, spectrum.directions[:dimension].copy()
    return Fit(
        components,
        whitened.mean,
        whitened.deviation,
        whitened.rank,
        spectrum.values,
        has_signal,
        whitened.shrinkage,
        sample.n,
        _slice_weights(rules, sample),
        whitened.score_covariances(components),
        evidence=evidence,
    )


def _slice_weights(rules: Rules, sample: Sample) -> dict[str, Floats]:
    layout, size = sample.design.layout, sample.design.size
    rows = sample.summary.moments.weights[: len(layout.y)]
    rows = rows if size.repeats else rows * (size.n_rows / size.total)
    if not sample.design.cell_slices and layout.families is None:
        return {"y": totals_by(layout.y, rows)}
    of_w = {"W": totals_by(layout.w, rows), "joint": totals_by(layout.joint, rows)}
    return of_w if rules.kernel.partial else {"y": totals_by(layout.y, rows), **of_w}

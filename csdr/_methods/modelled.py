"""What PFC, LAD and IRE share: a model of X given y is fitted for each dimension, and tested.

Their own tests assume much. So the dimension and the robust p-values are those of the kernel that
has the same subspace: SIR's or SAVE's.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from csdr._design.kernels import KERNELS
from csdr._inference.dimension import by_tests
from csdr._inference.gathering import gather_evidence
from csdr._methods.direct import Direct, choose_dimension, make_fit
from csdr._methods.protocol import Fit
from csdr._moments.sample import Sample, Spectrum
from csdr._moments.summary import Summary
from csdr._native import _core
from csdr._support.resources import check_memory
from csdr._support.subspaces import gram_schmidt
from csdr._support.typing import Floats

ALWAYS_TESTED = 3  # null dimensions up to this, or up to that of the fit


class Solution(NamedTuple):
    vectors: Floats  # rows that span the subspace, on the Z scale
    statistic: float  # against the model with no limit on the dimension
    df: float
    values: Floats | None = None  # if the vectors come in an order of their own


class Model(Protocol):
    @property
    def limit(self) -> int: ...
    def solutions(self, most: int) -> list[Solution]:
        """For each dimension from 0."""

    def resolve(self, resample: Sample, to_sample: Floats, near: Floats) -> Floats:
        """A resample's vectors. They and `near` are on the Z scale of this model's sample."""


@dataclass(frozen=True)
class Modelled(Direct):
    def model(self, sample: Sample) -> Model:
        raise NotImplementedError

    def solve(self, sample: Sample) -> Fit:
        model, direct = self.model(sample), sample.spectrum(self.rules.kernel.direct)
        evidence = gather_evidence(self.rules.kernel, sample, direct)
        allowed = direct._replace(vectors=np.empty((model.limit, 0)))
        dimension, has_signal = choose_dimension(self, sample, allowed, evidence)
        if has_signal is not None and self.rules.kernel.second_order:  # SAVE is slow to see a trend
            sir = KERNELS["sir"]
            trends = gather_evidence(sir, sample, sample.spectrum(sir.direct))
            found = by_tests(trends) if trends else 0
            dimension, has_signal = max(dimension, found), has_signal or found > 0
        solutions = model.solutions(min(max(dimension, ALWAYS_TESTED), model.limit))
        spectrum = _ordered(sample, solutions[dimension], direct)
        fit = make_fit(self.rules, sample, spectrum, dimension, has_signal, evidence)
        tests = [(own.statistic, own.df) for own in solutions[: model.limit]]
        return fit._replace(own_tests=np.array(tests))

    def spectrum(self, sample: Sample) -> Spectrum:
        solution = self.model(sample).solutions(int(self.n_components))[-1]
        return _ordered(sample, solution, sample.spectrum(self.rules.kernel.direct))

    def replicates(self, sample: Sample, count: int) -> Floats:
        model, resamples, moments = self.model(sample), sample.resamples(), sample.summary.moments
        check_memory(len(resamples) * sample.design.moment_size(), "Ask for fewer resamples")
        stack = moments.with_arrays(*resamples.moments(sample.threads))
        near, whitened, found = model.solutions(count)[-1].vectors, sample.whitened, []
        for own in map(stack.resamples, range(len(resamples))):
            again = _core.Whitened(own, sample.design.layout, sample.n, 1, whitened.shrinkage)
            if again.dimensions >= count:
                resample = sample._replace(whitened=again, summary=Summary(own))
                found.append(model.resolve(resample, on_z_scale(whitened, again.root), near))
        return gram_schmidt(np.array(found))

    def without_envelope(self) -> Direct:
        return Direct(self.rules, self.n_components, self.shrinkage)


def on_z_scale(whitened: _core.Whitened, directions: Floats) -> Floats:
    if not whitened.shrinkage:
        return whitened.score_covariances(directions) @ whitened.root.T
    return directions * whitened.deviation @ np.linalg.pinv(whitened.root * whitened.deviation)


def _ordered(sample: Sample, solution: Solution, direct: Spectrum) -> Spectrum:
    """A subspace that has no order takes that of the kernel inside it."""
    vectors, values = np.linalg.qr(solution.vectors.T)[0].T, solution.values
    if values is None:
        inside = vectors @ direct.vectors.T
        values, turn = np.linalg.eigh(inside * direct.values[: inside.shape[1]] @ inside.T)
        values, vectors = values[::-1].clip(0), turn[:, ::-1].T @ vectors
    values = np.append(values, np.zeros(vectors.shape[1] - len(values)))
    return Spectrum(values, *sample.whitened.orient(vectors))

"""What a method is, and what it returns."""

from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from csdr._design.planning import Recipe
from csdr._inference.evidence import Evidence
from csdr._inference.wald import Sandwich
from csdr._moments.sample import Sample
from csdr._moments.sources import Revision, Source
from csdr._moments.stream import Stream
from csdr._native import _core
from csdr._support.typing import Floats, Indices

Shrinkage = float | Literal["learned"] | None  # None chooses a number from the moments


class Tuning(NamedTuple):
    """The two-stage estimator's choice, and the surface that it was made on."""

    nu: int
    xi: float
    envelope_dim: int
    nu_grid: Indices
    xi_grid: Floats
    variability: Floats | None = None
    loo_accuracy: Floats | None = None


class Fit(NamedTuple):
    components: Floats
    mean: Floats
    scale: Floats
    rank: int
    eigenvalues: Floats
    has_signal: bool | None
    shrinkage: float
    n_samples: float
    slice_weights: dict[str, Floats]
    score_covariances: Floats
    support: NDArray[np.bool_] | None = None
    tuning: Tuning | None = None
    evidence: Evidence | None = None
    own_tests: Floats | None = None  # a model's statistic and df, for each null dimension
    sandwich: Sandwich | None = None
    stream: Stream | None = None


class Method(Recipe, Protocol):
    """An immutable description of an estimate."""

    def fit(self, source: Source) -> Fit: ...


class MomentMethod(Recipe, Protocol):
    """A method that works from moments. Its `fit` is the pipeline."""

    @property
    def shrinkage(self) -> Shrinkage: ...
    def learn_prior(self, sample: Sample) -> _core.Whitened:
        """The whitening for `shrinkage="learned"`, from a sample that is not shrunk."""

    def revision(self, sample: Sample) -> Revision | None:
        """What a second pass should change, if the method needs one."""

    def solve(self, sample: Sample) -> Fit: ...

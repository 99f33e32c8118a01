"""The ladle estimator of dimension."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csdr._analysis.resampling import (
    check_unshrunk,
    sampled,
)
from csdr._analysis.study import read_study
from csdr._data.targets import Given
from csdr._design.draws import Bootstrap
from csdr._estimators.reducer import method_of
from csdr._support.display import Column, Printable, Section
from csdr._support.errors import check_count
from csdr._support.random import RandomState
from csdr._support.subspaces import gram_schmidt
from csdr._support.typing import Floats, Input


@dataclass(frozen=True, repr=False, eq=False)
class Ladle(Printable):
    """The ladle's curve over the dimensions 0, 1, ..., and the dimension at its minimum."""

    dimension: int
    curve: Floats
    eigenvalue_part: Floats
    bootstrap_part: Floats

    def sections(self) -> list[Section]:
        columns: list[Column] = [
            ("dimension", range(len(self.curve))),
            ("eigenvalues", self.eigenvalue_part),
            ("variability", self.bootstrap_part),
            ("ladle", self.curve),
        ]
        return [Section(f"Ladle: dimension {self.dimension}", columns)]


def ladle(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    W: Input = None,
    sample_weight: Input = None,
    groups: Input = None,
    n_bootstrap: int = 200,
    max_dimension: int | None = None,
    random_state: RandomState = None,
) -> Ladle:
    """Estimate the dimension by the ladle (Luo and Li, 2016).

    Eigenvalues fall at the true dimension, and the bootstrap variability of the eigenvectors rises
    just past it. The ladle is the sum of the two. For an estimator with an envelope, the kernel is
    that of y alone.

    Parameters
    ----------
    estimator : reducer, predictor or Pipeline
        Fitted or not; only its parameters are used.
    X, y, W, sample_weight, groups : array-like
        As for `fit`, in memory.
    n_bootstrap : int, default=200
    max_dimension : int, default=None
        By default p - 1 for up to 10 features and p / log(p) for more, within the kernel's rank.
    random_state : int, Generator, RandomState or None, default=None

    Examples
    --------
    >>> from csdr import SIR, ladle
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, _ = make_paper_model(2, 500, a=0, random_state=0)
    >>> ladle(SIR(), X, y, random_state=0).dimension
    2
    """
    bootstrap = Bootstrap(check_count(n_bootstrap, "n_bootstrap", 2), random_state)
    estimator, data, _ = read_study(
        estimator, X, Given(y, W, sample_weight, groups=groups), as_fitted=False
    )
    method = method_of(estimator).without_envelope()
    kernel = method.rules.kernel
    with sampled(method, data, estimator.n_jobs, bootstrap) as sample:
        check_unshrunk(sample, "The ladle")
        (values, vectors, _), p = sample.spectrum(kernel.direct), sample.whitened.dimensions
        if max_dimension is None:
            max_dimension = p - 1 if p <= 10 else int(p / np.log(p))  # as Luo and Li advise
        count = min(check_count(max_dimension, "max_dimension", 0), len(vectors), p - 1)
        resampled = sample.replicate(kernel.direct, count)
        cross = gram_schmidt(resampled) @ gram_schmidt(vectors[:count]).T
        spread = [1 - np.abs(np.linalg.det(cross[:, :k, :k])).mean() for k in range(count + 1)]
    values = (values**2 / sample.design.tilt_variance if kernel.signed else values)[: count + 1]
    parts = [np.divide(part, 1 + sum(part)) for part in (values, spread)]
    curve = parts[0] + parts[1]
    return Ladle(int(curve.argmin()), curve, *parts)

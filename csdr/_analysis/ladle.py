"""The ladle estimator of dimension."""

from dataclasses import dataclass

import numpy as np

from csdr._analysis.resampling import (
    check_count,
    check_unshrunk,
    direct_estimator,
    orthonormal,
    posed,
    replicate_directions,
)
from csdr._design.draws import RandomState, make_generator
from csdr._estimators.kernel_estimator import KernelEstimator
from csdr._inference.significance import check_max_dimension
from csdr._native import _core
from csdr._support.display import Column, Printable, Section
from csdr._support.typing import Data, Floats


@dataclass(frozen=True, repr=False, eq=False)
class Ladle(Printable):
    """The ladle's curve over the dimensions 0, 1, ..., and the dimension at its minimum."""

    dimension: int
    curve: Floats
    eigenvalue_part: Floats
    bootstrap_part: Floats

    def _sections(self) -> list[Section]:
        columns: list[Column] = [
            ("dimension", range(len(self.curve))),
            ("eigenvalues", self.eigenvalue_part),
            ("variability", self.bootstrap_part),
            ("ladle", self.curve),
        ]
        return [Section(f"Ladle: dimension {self.dimension}", columns)]


def ladle(
    estimator: KernelEstimator,
    X: Data,
    y: Data,
    *,
    W: Data = None,
    sample_weight: Data = None,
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
    estimator : estimator
        Fitted or not; only its parameters are used.
    X, y, W, sample_weight : array-like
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
    check_count(n_bootstrap, "n_bootstrap")
    draws = n_bootstrap, make_generator(random_state)
    with posed(direct_estimator(estimator), X, y, W, sample_weight, draws) as (direct, _, problem):
        check_unshrunk(problem, "The ladle")
        method, p = _core.Method.direct(direct._kernel), problem.sample.dimensions
        values, vectors, _ = problem.sample.fit(method)
        if max_dimension is None:
            max_dimension = p - 1 if p <= 10 else int(p / np.log(p))
        count = min(check_max_dimension(max_dimension), len(vectors), p - 1)
        resampled = replicate_directions(problem, method, count)
        cross = orthonormal(resampled) @ orthonormal(vectors[:count]).T
        spread = [1 - np.abs(np.linalg.det(cross[:, :k, :k])).mean() for k in range(count + 1)]
    values = values[: count + 1]
    if direct._kernel == "phd":  # its eigenvalues have signs, and the units of y
        values = values**2 / problem.design.tilt_variance
    parts = [np.divide(part, 1 + sum(part)) for part in (values, spread)]
    curve = parts[0] + parts[1]
    return Ladle(int(curve.argmin()), curve, *parts)

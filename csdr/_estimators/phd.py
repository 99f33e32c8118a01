"""Principal Hessian directions."""

from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from csdr._data.targets import Targets
from csdr._design.slicing import Plan, varying_columns
from csdr._estimators.docstrings import documented
from csdr._estimators.kernel_estimator import KernelEstimator
from csdr._estimators.reducer import Constraints
from csdr._inference.significance import HasTests
from csdr._moments.sample import Problem
from csdr._moments.summary import Job, Source
from csdr._native import _core


@documented
class PHD(HasTests, KernelEstimator):
    """Principal Hessian directions (Li, 1992; Cook, 1998).

    The kernel is ``mean(e z z')``, the average curvature of y in the standardised X. Its
    eigenvalues keep their signs, and descend in size.

    Parameters
    ----------
    response : "y" or "residual", default="y"
        e is y less its mean, or the residual of y's linear regression on X. The residual gives
        better tests when y has a trend, and takes a second pass over X.
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import PHD
    >>> X = np.random.default_rng(0).standard_normal((1000, 5))
    >>> PHD().fit(X, X[:, 0] * X[:, 1]).n_components_
    2
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **KernelEstimator._parameter_constraints,
        "response": [StrOptions({"y", "residual"})],
    }
    _kernel = "phd"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        response: str = "y",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.response = response
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _plan(self, columns: int) -> Plan:
        return Plan(2)  # the slices only fix the directions' signs

    def _job(self, targets: Targets, columns: int) -> Job:
        y, *others = varying_columns(targets.y)
        if others or len(y.levels or ()) > 2:
            raise ValueError(
                "PHD needs y to be one column of numbers, or of two classes. Use SAVE or "
                "DirectionalRegression for several columns or classes."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            tilts = y.values - np.average(y.values, weights=targets.weights)
            variance = float(np.average(tilts**2, weights=targets.weights))
        if not 1e-100 < variance < 1e100:
            raise ValueError("y has values whose powers overflow or underflow. Rescale it.")
        job = super()._job(targets, columns)
        return job._replace(design=job.design.with_tilts(tilts, variance))

    def _pose(self, source: Source, threads: int) -> Problem:
        problem = super()._pose(source, threads)
        if self.response == "y":
            return problem
        design = problem.design
        sample, slope = problem.sample, problem.tilt_slope()
        if sample.shrinkage:  # residuals are those of least squares, unless that leaves none
            plain = _core.Sample(problem.summary.moments, design.layout, problem.n, 1, 0, None)
            full = problem._replace(sample=plain).tilt_slope()
            if full @ full < (1 - 1e-6) * design.tilt_variance:
                sample, slope = plain, full
        trend = sample.mean, slope @ sample.root
        # If y is linear in X, the residuals are rounding error and must not look like signal.
        variance = max(design.tilt_variance - float(slope @ slope), 1e-14 * design.tilt_variance)
        design = design._replace(tilt_variance=variance)
        return self._whiten(design, source.summarise(trend), threads, source)._replace(trend=trend)

"""The soft envelope."""

from typing import ClassVar

import numpy as np
from scipy.special import ndtri
from sklearn.utils._param_validation import StrOptions

from csdr._data.targets import Targets
from csdr._design.basis import Basis, fit_basis
from csdr._design.codes import with_codes_as_levels
from csdr._design.slicing import Layout, Plan, varying_columns
from csdr._estimators.classical import direct_counterpart
from csdr._estimators.docstrings import documented
from csdr._estimators.kernel_estimator import SLICES, KernelEstimator, WithW
from csdr._estimators.reducer import Constraints
from csdr._inference import dimension as _dimension
from csdr._inference.evidence import Evidence
from csdr._moments.sample import Problem, Spectrum
from csdr._moments.summary import Job
from csdr._native import _core, _labels
from csdr._support.typing import Attributes

INDEX_EDGES = ndtri(np.arange(1, 5) / 5)  # SAVE sees W through five slices of its index


@documented
class SoftEnvelopeSDR(WithW, KernelEstimator):
    """Directions of X for y, made more accurate by a W that is known only in training.

    This is csdr's own method. It regresses X on smooth features of y and W together, shrinks the
    weak components of that regression, and then keeps the part that concerns y. There is nothing
    to tune and no resampling; a W that says nothing is ignored.

    Parameters
    ----------
    kernel : "sir" or "save", default="sir"
        "save" also finds directions that show only in variances.
    n_slices : int, None or "auto", default="auto"
        Slices of y: for "save", for the signs, and for the direct estimate when there is no W.
        With "sir" there can be one component fewer than this.
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from csdr import SIR, SoftEnvelopeSDR, trace_correlation
    >>> from csdr.datasets import make_paper_model
    >>> X, y, W, basis = make_paper_model(1, a=3, random_state=0)
    >>> with_w = SoftEnvelopeSDR().fit(X, y, W=W).components_
    >>> trace_correlation(with_w, basis) > trace_correlation(SIR(1).fit(X, y).components_, basis)
    True
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **KernelEstimator._parameter_constraints,
        "kernel": [StrOptions({"sir", "save"})],
        "n_slices": SLICES,
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        kernel: str = "sir",
        n_slices: int | str | None = "auto",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.n_slices = n_slices
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    @property
    def _kernel(self) -> str:
        return self.kernel

    def _plan(self, columns: int) -> Plan:
        return self._plan_slices(self.n_slices, columns)

    def _without_w(self) -> KernelEstimator:
        return direct_counterpart(self)

    def _job(self, targets: Targets, columns: int) -> Job:
        job = super()._job(targets._replace(w=[]), columns)
        if not targets.w:
            return job
        targets = with_codes_as_levels(targets, self._plan(columns), columns)
        basis = fit_basis(targets._replace(y=varying_columns(targets.y)))
        design = job.design._replace(features=basis)
        if self.kernel == "save":
            cells, rows = _labels.combine(design.cells, basis.index_slices(INDEX_EDGES))
            own = np.arange(len(rows), dtype=np.int32)
            layout = Layout(columns, design.cells[rows], np.zeros_like(own), own, own)
            design = design._replace(cells=cells, layout=layout)
        return job._replace(design=design)

    def _method(self, problem: Problem, *, resampled: bool = False) -> _core.Method:
        basis = problem.design.features
        if isinstance(basis, Basis):
            return basis.method(self.kernel, resampled=resampled)
        return super()._method(problem)

    def _auto_dimension(self, problem: Problem, evidence: Evidence) -> int:
        basis = problem.design.features
        if isinstance(basis, Basis):
            return _dimension.by_features(evidence.sample, basis, evidence)
        return super()._auto_dimension(problem, evidence)

    def _solve(self, problem: Problem) -> Attributes:
        direct, evidence = self._direct(problem)
        soft = Spectrum(*problem.sample.fit(self._method(problem)))
        # The dimension is limited by y's slices as well as by its features.
        limited = soft._replace(vectors=soft.vectors[: len(direct.vectors)])
        dimension, signal = self._choose_dimension(problem, limited, evidence)
        return self._attributes(problem, soft, dimension, signal, evidence)

"""SIR on the few features that the lasso selects."""

from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval, StrOptions

from csdr._data.targets import Targets, as_numbers
from csdr._design.slicing import Plan, TooLittleDataError, varying_columns
from csdr._estimators.classical import SIR
from csdr._estimators.docstrings import documented
from csdr._estimators.kernel_estimator import SLICES, KernelEstimator
from csdr._estimators.reducer import Constraints
from csdr._methods.lasso import Factor, factor_from_moments, factor_from_rows, select_features
from csdr._moments.moments import accumulate
from csdr._moments.summary import InMemory, Job, Source, Summary
from csdr._moments.wild import warn_of_wild_values, wild_values
from csdr._support.typing import Attributes


@documented
class SparseSIR(KernelEstimator):
    """Sliced inverse regression with exact zeros, for X that may be far wider than tall.

    SIR is a linear regression of well-chosen scores of y's slices on X. For each component in
    turn, this alternates between those scores and scikit-learn's lasso. SIR on the selected
    features then gives the directions, so their loadings are not shrunk.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The lasso's penalty, on standardised X and scores: from 1, nothing would be selected.
        "auto" takes the point of the lasso's path with the best extended BIC.
    n_slices : int, None or "auto", default="auto"
        Slices of y, as for `SIR`.
    {shared}

    Attributes
    ----------
    {fitted}
    support_ : ndarray of bool, of shape (n_features,)
        The selected features. `rank_` and `eigenvalues_` describe those alone.

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import SparseSIR
    >>> X = np.random.default_rng(0).standard_normal((100, 2000))
    >>> np.flatnonzero(SparseSIR().fit(X, np.exp(X[:, :3].sum(axis=1))).support_).tolist()
    [0, 1, 2]
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **KernelEstimator._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "n_slices": SLICES,
    }
    _kernel = "sir"
    support_: NDArray[np.bool_]

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        alpha: float | str = "auto",
        n_slices: int | str | None = "auto",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_slices = n_slices
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _plan(self, columns: int) -> Plan:
        return self._plan_slices(self.n_slices, columns)

    def _job(self, targets: Targets, columns: int) -> Job:
        first, *others = varying_columns(targets.y)
        ordered = not others and (first.levels is None or as_numbers(first.levels) is not None)
        job = super()._job(targets, columns)
        return job._replace(design=job.design._replace(ordered=ordered))

    def _frozen(self) -> KernelEstimator:
        """This applies to the selected columns of X."""
        return SIR(
            self.n_components_,
            n_slices=self.n_slices,
            shrinkage=self.shrinkage_,
            weight_type=self.weight_type,
            n_jobs=self.n_jobs,
        )

    def _check_size(self, job: Job) -> None:
        """Wide rows are used as they are, so the limit is checked once the route is known."""

    def _fit_source(self, source: Source, threads: int) -> Attributes:
        design = source.job.design
        if isinstance(source, InMemory) and source.table.n_rows <= source.table.n_columns:
            factor, rows = factor_from_rows(source.table, design), source.table
            extremes = np.array([rows.to_array().min(axis=0), rows.to_array().max(axis=0)])
            support, found = self._select(factor, source.job)
            moments = accumulate(source.table.columns(support), design, threads).moments
        else:
            super()._check_size(source.job)
            whole = self._pose(source, threads)
            moments, *_, extremes, rows = whole.summary
            factor = factor_from_moments(moments, whole.sample)
            support, found = self._select(factor, source.job)
            moments = moments.columns(np.flatnonzero(support))

        wild = wild_values(factor.mean, factor.deviation, extremes, rows, design.size.effective)
        warn_of_wild_values(wild, rows.names)
        design = design._replace(layout=design.layout._replace(columns=len(moments.origin)))
        fitted = self._solve(self._whiten(design, Summary(moments), threads))
        if fitted["has_signal_"] is not None:  # the tests know nothing of the selection
            fitted["n_components_"] = min(fitted["n_components_"], max(found, 1))
            fitted["has_signal_"] &= found > 0
        components = np.zeros((fitted["n_components_"], len(support)))
        components[:, support] = fitted["components_"][: len(components)]
        columns = {"mean_": factor.mean, "scale_": factor.deviation, "support_": support}
        return fitted | columns | {"components_": components}

    def _select(self, factor: Factor, job: Job) -> tuple[NDArray[np.bool_], int]:
        if not factor.deviation.any():
            raise TooLittleDataError("Every column of X is constant.")
        wanted = None if isinstance(self.n_components, str) else self.n_components
        alpha = None if isinstance(self.alpha, str) else self.alpha
        return select_features(factor, job.design.size.effective, job.design.ordered, wanted, alpha)

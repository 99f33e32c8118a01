"""The estimators that are a single kernel of sliced moments."""

from typing import Any, ClassVar

from csdr._design.slicing import Plan
from csdr._estimators.docstrings import documented
from csdr._estimators.kernel_estimator import SLICES
from csdr._estimators.reducer import Constraints
from csdr._estimators.streaming import EDGES, SlicedEstimator, SlicedWithW
from csdr._inference.significance import HasTests
from csdr._support.typing import Data


class SingleKernel(SlicedEstimator):
    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str | None = "auto",
        slice_edges: Data = None,
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_slices = n_slices
        self.slice_edges = slice_edges
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _plan(self, columns: int) -> Plan:
        plan = self._plan_slices(self._slice_count(), columns)
        return plan._replace(only_for_tests=self._kernel == "sir")


@documented
class SIR(HasTests, SingleKernel):
    """Sliced inverse regression (Li, 1991).

    The kernel is ``sum_h f_h m_h m_h'``, where m_h is the mean of the standardised X in slice h
    of y and f_h is the slice's share. It has at most one component fewer than there are slices,
    and misses directions in which y is symmetric.

    Parameters
    ----------
    {slices}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from csdr import SIR, trace_correlation
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, basis = make_paper_model(1, 500, a=0, random_state=0)
    >>> sir = SIR().fit(X, y)
    >>> sir.n_components_, round(trace_correlation(sir.components_.T, basis), 2)
    (1, 1.0)
    """

    _kernel = "sir"


@documented
class SAVE(HasTests, SingleKernel):
    """Sliced average variance estimation (Cook and Weisberg, 1991).

    The kernel is ``sum_h f_h (I - cov(Z given h))^2``. It finds directions along which the spread
    of X changes with y, and needs more rows than SIR to find a trend.

    Parameters
    ----------
    {slices}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import SAVE
    >>> X = np.random.default_rng(0).standard_normal((1000, 4))
    >>> int(np.abs(SAVE(1).fit(X, X[:, 2] ** 2).components_).argmax())
    2
    """

    _kernel = "save"


@documented
class DirectionalRegression(SingleKernel):
    """Directional regression (Li and Wang, 2007).

    With K the kernel of SIR, its kernel is ``2 sum_h f_h (E[ZZ' given h] - I)^2 + 2 K^2 +
    2 tr(K) K``. It sees what SAVE sees, and is nearly as good as SIR on trends.

    Parameters
    ----------
    {slices}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import DirectionalRegression
    >>> X = np.random.default_rng(0).standard_normal((1000, 5))
    >>> DirectionalRegression().fit(X, X[:, 0] ** 2 + 2 * X[:, 1]).n_components_
    2
    """

    _kernel = "dr"


@documented
class CUME(SingleKernel):
    """Cumulative mean estimation (Zhu, Zhu and Feng, 2010).

    The kernel is the mean over the observed t of ``m(t) m(t)'``, with ``m(t) = E[Z 1(y <= t)]``,
    so there is no number of slices to tune. It is exact while y has at most `n_slices` distinct
    values; beyond that, t runs over that many quantiles.

    Parameters
    ----------
    {slices}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import CUME
    >>> X = np.random.default_rng(0).standard_normal((300, 4))
    >>> int(CUME(1).fit(X, np.exp(X[:, 3])).components_.argmax())
    3
    """

    _kernel = "cume"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str | None = 2000,
        slice_edges: Data = None,
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_components,
            n_slices=n_slices,
            slice_edges=slice_edges,
            shrinkage=shrinkage,
            weight_type=weight_type,
            n_jobs=n_jobs,
        )


def direct_counterpart(estimator: Any) -> SingleKernel:
    """An envelope estimator's kernel alone, with the parameters that the two share."""
    direct = {"sir": SIR, "save": SAVE, "dr": DirectionalRegression, "cume": CUME}[estimator.kernel]
    shared = direct._parameter_constraints.keys() & estimator._parameter_constraints.keys()
    return direct(**{name: getattr(estimator, name) for name in shared})


class PartialKernel(HasTests, SlicedWithW, SlicedEstimator):
    _parameter_constraints: ClassVar[Constraints] = {
        **SlicedEstimator._parameter_constraints,
        "n_w_slices": SLICES,
        "w_slice_edges": EDGES,
        "adjust": ["boolean"],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str | None = "auto",
        n_w_slices: int | str | None = "auto",
        slice_edges: Data = None,
        w_slice_edges: Data = None,
        adjust: bool = True,
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_slices = n_slices
        self.n_w_slices = n_w_slices
        self.slice_edges = slice_edges
        self.w_slice_edges = w_slice_edges
        self.adjust = adjust
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _plan(self, columns: int) -> Plan:
        scatter = "cell" if self._by_slice(columns) else "total"
        n_slices = self._slice_count()
        nested, auto = 3 if isinstance(n_slices, str) else n_slices, n_slices == "auto"
        plan = Plan(
            None,
            self.n_w_slices,
            nested,
            partial=True,
            scatter=scatter,
            finds_codes=auto,
            adjusts=bool(self.adjust),
        )
        return (
            plan.for_covariances()
            if self._kernel == "partial_save"
            else plan._replace(only_for_tests=True)
        )


@documented
class PartialSIR(PartialKernel):
    """Partial sliced inverse regression (Chiaromonte, Cook and Li, 2002).

    It finds the directions of X that matter for y *given* W, for models that will also be given W.
    y is cut inside each slice of W, by default in three. With S the covariance of Z given W, the
    kernel is ``S^(-1/2) (K_joint - K_W) S^(-1/2)``, and it is given W that the scores have identity
    covariance.

    Parameters
    ----------
    {slices}
    {w}
    {adjust}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from csdr import PartialSIR
    >>> from csdr.datasets import load_pima
    >>> pima = load_pima()
    >>> PartialSIR(2).fit(pima.data, pima.target, W=pima.W).transform(pima.data).shape
    (392, 2)
    """

    _kernel = "partial_sir"


@documented
class PartialSAVE(PartialKernel):
    """Partial sliced average variance estimation (Shao, Cook and Weisberg, 2009).

    SAVE over the slices of y inside each slice of W, with Z standardised by its covariance pooled
    within the slices of W. It is within those slices that the scores have identity covariance.

    Parameters
    ----------
    {slices}
    {w}
    {adjust}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import PartialSAVE
    >>> rng = np.random.default_rng(0)
    >>> X, W = rng.standard_normal((1000, 4)), rng.integers(2, size=1000)
    >>> int(np.abs(PartialSAVE(1).fit(X, X[:, 1] ** 2 + 5 * W, W=W).components_).argmax())
    1
    """

    _kernel = "partial_save"

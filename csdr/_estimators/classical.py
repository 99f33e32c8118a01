"""The estimators that are a single kernel of y's slices."""

from typing import ClassVar

from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import (
    EDGES,
    SHRINKAGE_OR_PRIOR,
    SLICES,
    read_shrinkage,
    slicing_rules,
)
from csdr._estimators.streaming import Streams
from csdr._estimators.tested import HasTests
from csdr._methods.direct import Direct
from csdr._support.scikit import Constraints
from csdr._support.typing import Input


class SingleKernel(Streams):
    _kernel: ClassVar[str]
    _parameter_constraints: ClassVar[Constraints] = {
        **Streams._parameter_constraints,
        "n_slices": SLICES,
        "slice_edges": EDGES,
        "shrinkage": SHRINKAGE_OR_PRIOR,
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | str | None = "auto",
        slice_edges: Input = None,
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

    def _method(self) -> Direct:
        tested = isinstance(self, HasTests)
        rules = slicing_rules(
            self._kernel, self.n_slices, self.slice_edges, tested=tested, streams=True
        )
        shrinkage = read_shrinkage(self.shrinkage, of_means=not rules.kernel.second_order)
        return Direct(rules, self.n_components, shrinkage)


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
        slice_edges: Input = None,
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

"""The estimators of what matters given W."""

from typing import ClassVar

from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import EDGES, SLICES, slicing_rules, unless_auto
from csdr._estimators.streaming import StreamsWithW
from csdr._estimators.tested import HasTests
from csdr._methods.direct import Direct
from csdr._support.scikit import Constraints
from csdr._support.typing import Input


class PartialKernel(HasTests, StreamsWithW):
    _kernel: ClassVar[str]
    _parameter_constraints: ClassVar[Constraints] = {
        **StreamsWithW._parameter_constraints,
        "n_slices": SLICES,
        "slice_edges": EDGES,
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
        slice_edges: Input = None,
        w_slice_edges: Input = None,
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

    def _method(self) -> Direct:
        rules = slicing_rules(
            self._kernel,
            self.n_slices,
            self.slice_edges,
            n_w_slices=self.n_w_slices,
            w_edges=self.w_slice_edges,
            adjusts=bool(self.adjust),
            tested=True,
            streams=True,
        )
        return Direct(rules, self.n_components, unless_auto(self.shrinkage))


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

"""The two-stage estimator of Hung, Liu and Lu."""

from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from csdr._design.design import Scatter
from csdr._design.draws import Bootstrap
from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import (
    EDGES,
    SHRINKAGE_OR_PRIOR,
    SLICE_COUNT,
    SLICES,
    read_shrinkage,
    slicing_rules,
    unless_auto,
)
from csdr._estimators.streaming import StreamsWithW
from csdr._estimators.tested import HasTests
from csdr._methods.two_stage import TwoStage
from csdr._support.random import RandomState
from csdr._support.scikit import Constraints, Interval, StrOptions
from csdr._support.typing import Input


@documented
class TwoStageSDR(HasTests, StreamsWithW):
    """Sufficient dimension reduction with additional information (Hung, Liu and Lu, 2016).

    The first stage uses y and W to find an envelope: the leading `nu` eigenvectors E of
    ``xi K_W + (1 - xi) K_partial``. The second takes the leading eigenvectors of
    ``EE' K_Y EE'``, with K_Y the kernel of y alone. W is needed only in `fit`.

    Parameters
    ----------
    kernel : "sir", "save", "dr" or "cume", default="sir"
        K_Y. "dr" is directional regression.
    envelope : "hybrid" or "joint", default="hybrid"
        "joint" is the paper's naive estimator, which slices (y, W) together and has no `xi`.
    envelope_kernel : "sir" or "save", default="sir"
        What the envelope is made of. "save" keeps directions that show only in variances.
    nu : int, array-like or "auto", default="auto"
        The envelope's dimension, or a grid of them. "auto" runs from the BIC's choice to the
        envelope's rank, and adds p, which ignores W.
    xi : float, array-like or "auto", default="auto"
        The weight of K_W, or a grid of them. "auto" is 0.10, 0.12, ..., 0.90.
    selection : "bootstrap" or "loo", default="bootstrap"
        Minimise the bootstrap variability of the estimate or, for classes, maximise the
        leave-one-out accuracy of quadratic discriminant analysis on its scores.
    search : "grid" or "adaptive", default="grid"
        "adaptive" races the candidates at five values of `xi`, on up to 58% of the resamples, and
        nearly always comes within 2% of the least variability. Leave-one-out ignores it.
    {slices}
    {w}
    n_nested_slices : int or None, default=3
        Slices of y inside each slice of W.
    n_bootstrap : int, default=300
        Resamples. None are drawn if `nu` and `xi` are both single numbers.
    penalty : float or "auto", default="auto"
        C_n of the BIC. "auto" is the fourth root of n.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the resamples.
    verbose : bool, default=False
        Show a progress bar.
    {shared}

    Attributes
    ----------
    {fitted}
    nu_, xi_ : int, float
        The choice. `xi_` is NaN where it has no meaning.
    envelope_dim_ : int
        The BIC's estimate of the envelope's dimension.
    nu_grid_, xi_grid_ : ndarray
        The candidates.
    variability_, loo_accuracy_ : ndarray of shape (len(nu_grid_), len(xi_grid_))
        The surface that `selection` searched; only that one is set. NaN where nothing was tried.

    Examples
    --------
    >>> from csdr import TwoStageSDR
    >>> from csdr.datasets import make_paper_model
    >>> X, y, W, _ = make_paper_model(2, random_state=0)
    >>> sdr = TwoStageSDR(2, random_state=0).fit(X, y, W=W)
    >>> sdr.transform(X).shape, sdr.variability_.shape[1]
    ((150, 2), 41)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **StreamsWithW._parameter_constraints,
        "n_slices": SLICES,
        "slice_edges": EDGES,
        "kernel": [StrOptions({"sir", "save", "dr", "cume"})],
        "envelope": [StrOptions({"hybrid", "joint"})],
        "envelope_kernel": [StrOptions({"sir", "save"})],
        "nu": [Integral, "array-like", StrOptions({"auto"})],
        "xi": [Interval(Real, 0, 1, closed="both"), "array-like", StrOptions({"auto"})],
        "selection": [StrOptions({"bootstrap", "loo"})],
        "search": [StrOptions({"grid", "adaptive"})],
        "n_w_slices": SLICES,
        "n_nested_slices": SLICE_COUNT,
        "w_slice_edges": EDGES,
        "n_bootstrap": [Interval(Integral, 1, None, closed="left")],
        "penalty": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
        "random_state": ["random_state", np.random.Generator],
        "verbose": ["verbose"],
        "shrinkage": SHRINKAGE_OR_PRIOR,
    }
    nu_: int
    xi_: float

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        kernel: str = "sir",
        envelope: str = "hybrid",
        envelope_kernel: str = "sir",
        nu: Input = "auto",
        xi: Input = "auto",
        selection: str = "bootstrap",
        search: str = "grid",
        n_slices: int | str | None = "auto",
        n_w_slices: int | str | None = "auto",
        n_nested_slices: int | None = 3,
        slice_edges: Input = None,
        w_slice_edges: Input = None,
        n_bootstrap: int = 300,
        penalty: float | str = "auto",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.envelope = envelope
        self.envelope_kernel = envelope_kernel
        self.nu = nu
        self.xi = xi
        self.selection = selection
        self.search = search
        self.n_slices = n_slices
        self.n_w_slices = n_w_slices
        self.n_nested_slices = n_nested_slices
        self.slice_edges = slice_edges
        self.w_slice_edges = w_slice_edges
        self.n_bootstrap = n_bootstrap
        self.penalty = penalty
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _method(self) -> TwoStage:
        second_order, by_class = self.envelope_kernel == "save", self.selection == "loo"
        rules = slicing_rules(
            self.kernel,
            self.n_slices,
            self.slice_edges,
            n_w_slices=self.n_w_slices,
            w_edges=self.w_slice_edges,
            n_nested_slices=self.n_nested_slices,
            least_scatter=Scatter.BY_CELL
            if second_order
            else Scatter.BY_Y
            if by_class
            else Scatter.TOTAL,
            streams=True,
        )
        return TwoStage(
            rules,
            self.n_components,
            read_shrinkage(self.shrinkage, of_means=not rules.kernel.second_order),
            hybrid=self.envelope == "hybrid",
            second_order=second_order,
            nu=self.nu,
            xi=self.xi,
            draws=Bootstrap(self.n_bootstrap, self.random_state),
            leaves_one_out=by_class,
            races=self.search == "adaptive",
            penalty=unless_auto(self.penalty),
            verbose=self.verbose,
        )

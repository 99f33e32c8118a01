"""The soft envelope."""

from typing import ClassVar

from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import SHRINKAGE_OR_PRIOR, SLICES, read_shrinkage, slicing_rules
from csdr._estimators.reducer import ReducerWithW
from csdr._estimators.tested import HasTests
from csdr._methods.soft_envelope import SoftEnvelope
from csdr._support.scikit import Constraints, StrOptions


@documented
class SoftEnvelopeSDR(HasTests, ReducerWithW):
    """Directions of X for y, made more accurate by a W that is known only in training.

    This is csdr's own method. It regresses smooth features of y and W on X, under a prior that the
    data choose, and keeps the part that concerns y. There is nothing to tune and no resampling. A
    W that says nothing is ignored, and the prior helps without one. With the kernel "sir", y may be
    `csdr.censored(time, event)`.

    Parameters
    ----------
    kernel : "sir" or "save", default="sir"
        "save" also finds directions that show only in variances.
    n_slices : int, None or "auto", default="auto"
        Slices of y: for "save", for the signs, and for the direct estimate, which it gives
        with neither W nor a prior. With "sir" there can be one component fewer than this.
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
        **ReducerWithW._parameter_constraints,
        "kernel": [StrOptions({"sir", "save"})],
        "n_slices": SLICES,
        "shrinkage": SHRINKAGE_OR_PRIOR,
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

    def _method(self) -> SoftEnvelope:
        rules = slicing_rules(
            self.kernel, self.n_slices, crosses_w=False, censors=self.kernel == "sir"
        )
        of_means = not rules.kernel.second_order
        wanted = "learned" if of_means and self.shrinkage == "auto" else self.shrinkage
        return SoftEnvelope(rules, self.n_components, read_shrinkage(wanted, of_means=of_means))

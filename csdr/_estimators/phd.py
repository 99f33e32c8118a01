"""Principal Hessian directions."""

from typing import ClassVar

from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import slicing_rules, unless_auto
from csdr._estimators.tested import HasTests
from csdr._methods.hessian import Hessian
from csdr._support.scikit import Constraints, StrOptions


@documented
class PHD(HasTests):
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
        **HasTests._parameter_constraints,
        "response": [StrOptions({"y", "residual"})],
    }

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

    def _method(self) -> Hessian:
        rules, shrinkage = slicing_rules("phd", 2, tested=True), unless_auto(self.shrinkage)
        return Hessian(rules, self.n_components, shrinkage, self.response == "residual")

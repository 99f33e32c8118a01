"""The estimators that fit a model of X given y."""

from numbers import Integral
from typing import ClassVar

from csdr._design.design import Rules
from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import SLICE_COUNT, slicing_rules, unless_auto
from csdr._estimators.tested import HasTests
from csdr._methods.discrepancy import Discrepancy
from csdr._methods.fitted_components import FittedComponents
from csdr._methods.likelihood import Likelihood
from csdr._support.scikit import Constraints, Interval, StrOptions

DEFAULT_SLICES = 5


@documented
class PFC(HasTests):
    """Principal fitted components (Cook and Forzani, 2008).

    X is regressed on a polynomial of y, or on its classes, with normal errors and a limit on the
    rank. With a diagonal or spherical covariance it suits more columns than rows.

    Parameters
    ----------
    degree : int, default=3
        Of the polynomial, which also limits the number of components.
    covariance : "full", "diagonal" or "spherical", default="full"
        Of the errors. With "spherical" the result depends on the columns' units.
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from csdr import PFC
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, _ = make_paper_model(1, a=0, random_state=0)
    >>> PFC().fit(X, y).dimension_test(method="normal").df.tolist()
    [27.0, 16.0, 7.0]
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **HasTests._parameter_constraints,
        "degree": [Interval(Integral, 1, 20, closed="both")],
        "covariance": [StrOptions({"full", "diagonal", "spherical"})],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        degree: int = 3,
        covariance: str = "full",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.degree = degree
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _method(self) -> FittedComponents:
        rules, shrinkage = slicing_rules("sir", "auto", tested=True), unless_auto(self.shrinkage)
        return FittedComponents(rules, self.n_components, shrinkage, self.degree, self.covariance)


class OfSlices(HasTests):
    _parameter_constraints: ClassVar[Constraints] = {
        **HasTests._parameter_constraints,
        "n_slices": SLICE_COUNT,
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_slices: int | None = DEFAULT_SLICES,
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_slices = n_slices
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _rules(self, kernel: str) -> Rules:
        rules = slicing_rules(kernel, self.n_slices, tested=True)
        return rules._replace(finds_codes=self.n_slices == DEFAULT_SLICES)


@documented
class LAD(OfSlices):
    """Likelihood acquired directions (Cook and Forzani, 2009).

    It finds what SAVE finds, trends and changes in spread, by maximum likelihood for an X that is
    normal in each slice of y. Fits with different numbers of components are not nested.

    Parameters
    ----------
    {few_slices}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import LAD
    >>> X = np.random.default_rng(0).standard_normal((500, 4))
    >>> int(LAD(1).fit(X, X[:, 2] ** 2 + X[:, 0] / 9).feature_importances_.argmax())
    2
    """

    def _method(self) -> Likelihood:
        return Likelihood(self._rules("save"), self.n_components, unless_auto(self.shrinkage))


@documented
class IRE(OfSlices):
    """The inverse regression estimator (Cook and Ni, 2005).

    It fits the slices' means that SIR uses, weighted by the inverse of their covariance, which
    takes two more passes over X. Fits with different numbers of components are not nested.

    Parameters
    ----------
    {few_slices}
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from csdr import IRE
    >>> from csdr.datasets import make_paper_model
    >>> X, y, _, _ = make_paper_model(1, 500, a=0, random_state=0)
    >>> IRE().fit(X, y).n_components_
    1
    """

    def _method(self) -> Discrepancy:
        return Discrepancy(self._rules("sir"), self.n_components, unless_auto(self.shrinkage))

"""Forward regression."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import ClassVar

from csdr._estimators.attributes import fit_of
from csdr._estimators.columns import feature_names
from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import slicing_rules
from csdr._estimators.reducer import ReducerWithW
from csdr._forward.search import MOST_DIMENSIONS
from csdr._inference.significance import Features, TestTable, wald_table
from csdr._inference.wald import required
from csdr._methods.forward import Forward
from csdr._methods.protocol import Shrinkage
from csdr._support.scikit import Constraints, Interval, Options, StrOptions


@documented
class ForwardSDR(ReducerWithW):
    """Directions of X for y, fitted together with smooth links from their scores to y.

    It is the most accurate estimator where links are curved, and it assumes nothing of X, whose
    columns may be skewed, binary or curved functions of each other. y may be numbers, counts,
    labels or `csdr.censored(time, event)`. W is optional.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of directions, at most 8. "auto" adds them while the evidence grows.
    target : "distribution" or "mean", default="distribution"
        Directions in the mean, the spread or the shape of y, or in its mean alone.
    shrinkage : "auto", "learned" or 0, default="auto"
        The first two learn a prior, by which columns may also be irrelevant. With 0 the estimate
        is equivariant under every affine map of X.
    {resources}
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import ForwardSDR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.exponential(size=(300, 6))
    >>> y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.standard_normal(300)
    >>> fit = ForwardSDR().fit(X, y)
    >>> fit.n_components_, np.flatnonzero(fit.feature_importances_ > 0.001).tolist()
    (2, [0, 1])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **ReducerWithW._parameter_constraints,
        "n_components": [
            Interval(Integral, 1, MOST_DIMENSIONS, closed="both"),
            StrOptions({"auto"}),
        ],
        "target": [StrOptions({"distribution", "mean"})],
        "shrinkage": [Options(Real, {0}), StrOptions({"auto", "learned"})],
        "verbose": ["verbose"],
    }
    _expects_w = False

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        target: str = "distribution",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.target = target
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _method(self) -> Forward:
        rules = slicing_rules("sir", "auto", crosses_w=False, censors=True)
        shrinkage: Shrinkage = "learned" if self.shrinkage else 0
        return Forward(rules, self.n_components, shrinkage, self.target == "mean", self.verbose)

    def coordinate_test(self, groups: Mapping[str, Features] | Features | None = None) -> TestTable:
        """Test that a feature, or a group of them, has no part in any direction.

        These are Wald's tests with a sandwich covariance, of the fit without W and the prior.

        Parameters
        ----------
        groups : dict or list, default=None
            By default each feature is tested alone. A list of names or positions, or a mask, is
            tested as one group; a dict gives several such groups by name.

        Returns
        -------
        TestTable
        """
        fit = fit_of(self)
        return wald_table(required(fit.sandwich), fit.scale, feature_names(self), groups)

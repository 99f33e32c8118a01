"""Sparse sliced inverse regression."""

from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import SLICES, slicing_rules, unless_auto
from csdr._estimators.reducer import Reducer
from csdr._methods.sparse import Sparse
from csdr._support.scikit import Constraints, Interval, StrOptions


@documented
class SparseSIR(Reducer):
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
        **Reducer._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "n_slices": SLICES,
    }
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

    def _method(self) -> Sparse:
        rules = slicing_rules("sir", self.n_slices)
        return Sparse(
            rules, self.n_components, unless_auto(self.shrinkage), unless_auto(self.alpha)
        )

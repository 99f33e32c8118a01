"""Sliced inverse regression for a censored y."""

from csdr._estimators.docstrings import documented
from csdr._estimators.parameters import AUTO_SLICES, slicing_rules, unless_auto
from csdr._estimators.reducer import Reducer
from csdr._methods.counting import Counting


@documented
class CPSIR(Reducer):
    """Counting-process sliced inverse regression (Sun, Zhu, Wang and Zeng, 2019).

    At each time it compares the rows that have their event near then with those still at risk, so
    the censoring may depend on X. y is `csdr.censored(time, event)`; plain numbers are taken for
    times whose events were all seen. X must be in memory.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import CPSIR, censored
    >>> X = np.random.default_rng(0).standard_normal((500, 4))
    >>> time, followed = np.exp(X[:, 0]), np.exp(1 + X[:, 1])
    >>> y = censored(np.minimum(time, followed), time <= followed)
    >>> int(CPSIR(1).fit(X, y).feature_importances_.argmax())
    0
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def _method(self) -> Counting:
        rules = slicing_rules("sir", AUTO_SLICES, censors=True)
        return Counting(rules, self.n_components, unless_auto(self.shrinkage))

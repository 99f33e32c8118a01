"""`dimension_test` and `coordinate_test`, for the estimators that have such a theory."""

from collections.abc import Mapping

from csdr._estimators.attributes import fit_of
from csdr._estimators.columns import feature_names
from csdr._estimators.reducer import Reducer
from csdr._inference.evidence import Evidence
from csdr._inference.significance import Features, TestTable, coordinate_table, dimension_table


class HasTests(Reducer):
    def dimension_test(
        self, *, method: str = "robust", max_dimension: int | None = None
    ) -> TestTable:
        """Test each null dimension, from 0, against a larger one.

        With an envelope, this and `coordinate_test` are of the kernel of y alone. `PFC`, `LAD`
        and `IRE` have their own statistics and "normal" p-values; the rest is SIR's, or for `LAD`
        SAVE's.

        Parameters
        ----------
        method : "robust" or "normal", default="robust"
            "normal" is the textbook chi-square, which assumes a normal X. "robust" refers the same
            statistic to a distribution fitted to the sample's moments, and so allows for skewed or
            heavy-tailed X.
        max_dimension : int, default=None
            The last null dimension. The default is the last that can be tested.

        Returns
        -------
        TestTable
        """
        fit = fit_of(self)
        evidence = _evidence_of(self) if fit.own_tests is None or method == "robust" else None
        return dimension_table(evidence, fit.own_tests, method, max_dimension)

    def coordinate_test(
        self,
        groups: Mapping[str, Features] | Features | None = None,
        *,
        dimension: int | None = None,
        method: str = "robust",
    ) -> TestTable:
        """Test that y is independent of a feature, or a group of them, given all the others.

        Parameters
        ----------
        groups : dict or list, default=None
            By default each feature is tested alone. A list of names or positions, or a mask, is
            tested as one group; a dict gives several such groups by name.
        dimension : int, default=None
            For the SIR kernels: take the dimension to be known, which gives more power.
        method : "robust" or "normal", default="robust"
            As for `dimension_test`.

        Returns
        -------
        TestTable
            NaN for features that the others determine, since dropping them changes nothing.
        """
        return coordinate_table(_evidence_of(self), feature_names(self), groups, dimension, method)


def _evidence_of(estimator: HasTests) -> Evidence:
    fit = fit_of(estimator)
    if fit.evidence is None:
        raise ValueError(
            f"Tests need more rows than features and slices together, and a y that is not "
            f"censored. This fit had {fit.n_samples:g} rows and {len(fit.mean)} features. An "
            "estimator with an envelope that was stored with csdr 0.1 must be fitted again."
        )
    if not fit.evidence.kernel.has_tests:
        raise ValueError(
            f"The kernel {fit.evidence.kernel.name!r} has no such tests. Use `permutation_test`."
        )
    return fit.evidence

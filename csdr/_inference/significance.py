"""`dimension_test` and `coordinate_test`, for the estimators that have such a theory."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import null_space, qr

from csdr._estimators.reducer import feature_names
from csdr._inference.evidence import Evidence
from csdr._inference.null_laws import (
    Outcome,
    coordinate_outcome,
    dimension_outcome,
    testable_dimensions,
)
from csdr._support.display import TestTable
from csdr._support.typing import Floats, Indices

Features = Sequence[int | str]


class HasTests:
    def dimension_test(
        self: Any, *, method: str = "robust", max_dimension: int | None = None
    ) -> TestTable:
        """Test each null dimension, from 0, against a larger one.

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
        evidence = _evidence_of(self, method)
        basis = evidence.eigenbasis()
        count = testable_dimensions(evidence, basis)
        if max_dimension is not None:
            count = min(count, check_max_dimension(max_dimension) + 1)
        outcomes = [dimension_outcome(evidence, basis, k) for k in range(count)]
        return _table("Dimension", "null dimension", list(range(count)), outcomes, method)

    def coordinate_test(
        self: Any,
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
        evidence = _evidence_of(self, method)
        basis = evidence.eigenbasis()
        limit = testable_dimensions(evidence, basis)
        if dimension is not None and (evidence.tails or dimension not in range(1, limit + 1)):
            raise ValueError(
                f"dimension is for the SIR kernels, in the range [1, {limit}]. Got {dimension!r}."
            )
        named = _read_groups(groups, feature_names(self))
        standardised = basis.directions * evidence.sample.deviation
        # Combinations of the features that are constant; none if X has full rank.
        relations = null_space(standardised) if len(standardised) < self.n_features_in_ else None
        outcomes = []
        for _, features in named:
            axes, features = _own_axes(standardised, relations, features)
            found = len(features) and coordinate_outcome(evidence, basis, axes, features, dimension)
            outcomes.append(found or Outcome())
        return _table("Coordinate", "dropped", [name for name, _ in named], outcomes, method)


def check_max_dimension(max_dimension: int) -> int:
    if not isinstance(max_dimension, Integral) or max_dimension < 0:
        raise ValueError(f"max_dimension must be a whole number from 0. Got {max_dimension!r}.")
    return int(max_dimension)


def _evidence_of(estimator: Any, method: str) -> Evidence:
    estimator._check_fitted()
    if method not in ("robust", "normal"):
        raise ValueError(f"method must be 'robust' or 'normal'. Got {method!r}.")
    if estimator._evidence is None:
        raise ValueError(
            f"Tests need more rows than features and slices together, but there are "
            f"{estimator.n_samples_:g} rows and {estimator.n_features_in_} features."
        )
    return Evidence.from_builtins(estimator._evidence)


def _read_groups(groups: Any, names: list[str]) -> list[tuple[str, Indices]]:
    if groups is None:
        return [(name, np.array([j])) for j, name in enumerate(names)]
    places: dict[Any, int] = {key: j for j, name in enumerate(names) for key in (name, j)}
    read = []
    for name, members in groups.items() if isinstance(groups, Mapping) else [(None, groups)]:
        members = [members] if isinstance(members, str | Integral) else list(members)
        if len(members) == len(names) and all(isinstance(m, bool | np.bool_) for m in members):
            members = np.flatnonzero(members).tolist()
        unknown = [
            m for m in members if isinstance(m, bool | np.bool_) or np.ndim(m) or m not in places
        ]
        if unknown or not members:
            raise ValueError(f"groups must name features, or give their positions. Got {unknown}.")
        features = np.unique([places[member] for member in members])
        read.append((" + ".join(names[j] for j in features) if name is None else name, features))
    return read


def _own_axes(
    standardised: Floats, relations: Floats | None, features: Indices
) -> tuple[Floats, Indices]:
    """The directions of u that only these features reach, and as many of the features."""
    own = standardised[:, features]
    if relations is None:
        return np.linalg.qr(own)[0], features
    left, sizes, _ = np.linalg.svd(relations[features])
    free = left[:, np.count_nonzero(sizes > 1e-6) :]
    if free.size == 0:
        return free, features[:0]
    return np.linalg.qr(own @ free)[0], features[qr(free.T, pivoting=True)[2][: free.shape[1]]]


def _table(
    kind: str, heading: str, rows: list[Any], outcomes: list[Outcome], method: str
) -> TestTable:
    statistic, df, normal, robust = np.array(outcomes, np.float64).reshape(-1, 4).T
    p_value = robust if method == "robust" else normal
    return TestTable(f"{kind} tests ({method})", heading, rows, statistic, df, p_value)

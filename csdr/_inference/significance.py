"""Tables of tests: of the dimension, and of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import null_space, qr

from csdr._inference.evidence import Evidence
from csdr._inference.null_laws import (
    Outcome,
    coordinate_outcome,
    dimension_outcome,
    testable_dimensions,
)
from csdr._support.display import Printable, Section
from csdr._support.errors import check_count
from csdr._support.typing import Floats, Indices

Features = Sequence[int | str]


@dataclass(frozen=True, repr=False, eq=False)
class TestTable(Printable):
    """One test in each row.

    Attributes
    ----------
    hypothesis : list
        What each row tests: a null dimension, or the name of a feature or of a group.
    statistic, df, p_value : ndarray
        `df` is NaN where no chi-square distribution is involved.
    """

    __test__ = False  # pytest would collect it by its name

    title: str
    heading: str
    hypothesis: list[Any]
    statistic: Floats
    df: Floats
    p_value: Floats

    def __len__(self) -> int:
        return len(self.hypothesis)

    def sections(self) -> list[Section]:
        columns = [(name, getattr(self, name)) for name in ("statistic", "df", "p_value")]
        return [Section(self.title, [(self.heading, self.hypothesis), *columns])]


def dimension_table(evidence: Evidence, method: str, max_dimension: int | None) -> TestTable:
    basis = evidence.eigenbasis()
    count = testable_dimensions(evidence, basis)
    if max_dimension is not None:
        count = min(count, check_count(max_dimension, "max_dimension", 0) + 1)
    outcomes = [dimension_outcome(evidence, basis, k) for k in range(count)]
    return _table("Dimension", "null dimension", list(range(count)), outcomes, method)


def coordinate_table(
    evidence: Evidence, names: list[str], groups: Any, dimension: int | None, method: str
) -> TestTable:
    basis = evidence.eigenbasis()
    limit = testable_dimensions(evidence, basis)
    if dimension is not None and (evidence.tails or dimension not in range(1, limit + 1)):
        raise ValueError(
            f"dimension is for the SIR kernels, in the range [1, {limit}]. Got {dimension!r}."
        )
    named = _read_groups(groups, names)
    standardised = basis.directions * evidence.whitened.deviation
    # Combinations of the features that are constant; none if X has full rank.
    relations = null_space(standardised) if len(standardised) < len(names) else None
    outcomes = []
    for _, features in named:
        axes, features = _own_axes(standardised, relations, features)
        found = len(features) and coordinate_outcome(evidence, basis, axes, features, dimension)
        outcomes.append(found or Outcome())
    return _table("Coordinate", "dropped", [name for name, _ in named], outcomes, method)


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
    if method not in ("robust", "normal"):
        raise ValueError(f"method must be 'robust' or 'normal'. Got {method!r}.")
    statistic, df, normal, robust = np.array(outcomes, np.float64).reshape(-1, 4).T
    p_value = robust if method == "robust" else normal
    return TestTable(f"{kind} tests ({method})", heading, rows, statistic, df, p_value)

"""Tables of tests: of the dimension, and of features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import null_space, qr
from scipy.special import chdtrc

from csdr._inference.chi_square import ChiSquare, Outcome
from csdr._inference.evidence import Evidence
from csdr._inference.null_laws import (
    coordinate_outcomes,
    dimension_outcomes,
    testable_dimensions,
)
from csdr._inference.tails import residual_axes
from csdr._inference.wald import Sandwich
from csdr._support.display import Column, Printable, Section
from csdr._support.errors import check_count
from csdr._support.typing import Floats, Indices

VALUES_AT_ONCE = 1 << 18

Features = Sequence[int | str]


@dataclass(frozen=True, repr=False, eq=False)
class TestTable(Printable):
    """One test in each row.

    Attributes
    ----------
    hypothesis : list
        What each row tests: a null dimension, or the name of a feature or of a group.
    statistic, df, p_value : ndarray
        `statistic` and `df` are the textbook's. `df` is NaN where no chi-square is involved.
    adjusted, adjusted_df : ndarray or None
        The statistic moved to the scale of a chi-square with these degrees of freedom, whose upper
        tail is `p_value`. None for a permutation test.
    notes : list of str
        Why a row has no test.
    """

    __test__ = False  # pytest would collect it by its name

    title: str
    heading: str
    hypothesis: list[Any]
    statistic: Floats
    df: Floats
    p_value: Floats
    adjusted: Floats | None = None
    adjusted_df: Floats | None = None
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.hypothesis)

    def sections(self) -> list[Section]:
        names = ["statistic", "df", "p_value"]
        if self.adjusted is None:
            names.remove("df")
        elif not np.array_equal(self.adjusted, self.statistic, equal_nan=True):
            names[1:2] = "adjusted", "adjusted_df"
        columns: list[Column] = [(name, getattr(self, name)) for name in names]
        if any(self.notes):
            columns.append(("note", self.notes))
        return [Section(self.title, [(self.heading, self.hypothesis), *columns])]

    def _columns(self) -> dict[str, Any]:
        names = "statistic", "df", "adjusted", "adjusted_df", "p_value"
        found = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return {self.heading: self.hypothesis, **found, "note": list(self.notes) or ""}


def dimension_table(
    evidence: Evidence | None, own_tests: Floats | None, method: str, max_dimension: int | None
) -> TestTable:
    """A model's own statistics and df, if there are any, take the place of the kernel's."""
    most = None if max_dimension is None else check_count(max_dimension, "max_dimension", 0) + 1
    outcomes = []
    if evidence:
        basis = evidence.eigenbasis()
        nulls = range(testable_dimensions(evidence, basis))[:most]
        outcomes = dimension_outcomes(evidence, basis, nulls)
    if own_tests is not None:
        robust = chain((own.robust for own in outcomes), repeat(ChiSquare()))
        outcomes = [
            Outcome.of(statistic, df, test)._replace(note="past the kernel's rank")
            for (statistic, df), test in zip(own_tests[:most], robust, strict=False)
        ]
    return _table("Dimension", "null dimension", list(range(len(outcomes))), outcomes, method)


def coordinate_table(
    evidence: Evidence, names: list[str], groups: Any, dimension: int | None, method: str
) -> TestTable:
    basis = evidence.eigenbasis()
    limit = testable_dimensions(evidence, basis)
    if dimension is not None and evidence.clustered:
        raise ValueError("dimension cannot be taken as known in a fit with groups.")
    if dimension is not None and (evidence.tails or dimension not in range(1, limit + 1)):
        raise ValueError(
            f"dimension is for the SIR kernels, in the range [1, {limit}]. Got {dimension!r}."
        )
    test = partial(coordinate_outcomes, evidence, basis, dimension=dimension)
    return _feature_table(
        basis.directions, evidence.whitened.deviation, names, groups, test, method
    )


def wald_table(sandwich: Sandwich, deviation: Floats, names: list[str], groups: Any) -> TestTable:
    return _feature_table(
        sandwich.root,
        deviation,
        names,
        groups,
        lambda axes, _: list(map(sandwich.outcome, axes)),
        "robust",
    )


def _feature_table(
    directions: Floats,
    deviation: Floats,
    names: list[str],
    groups: Any,
    test: Callable[[Floats, Indices], list[Outcome]],
    method: str,
) -> TestTable:
    """`test` takes a stack of sets of axes, with the features of each."""
    standardised, outcomes = directions * deviation, []
    if groups is None and len(standardised) == len(names):
        axes, step = residual_axes(standardised).T, max(VALUES_AT_ONCE // len(names) ** 2, 1)
        for start in range(0, len(names), step):
            features = np.arange(start, min(start + step, len(names)))
            outcomes += test(axes[features, :, np.newaxis], features[:, np.newaxis])
        return _table("Coordinate", "dropped", list(names), outcomes, method)
    # Combinations of the features that are constant; none if X has full rank.
    relations = None
    if len(standardised) < len(names):  # SciPy before 1.14 refuses an empty matrix
        relations = null_space(standardised) if len(standardised) else np.eye(len(names))
    named = _read_groups(groups, names)
    for _, members in named:
        axes, features = _own_axes(standardised, relations, members)
        if len(features):
            outcomes += test(axes[np.newaxis], features[np.newaxis])
        else:
            varies = deviation[members].any()
            outcomes.append(Outcome(note="the others determine it" if varies else "constant"))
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
    tests = [getattr(outcome, method) for outcome in outcomes]
    numbers = [own[:2] + test for own, test in zip(outcomes, tests, strict=True)]
    statistic, df, adjusted, adjusted_df = np.array(numbers).reshape(-1, 4).T
    p_value = chdtrc(adjusted_df, adjusted)
    notes = [own.note if p != p else "" for own, p in zip(outcomes, p_value.tolist(), strict=True)]
    title = f"{kind} tests ({method})"
    return TestTable(title, heading, rows, statistic, df, p_value, adjusted, adjusted_df, notes)

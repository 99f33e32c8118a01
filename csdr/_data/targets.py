"""y, W and the weights together, checked against X and each other."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from csdr._data import frames
from csdr._data.survival import warn_if_censored
from csdr._data.table import Table, read_table
from csdr._data.variables import Variable, join_variables, read_variables
from csdr._support.typing import Floats, Indices, Input

LEAST_CLUSTERS = 4


class Given(NamedTuple):
    """What comes with X, as the user passed it."""

    y: Input
    W: Input = None
    sample_weight: Input = None
    weight_type: str = "sampling"
    groups: Input = None

    def arrays(self) -> dict[str, Input]:
        named = {
            "y": self.y,
            "W": self.W,
            "sample_weight": self.sample_weight,
            "groups": self.groups,
        }
        return {name: array for name, array in named.items() if array is not None}


class SampleSize(NamedTuple):
    total: float
    squares: float
    repeats: bool  # the weights, if there are any, count rows; sampling weights are only relative
    n_rows: int

    @classmethod
    def of(cls, weights: Floats | None, n_rows: int, repeats: bool) -> "SampleSize":
        if weights is None:
            return cls(n_rows, n_rows, True, n_rows)
        return cls(float(weights.sum()), float(weights @ weights), repeats, len(weights))

    @property
    def effective(self) -> float:
        return self.total if self.repeats else self.total / self.squares * self.total

    @property
    def uneven(self) -> bool:
        """Whether there are sampling weights that differ, so that Kish's size may mislead."""
        return not self.repeats and self.effective < (1 - 1e-12) * self.n_rows

    def merge(self, other: "SampleSize") -> "SampleSize":
        weighted = [size for size in (self, other) if not size.total == size.squares == size.n_rows]
        if len({size.repeats for size in weighted}) > 1:
            raise ValueError("weight_type has changed since the earlier rows.")
        return SampleSize(
            self.total + other.total,
            self.squares + other.squares,
            all(size.repeats for size in weighted),
            self.n_rows + other.n_rows,
        )

    @property
    def observations(self) -> float:
        return self.total if self.repeats else self.n_rows


class Binned(NamedTuple):
    """The numbers of a column of W whose levels were made from given edges."""

    values: Floats
    edges: Floats


class Targets(NamedTuple):
    y: list[Variable]
    w: list[Variable]
    weights: Floats | None
    size: SampleSize
    rows: Indices | None = None  # if some rows had no weight and were dropped, the others
    binned: Sequence[Binned] = ()
    clusters: Indices | None = None  # each row's, numbered without gaps

    def take(self, rows: slice | Indices) -> "Targets":
        weights = None if self.weights is None else self.weights[rows]
        y, w = ([variable.take(rows) for variable in group] for group in (self.y, self.w))
        binned = [Binned(values[rows], edges) for values, edges in self.binned]
        clusters = None if self.clusters is None else self.clusters[rows]
        return Targets(y, w, weights, self.size, None, binned, clusters)

    def followed_by(self, other: "Targets") -> "Targets":
        """The rows of both, without their weights."""
        columns = []
        for name, old, new in ("y", self.y, other.y), ("W", self.w, other.w):
            before, now = ([variable.name for variable in group] for group in (old, new))
            if before != now and (len(old), len(new)) != (1, 1):
                raise ValueError(
                    f"{name} must have the same columns in every chunk. It had {before}, and now "
                    f"has {now}."
                )
            columns.append(list(map(join_variables, old, new)))
        return Targets(columns[0], columns[1], None, self.size.merge(other.size))


class Data(NamedTuple):
    table: Table
    targets: Targets


def read_data(X: Input, given: Given, table: Table | None = None) -> Data:
    """X, unless it has been read as `table`, and the targets, less the rows that have no weight."""
    table = table or read_table(X)
    targets = read_targets(given, table.n_rows, frames.row_index(X))
    return Data(table if targets.rows is None else table.take(targets.rows), targets)


def read_targets(given: Given, n_rows: int, index: Any = None) -> Targets:
    """`index` is that of X, if it has one."""
    if given.y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    arrays = given.arrays()
    if any(type(array) is not np.ndarray for array in arrays.values()):
        if any(map(frames.is_dask, arrays.values())):
            from csdr._data.partitions import computed

            arrays = computed(arrays)
        frames.check_same_order({"X": index} | {k: frames.row_index(v) for k, v in arrays.items()})
    extras = read_variables(arrays["W"], "W", n_rows) if "W" in arrays else []
    weights, rows, repeats = None, None, given.weight_type == "frequency"
    if "sample_weight" in arrays:
        weights = _read_weights(arrays["sample_weight"], n_rows, repeats)
        if not weights.all():
            rows = np.flatnonzero(weights)
            weights = weights[rows]
            extras = [extra.take(rows).without_unused_levels() for extra in extras]
    responses = read_response(arrays["y"], n_rows, rows)
    for extra in extras:
        if np.isinf(extra.values).any():
            raise ValueError(f"{extra.name} contains infinity. Use NaN for a missing value.")
    clusters = _read_clusters(arrays["groups"], n_rows, rows) if "groups" in arrays else None
    size = SampleSize.of(weights, n_rows, repeats)
    return Targets(responses, extras, weights, size, rows, clusters=clusters)


def read_response(y: Input, n_rows: int, rows: Indices | None) -> list[Variable]:
    """Its columns, in these rows if some are chosen."""
    responses = read_variables(y, "y", n_rows)
    if rows is not None:
        responses = [response.take(rows).without_unused_levels() for response in responses]
    for response in responses:
        if not np.isfinite(response.values).all():
            problem = "NaN or None" if np.isnan(response.values).any() else "infinity"
            raise ValueError(f"{response.name} contains {problem}. Drop those rows.")
    warn_if_censored(responses)
    return responses


def _read_clusters(groups: Input, n_rows: int, rows: Indices | None) -> Indices:
    column, *others = read_variables(groups, "groups", n_rows)
    values = column.values if rows is None else column.values[rows]
    if others or np.isnan(values).any():
        raise ValueError("groups must be one label for each row, with none missing.")
    if np.abs(values).max(initial=0) > 2**53:  # as floats, such numbers would run together
        values = np.asarray(groups).reshape(-1)[slice(None) if rows is None else rows]
    clusters = np.unique(values, return_inverse=True)[1]
    if clusters.size and clusters.max() + 1 < LEAST_CLUSTERS:
        raise ValueError(
            f"groups has {clusters.max() + 1} cluster(s), too few to measure the noise between "
            f"them: {LEAST_CLUSTERS} are needed. A few sites are better passed as W."
        )
    return clusters


def _read_weights(sample_weight: Input, n_rows: int, repeats: bool) -> Floats:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    column, *others = read_variables(sample_weight, "sample_weight", n_rows, bool_as_number=True)
    if others or column.levels is not None:
        raise ValueError("sample_weight must be one number for each row.")
    least, most = column.values.min(), column.values.max()
    if not np.isfinite(least + most):
        raise ValueError("sample_weight contains NaN or infinity.")
    if least < 0:
        raise ValueError(f"sample_weight contains a negative weight, {least:g}.")
    if most > 0 and not 1e-100 < most < 1e100:
        raise ValueError(f"sample_weight's largest value is {most:g}. Rescale it towards 1.")
    if repeats and (column.values != np.rint(column.values)).any():
        raise ValueError(
            'With weight_type="frequency", sample_weight counts rows, so it must hold whole '
            'numbers. Use weight_type="sampling" for relative weights.'
        )
    return column.values

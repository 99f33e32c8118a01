"""The state of a stream: moments for each combination of y and W that has been seen.

Slices are made from these combinations by the rules that `fit` applies to rows, so a stream
gives what one fit would, whatever the order of its chunks.
"""

from typing import Any, NamedTuple

import numpy as np

from csdr._data.targets import SampleSize, Targets, Variable, from_levels
from csdr._design.adjusters import Adjusters, binned_parts
from csdr._design.planning import make_design
from csdr._design.slicing import MOST_CODES, Layout, Plan, distinct_rows, scatter_groups
from csdr._moments.moments import Design, Moments, check_moment_size, widest
from csdr._native import _labels, _quantiles
from csdr._native._labels import count
from csdr._support.typing import Floats, Indices, Labels

# A numeric column with no edges is taken for levels while it has no more values than slices,
# within these bounds, or while they may be whole-number codes. Past that it is continuous,
# and its edges cannot be guessed.
LEVEL_BOUNDS = 10, 100


class Stream(NamedTuple):
    keys: Targets  # a row for each cell, with the cell's weight
    groups: Labels
    moments: Moments
    replicates: Moments | None
    columns: int  # of X; features of a binned W may follow
    extremes: Floats | None  # None if the stream began in format 1

    def merge(self, other: "Stream", plan: Plan) -> "Stream":
        if len({len(part.replicates.weights) for part in (self, other) if part.replicates}) > 1:
            raise ValueError("n_bootstrap has changed since the earlier rows.")
        both = _concatenate(self.keys, other.keys)
        if len(self.moments.origin) != len(other.moments.origin):
            raise ValueError("adjust has changed since the earlier rows.")
        cells, rows, groups = _key_cells(both, plan, self.columns)
        copies = 3 * (1 + (len(self.replicates.weights) if self.replicates else 0))
        check_moment_size(groups, len(self.moments.origin), copies)
        first, second = np.split(cells, [len(self.groups)])

        def add(mine: Moments, theirs: Moments) -> Moments:
            mine = _regroup(mine, self.groups, first, groups)
            return mine.merge(_regroup(theirs, other.groups, second, groups), groups)

        known = self.extremes is not None and other.extremes is not None
        extremes = widest(self.extremes, other.extremes) if known else None
        moments = add(self.moments, other.moments)
        replicates = self.replicates and other.replicates and add(self.replicates, other.replicates)
        return Stream(
            both.take(rows)._replace(weights=moments.weights),
            groups,
            moments,
            replicates,
            self.columns,
            extremes,
        )

    def sliced(self, plan: Plan) -> tuple[Design, Moments, Moments | None]:
        """Merge the cells into those that `fit` would have made."""
        design, moments = make_design(self.keys, plan, self.columns), self.moments
        if not self.groups.any():
            design = design._replace(
                layout=design.layout._replace(groups=np.zeros_like(design.layout.groups))
            )
        if design.features:
            moments = moments.with_features(design.features.to_array(), self.groups)
        merged = self.groups, design.cells, design.layout.groups
        replicates = self.replicates and _regroup(self.replicates, *merged)
        return design, _regroup(moments, *merged), replicates

    def locate(self, keys: Targets) -> Labels:
        """The cells of combinations that the stream has already taken in."""
        both = _concatenate(self.keys, keys)
        return distinct_rows(both.y + both.w)[0][len(self.groups) :]

    def to_builtins(self) -> dict[str, Any]:
        origin, weights, sums, _ = self.moments
        mean = origin + sums.sum(axis=0) / weights.sum()  # the origin may be a row of the data
        return {
            "y": [tuple(variable) for variable in self.keys.y],
            "w": [tuple(variable) for variable in self.keys.w],
            "size": tuple(self.keys.size),
            "groups": self.groups,
            "columns": self.columns,
            "extremes": None if self.extremes is None else _blurred(self.extremes, mean),
            "moments": tuple(self.moments.about(mean, self.groups)),
            "replicates": self.replicates and tuple(self.replicates.about(mean, self.groups)),
        }

    @classmethod
    def from_builtins(cls, state: dict[str, Any]) -> "Stream":
        moments = Moments(*state["moments"])
        y, w = ([Variable(*variable) for variable in state[key]] for key in "yw")
        keys = Targets(y, w, moments.weights, SampleSize(*state["size"]))
        replicates = state["replicates"] and Moments(*state["replicates"])
        return cls(keys, state["groups"], moments, replicates, state["columns"], state["extremes"])


def _blurred(extremes: Floats, mean: Floats) -> Floats:
    """Each extreme is a value of some row, and three digits of it are all that is needed."""
    centre = mean[: extremes.shape[1]]
    fraction, exponent = np.frexp(extremes - centre)
    return centre + np.ldexp(fraction.round(3), exponent)


def key_design(targets: Targets, plan: Plan, columns: int) -> tuple[Design, Targets]:
    """A chunk's design, with a cell for each combination of y and W, and those combinations."""
    cells, rows, groups = _key_cells(targets, plan, columns)
    features = Adjusters(binned_parts(targets.binned))
    check_moment_size(groups, columns + features.width)
    unsliced = np.zeros(len(rows), np.int32)
    layout = Layout(columns, unsliced, unsliced, unsliced, groups)
    design = Design(
        layout, targets.size, cells, targets.weights, features=features if features.width else None
    )
    return design, targets._replace(binned=()).take(rows)


def keys_of_fit(targets: Targets, plan: Plan, design: Design) -> Targets | None:
    """Each cell's y and W, if a stream could go on from these cells.

    Cells of single rows are not worth keeping: they are the training data.
    """
    most = len(design.layout.y)
    if any(_quantiles.few_distinct(variable.values, most) is None for variable in targets.y):
        return None
    if _continuous_column(targets, plan):
        return None
    if not np.array_equal(
        design.layout.groups, scatter_groups(plan, design.layout.y, design.layout.columns)
    ):
        return None
    cells = design.cells
    rows = _labels.combine(cells, cells)[1]
    if 2 * len(rows) > targets.size.n_rows:
        return None
    keys = targets._replace(binned=()).take(rows)
    for key, variable in zip(keys.y + keys.w, targets.y + targets.w, strict=True):
        if not _labels.constant_in_cells(variable.values, cells, key.values):
            return None
    return keys


def _continuous_column(targets: Targets, plan: Plan) -> tuple[Variable, str, str] | None:
    y_slices = plan.n_nested_slices if plan.partial else plan.n_slices
    for variables, n_slices, codes, options in (
        (targets.y, y_slices, plan.finds_codes, ("slice_edges", "n_slices")),
        (targets.w, plan.n_w_slices, plan.n_w_slices == "auto", ("w_slice_edges", "n_w_slices")),
    ):
        if n_slices is None:
            continue
        least, most = LEVEL_BOUNDS
        limit = least if isinstance(n_slices, str) else min(max(n_slices, least), most)
        for variable in variables:
            if variable.levels is not None:
                continue
            distinct = _quantiles.few_distinct(variable.values, MOST_CODES if codes else limit)
            if distinct is None or (len(distinct) > limit and (distinct % 1).any()):
                return variable, *options
    return None


def _key_cells(targets: Targets, plan: Plan, columns: int) -> tuple[Labels, Indices, Labels]:
    continuous = _continuous_column(targets, plan)
    if continuous:
        variable, edges, n_slices = continuous
        raise ValueError(
            f"{variable.name} is continuous, and its slices cannot be guessed from part of the "
            f"data. Give their edges in `{edges}`, or pass {n_slices}=None if it holds levels."
        )
    cells, rows = distinct_rows(targets.y + targets.w)
    y = distinct_rows([variable.take(rows) for variable in targets.y])[0]
    return cells, rows, scatter_groups(plan, y, columns)


def _regroup(moments: Moments, old_groups: Labels, cells: Labels, new_groups: Labels) -> Moments:
    groups = np.empty(count(old_groups), np.int32)
    groups[old_groups] = new_groups[cells]
    return moments.regroup(cells, len(new_groups), groups, count(new_groups))


def _concatenate(first: Targets, second: Targets) -> Targets:
    columns = []
    for name, old, new in ("y", first.y, second.y), ("W", first.w, second.w):
        if [variable.name for variable in old] != [variable.name for variable in new] and (
            len(old) != 1 or len(new) != 1
        ):
            raise ValueError(
                f"{name} must have the same columns in every chunk. It had "
                f"{[variable.name for variable in old]}, and now has "
                f"{[variable.name for variable in new]}."
            )
        columns.append([_join(a, b) for a, b in zip(old, new, strict=True)])
    return Targets(columns[0], columns[1], None, first.size.merge(second.size))


def _join(first: Variable, second: Variable) -> Variable:
    if first.levels is None and second.levels is None:
        return first._replace(values=np.concatenate([first.values, second.values]))
    # A chunk in which a column is wholly missing does not say what type it has.
    if any(part.levels is None and not np.isnan(part.values).all() for part in (first, second)):
        raise ValueError(f"{first.name} holds numbers in one chunk and labels in another.")
    declared = first.declared or second.declared
    levels = list(dict.fromkeys([*(declared or ()), *(first.levels or ()), *(second.levels or ())]))
    place = {level: i for i, level in enumerate(levels)}
    codes = [
        np.array([*(place[level] for level in part.levels or ()), -1])[part.codes()]
        for part in (first, second)
    ]
    return from_levels(first.name, np.concatenate(codes), levels, declared is not None)

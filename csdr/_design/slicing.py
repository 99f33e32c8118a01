"""From y and W to the cell of each row, and the slices of each cell."""

import math
from typing import NamedTuple

import numpy as np

from csdr._data.targets import Targets, Variable, from_levels, read_variables
from csdr._native import _labels, _quantiles
from csdr._native._labels import count
from csdr._support.typing import Data, Floats, Indices, Labels

# n_w_slices="auto" makes no more slices of W than this, which bounds the moments' size.
MOST_W_SLICES = 128
MOST_CODES = 256  # numbers with more distinct values are always measurements
MOST_NUMBERS_FOR_TESTS = 1 << 22  # past this, SIR's tests take the slices' covariances to be equal

SliceCount = int | None  # None gives each distinct value a slice


class Plan(NamedTuple):
    """How an estimator slices, and which covariances its kernels need."""

    n_slices: SliceCount
    n_w_slices: SliceCount | str = "auto"
    n_nested_slices: SliceCount = None
    partial: bool = False  # y is sliced only inside the slices of W
    scatter: str = "total"  # or one for each slice of "y", or for each "cell"
    only_for_tests: bool = False  # the kernel itself needs only the total scatter
    second_order: bool = False  # a kernel uses the slices' covariances
    adjusts: bool = False  # for W inside its slices; see _conditioning.py
    finds_codes: bool = False  # in y; see _codes.py
    least_cell_rows: int = 5  # what n_w_slices="auto" leaves in the average joint slice

    def for_covariances(self) -> "Plan":
        """A kernel of the joint slices' covariances needs larger slices than one of their means."""
        return self._replace(scatter="cell", second_order=True, least_cell_rows=25)


class Layout(NamedTuple):
    """For each cell: its slice of y, its slice of W, its joint slice, and its scatter's group."""

    columns: int
    y: Labels
    w: Labels
    joint: Labels
    groups: Labels


class TooLittleDataError(ValueError):
    """The rows cannot support a fit. More of them might, so a stream waits."""


def read_edges(given: Data, name: str) -> Floats:
    if np.ndim(given) == 1 and len(given):
        _, cuts, levels, _ = read_variables(given, name, len(given))[0]
        if levels is None and not np.isnan(cuts).any() and (cuts[1:] > cuts[:-1]).all():
            return cuts
    raise ValueError(f"{name} must be increasing numbers or dates. Got {given!r}.")


def edges_by_column(variables: list[Variable], edges: Data, name: str) -> list[Floats | None]:
    """None for a column that has no edges, or holds labels."""
    shared = all(entry is not None and np.ndim(entry) == 0 for entry in edges)
    if not shared and len(edges) != len(variables):
        raise ValueError(f"{name} has {len(edges)} entries for {len(variables)} columns.")
    return [
        None if given is None or variable.levels is not None else read_edges(given, name)
        for variable, given in zip(
            variables, [edges] * len(variables) if shared else edges, strict=True
        )
    ]


def apply_edges(variable: Variable, cuts: Floats | None, *, as_levels: bool = False) -> Variable:
    """Replace each number by that of the interval that it falls in.

    Levels are never merged again. Numbers may be, by the slices inside those of W.
    """
    if cuts is None:
        return variable
    intervals = _quantiles.label(variable.values, cuts)
    if as_levels:
        return from_levels(variable.name, intervals, [*range(cuts.size + 1), None])
    return Variable(variable.name, intervals.astype(np.float64))


def column_edges(values: Floats, weights: Floats | None, n_slices: SliceCount) -> Floats:
    if n_slices is not None and n_slices < len(values):
        return _quantiles.slice_edges(values, weights, n_slices)
    distinct = _quantiles.few_distinct(values, 256)
    return (np.unique(values[~np.isnan(values)]) if distinct is None else distinct)[:-1]


def slice_column(variable: Variable, weights: Floats | None, n_slices: SliceCount) -> Labels:
    if variable.levels is not None:
        return variable.codes()
    return _quantiles.label(variable.values, column_edges(variable.values, weights, n_slices))


def varying_columns(variables: list[Variable]) -> list[Variable]:
    """The columns that are not constant, or the first if all are."""
    if len(variables) < 2:
        return variables
    varying = [v for v in variables if _quantiles.few_distinct(v.values, 1) is None]
    return varying or variables[:1]


def slice_response(targets: Targets, n_slices: SliceCount, within: Labels | None = None) -> Labels:
    """Cut y inside each slice of `within`, and give each row's place in its slice.

    Each column of y is cut inside those before it.
    """
    columns = varying_columns(targets.y)
    if n_slices is not None and len(columns) > 1:
        n_slices = max(2, round(n_slices ** (1 / len(columns))))
    places = None
    for variable in columns:
        outer = _nest(within, places)
        if outer is None:
            inner = slice_column(variable, targets.weights, n_slices)
        elif n_slices is None or variable.levels is not None or n_slices >= len(outer):
            inner = slice_column(variable, targets.weights, None)
        else:
            inner = _quantiles.label_within(
                variable.values, targets.weights, outer, count(outer), n_slices
            )
        places = _nest(places, inner)
    assert places is not None
    return places


def _nest(outer: Labels | None, inner: Labels | None) -> Labels | None:
    if outer is None or inner is None:
        return inner if outer is None else outer
    return _labels.combine(outer, inner)[0]


def choose_w_slices(targets: Targets, plan: Plan) -> dict[int, SliceCount]:
    """The number of slices for each column of W that is used."""
    columns = range(len(targets.w))
    if not isinstance(plan.n_w_slices, str):
        return dict.fromkeys(columns, plan.n_w_slices)
    n = targets.size.effective
    budget = min(n / (plan.least_cell_rows * (plan.n_nested_slices or 3)), MOST_W_SLICES)
    for n_slices in (2,) if n < 200 else (3, 2):
        if math.prod(_most_slices(variable, n_slices) for variable in targets.w) <= budget:
            return dict.fromkeys(columns, n_slices)

    # Even two slices a column are too many, so keep the columns that say most about y.
    response = slice_response(targets, 3)
    halves = [slice_column(variable, targets.weights, 2) for variable in targets.w]
    strengths = [round(_association(labels, response, targets), 6) for labels in halves]
    chosen: list[int] = []
    combined = np.zeros_like(response)
    # A partial kernel slices labels first, and for as long as y can be cut inside them.
    first = [plan.partial and variable.levels is not None for variable in targets.w]
    for j in sorted(columns, key=lambda j: (not first[j], -strengths[j])):
        candidate, cells = _labels.combine(combined, halves[j])
        if len(cells) <= (n / 3 if first[j] else budget) or not combined.any():
            chosen.append(j)
            combined = candidate
    return dict.fromkeys(sorted(chosen), 2)


def _most_slices(variable: Variable, n_slices: int) -> int:
    missing = bool(np.isnan(variable.values).any())
    if variable.levels is not None:
        return len(variable.levels) + missing
    distinct = _quantiles.few_distinct(variable.values, n_slices)
    return (n_slices if distinct is None else len(distinct)) + missing


def _association(first: Labels, second: Labels, targets: Targets) -> float:
    """Pearson's statistic for independence, in standard deviations above its null mean."""
    pairs, rows = _labels.combine(first, second)
    joint, by_first, by_second = (np.bincount(a, targets.weights) for a in (pairs, first, second))
    df = (np.count_nonzero(by_first) - 1) * (np.count_nonzero(by_second) - 1)
    contingency = (joint / by_first[first[rows]]) @ (joint / by_second[second[rows]]) - 1
    return float(targets.size.effective * contingency - df) / math.sqrt(2 * df) if df else -math.inf


class Cells(NamedTuple):
    labels: Labels  # each row's cell
    layout: Layout
    slices: Targets | None = None  # each cell's slice of y and of each column of W that is used


def make_cells(
    targets: Targets, plan: Plan, columns: int, w_slices: dict[int, SliceCount] | None = None
) -> Cells:
    """Cells are the finest slices that any of the plan's kernels needs."""
    if not targets.w:
        labels = slice_response(targets, plan.n_nested_slices if plan.partial else plan.n_slices)
        y = np.arange(count(labels), dtype=np.int32)
        w = np.zeros(len(y), np.int32)
        return Cells(labels, Layout(columns, y, w, y, scatter_groups(plan, y, columns)))

    w_slices = choose_w_slices(targets, plan) if w_slices is None else w_slices
    by_column = {j: slice_column(targets.w[j], targets.weights, n) for j, n in w_slices.items()}
    w = np.zeros(len(targets.y[0].values), np.int32)
    for labels in by_column.values():
        w = _labels.combine(w, labels)[0]
    joint = _labels.combine(w, slice_response(targets, plan.n_nested_slices, within=w))[0]
    y = slice_response(targets, plan.n_slices)
    labels, rows = _labels.combine(joint, y)
    y = y[rows]
    layout = Layout(columns, y, w[rows], joint[rows], scatter_groups(plan, y, columns))
    first, *others = varying_columns(targets.y)
    y_levels = first.levels if not others else list(range(count(y)))
    extras = [
        targets.w[j]._replace(
            values=np.where(np.isnan(targets.w[j].values[rows]), np.nan, own[rows])
        )
        for j, own in by_column.items()
    ]
    slices = Targets([Variable("y", y.astype(np.float64), y_levels)], extras, None, targets.size)
    return Cells(labels, layout, slices)


def scatter_groups(plan: Plan, y: Labels, columns: int) -> Labels:
    if plan.only_for_tests and len(y) * columns**2 > MOST_NUMBERS_FOR_TESTS:
        return np.zeros(len(y), np.int32)
    if plan.scatter == "cell":
        return np.arange(len(y), dtype=np.int32)
    return y if plan.scatter == "y" else np.zeros(len(y), np.int32)


def distinct_rows(variables: list[Variable]) -> tuple[Labels, Indices]:
    """Number the combinations of values that occur, and give one row that has each."""
    labels = np.zeros(len(variables[0].values), np.int32)
    for variable in variables:
        labels, rows = _labels.combine(labels, slice_column(variable, None, None))
    return labels, rows


def check_sliceable(targets: Targets) -> None:
    """Refuse targets from which nothing can be learnt."""
    n = targets.size.effective if targets.size.total else 0
    if n == 0:
        raise TooLittleDataError(
            "sample_weight is zero for every row. Give some rows a positive weight."
        )
    if n <= 1:
        raise TooLittleDataError("X has 1 sample, but at least 2 rows with weight are needed.")
    if all(_quantiles.few_distinct(variable.values, 1) is not None for variable in targets.y):
        raise TooLittleDataError(
            "y is constant (it has one class, or lies within one of the given slices), so there is "
            "nothing to explain."
        )
    if len(varying_columns(targets.y)) > 2 and count(slice_response(targets, 2)) > n / 2:
        raise TooLittleDataError(
            f"y has {len(targets.y)} columns, too many to slice with {n:g} rows. Pass fewer."
        )
    for variable in (*targets.y, *targets.w):
        levels, rows = len(variable.levels or ()), targets.size.observations
        if levels >= rows or levels > max(2 * rows / 3, 30):
            raise TooLittleDataError(
                f"{variable.name} has a level for every row, or nearly ({levels} in {rows:g}), "
                "as an ID column or numbers held as text would. Drop it, or pass it as numbers."
            )

"""Cells that each hold one value of y and W. A stream is kept in these until it is sliced."""

from csdr._data.targets import Targets
from csdr._data.variables import Variable
from csdr._design.codes import MOST_CODES
from csdr._design.design import Design, Rules, Scatter
from csdr._native import _labels, _quantiles

# A numeric column with no edges is taken for levels while it has no more values than slices,
# within these bounds, or while they may be whole-number codes. Past that it is continuous, and its
# edges cannot be guessed.
LEVEL_BOUNDS = 10, 100


def keys_of_fit(targets: Targets, rules: Rules, design: Design) -> Targets | None:
    """Each cell's y and W, if a stream could go on from these cells.

    Cells of single rows are not worth keeping: they are the training data.
    """
    cells, n_cells = design.cells, len(design.layout.y)
    if 2 * n_cells > targets.size.n_rows:
        return None
    if rules.needed_scatter is Scatter.BY_CELL and _labels.count(design.groups) < n_cells:
        return None
    if any(_quantiles.few_distinct(variable.values, n_cells) is None for variable in targets.y):
        return None
    if _continuous_column(targets, rules):
        return None
    keys = targets._replace(binned=()).take(_labels.combine(cells, cells)[1])
    for key, variable in zip(keys.y + keys.w, targets.y + targets.w, strict=True):
        if not _labels.constant_in_cells(variable.values, cells, key.values):
            return None
    return keys


def check_keys(targets: Targets, rules: Rules) -> None:
    continuous = _continuous_column(targets, rules)
    if continuous:
        variable, edges, n_slices = continuous
        raise ValueError(
            f"{variable.name} is continuous, and its slices cannot be guessed from part of the "
            f"data. Give their edges in `{edges}`, or pass {n_slices}=None if it holds levels."
        )


def _continuous_column(targets: Targets, rules: Rules) -> tuple[Variable, str, str] | None:
    for variables, n_slices, codes, options in (
        (targets.y, rules.n_slices, rules.finds_codes, ("slice_edges", "n_slices")),
        (targets.w, rules.n_w_slices, rules.n_w_slices == "auto", ("w_slice_edges", "n_w_slices")),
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

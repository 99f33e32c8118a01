"""From a plan and the targets to what the pass over X needs."""

from csdr._data.targets import Targets
from csdr._design.codes import with_codes_as_levels
from csdr._design.conditioning import partial_design
from csdr._design.slicing import Plan, make_cells
from csdr._moments.moments import Design


def make_design(targets: Targets, plan: Plan, columns: int) -> Design:
    targets = with_codes_as_levels(targets, plan, columns)
    if plan.partial and targets.w:
        return partial_design(targets, plan, columns)
    cells, layout, slices = make_cells(targets, plan, columns)
    return Design(layout, targets.size, cells, targets.weights, cell_slices=slices)

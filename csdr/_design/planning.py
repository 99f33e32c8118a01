"""From a method and the targets to the design of a pass, with what cannot be fitted refused."""

from typing import Protocol

from csdr._data.targets import Targets
from csdr._data.variables import varying_columns
from csdr._design.codes import coarser_slices, with_codes_as_levels
from csdr._design.design import Design, Rules, moment_size
from csdr._design.draws import Bootstrap, draw
from csdr._design.edges import apply_edges
from csdr._design.keys import keys_of_fit
from csdr._design.slicing import slice_response
from csdr._native import _core
from csdr._native._labels import count
from csdr._support.errors import TooLittleDataError
from csdr._support.resources import check_memory
from csdr._support.typing import Labels

PROBE_ROWS = 2048  # on 12,000 rows, p-values were within 0.05 of those from all the rows


class Recipe(Protocol):
    """What a source of moments needs to know of a method."""

    @property
    def rules(self) -> Rules: ...
    @property
    def bootstrap(self) -> Bootstrap | None:
        """The resamples that it needs if there is a W."""

    def design(self, targets: Targets, columns: int, threads: int) -> Design: ...


def plan_pass(recipe: Recipe, targets: Targets, columns: int, threads: int = 1) -> Design:
    rules = recipe.rules
    targets = apply_edges(targets, rules)
    design = checked_design(recipe, targets, columns, threads)
    keys = (
        keys_of_fit(targets, rules, design) if rules.streams and targets.clusters is None else None
    )
    draws = draw(design, recipe.bootstrap) if recipe.bootstrap and targets.w else None
    # The resamples' moments are large, so they are kept only if a stream seems to be planned.
    if draws and keys and slices_are_given(rules, has_w=True):
        draws = draws._replace(kept=True)
    if keys or draws or rules.kernel.second_order:
        design = design._replace(keys=keys, draws=draws, probe_size=probe_size(rules))
    return design


def probe_size(rules: Rules) -> int:
    return PROBE_ROWS if rules.kernel.second_order else 0


def slices_are_given(rules: Rules, has_w: bool) -> bool:
    """Whether a fit needs nothing of y and W as a whole, and so can take them in chunks."""
    w_given = not has_w or rules.n_w_slices is None or rules.w_edges is not None
    return rules.streams and rules.n_slices is None and w_given


def checked_design(recipe: Recipe, targets: Targets, columns: int, threads: int = 1) -> Design:
    """For targets whose edges have been applied."""
    rules, rows = recipe.rules, targets.size.observations
    _check_sliceable(targets)
    targets = with_codes_as_levels(targets, rules, columns)
    design = recipe.design(targets, columns, threads)
    if targets.clusters is not None:
        design = design._replace(clusters=targets.clusters)
    if rules.kernel.by_slice:
        design = design._replace(coarser=coarser_slices(targets, rules, design))
    # With a slice for each number, a column of numbers can be an ID too.
    if rules.n_w_slices is None and count(design.layout.w) >= rows:
        raise TooLittleDataError("With n_w_slices=None, W has a level for every row.")
    if (
        rules.n_slices is None
        and rules.edges is None
        and design.layout.fitted_slices(rules.kernel) >= rows
    ):
        raise TooLittleDataError("With n_slices=None, y has a level for every row.")
    return design


def check_moment_size(groups: Labels, width: int, copies: int = 3) -> None:
    if len(groups) * width**2 * copies > 1 << 18:
        check_memory(
            copies * moment_size(groups, width) + 6 * width**2,
            f"X has {width:,} columns in {len(groups):,} slices: use fewer of either (SparseSIR "
            "suits very wide X)",
        )
    if width > _core.MOST_COLUMNS:
        raise ValueError(
            f"X has {width:,} columns, past the limit of {_core.MOST_COLUMNS:,} that LAPACK's "
            "32-bit integers set. Use fewer, or SparseSIR."
        )


def _check_sliceable(targets: Targets) -> None:
    """Refuse targets from which nothing can be learnt."""
    n = targets.size.effective if targets.size.total else 0
    if n == 0:
        raise TooLittleDataError(
            "sample_weight is zero for every row. Give some rows a positive weight."
        )
    if n <= 1:
        raise TooLittleDataError("X has 1 sample, but at least 2 rows with weight are needed.")
    if not any(variable.varies() for variable in targets.y):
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

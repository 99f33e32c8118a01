"""Where moments come from. Memory is here; stream.py and distributed.py have the others."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from csdr._data.table import Table
from csdr._data.targets import Data
from csdr._design.design import Design
from csdr._design.planning import Recipe, plan_pass
from csdr._moments.scan import scan
from csdr._moments.summary import Summary
from csdr._support.typing import Floats

# Changes some rows, and their design, for a second pass. Dask's workers must be able to load it.
Revision = Callable[[Table, Design], tuple[Table, Design]]
Total = TypeVar("Total", Floats, list[Any])
Measure = Callable[[Table, Design], Total]  # of some rows, such that those of several parts add up


class Source(Protocol):
    @property
    def threads(self) -> int: ...
    @property
    def data(self) -> Data | None:
        """The rows, if they are in memory."""

    def plan(self, recipe: Recipe) -> Design: ...
    def summarise(self, design: Design, revision: Revision | None = None) -> tuple[Design, Summary]:
        """The design as it was revised, and the summary of all the rows under it."""

    def total(self, design: Design, measure: Measure[Total]) -> Total:
        """The sum of a measure over the parts of X, each with its own rows of the design."""


class InMemory(NamedTuple):
    data: Data
    threads: int

    def plan(self, recipe: Recipe) -> Design:
        return plan_pass(recipe, self.data.targets, self.data.table.n_columns, self.threads)

    def summarise(self, design: Design, revision: Revision | None = None) -> tuple[Design, Summary]:
        table, design = revision(self.data.table, design) if revision else (self.data.table, design)
        return design, scan(table, design, self.threads)

    def total(self, design: Design, measure: Measure[Total]) -> Total:
        return measure(self.data.table, design)

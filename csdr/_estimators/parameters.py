"""Parameters that several estimators have, and what a method is told of them."""

from numbers import Integral, Real
from typing import Any

from csdr._design.design import Rules
from csdr._design.kernels import KERNELS
from csdr._methods.protocol import Shrinkage
from csdr._support.scikit import Interval, StrOptions
from csdr._support.typing import Input

SLICE_COUNT = [Interval(Integral, 2, None, closed="left"), None]
SLICES = [*SLICE_COUNT, StrOptions({"auto"})]
SHRINKAGE_OR_PRIOR = [Interval(Real, 0, 1, closed="both"), StrOptions({"auto", "learned"})]
EDGES = ["array-like", None]
# The paper's numbers of slices of y: alone, and inside each slice of W.
AUTO_SLICES, AUTO_NESTED_SLICES = 10, 3


def unless_auto(value: Any) -> Any:
    return None if isinstance(value, str) else value


def read_shrinkage(value: float | str, *, of_means: bool = True) -> Shrinkage:
    if value != "learned":
        return unless_auto(value)
    if not of_means:
        raise ValueError(
            'shrinkage="learned" is learned from the means of X given y, so it cannot serve a '
            'kernel of second moments. Use "auto" or a number.'
        )
    return "learned"


def slicing_rules(
    name: str, n_slices: int | str | None, edges: Input = None, **others: Any
) -> Rules:
    kernel = KERNELS[name]
    if edges is not None:  # they turn y into levels
        return Rules(kernel, None, False, edges, **others)
    if isinstance(n_slices, str):
        return Rules(kernel, AUTO_NESTED_SLICES if kernel.partial else AUTO_SLICES, True, **others)
    return Rules(kernel, n_slices, **others)

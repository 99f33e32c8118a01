"""The kernels. All that differs between them, but for the formula itself, is in this table."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from csdr._native import _core


class NullLaw(Enum):
    """Of what a kernel's trailing eigenvalues are made, if there is no signal in them."""

    MEANS = auto()
    CUMULATIVE_MEANS = auto()
    COVARIANCES = auto()
    SECOND_MOMENTS = auto()  # and the means
    CURVATURE = auto()


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    formula: _core.Formula
    null_law: NullLaw
    second_order: bool = False  # its null law rests on fourth moments
    by_slice: bool = False  # it needs each slice's covariance
    fits_slices: bool = True  # each slice's mean is free, so X can fit many of them by chance
    partial: bool = False  # it is of X given W
    signed: bool = False  # its eigenvalues have signs, and the units of y
    has_tests: bool = False

    @cached_property
    def compiled(self) -> _core.Kernel:
        return _core.Kernel(self.formula, self.partial)

    @cached_property
    def direct(self) -> _core.Method:
        return _core.Method.direct(self.compiled)

    def __reduce__(self) -> tuple[Any, ...]:
        return kernel_named, (self.name,)  # for Dask's workers


_F, _SLICED = _core.Formula, {"second_order": True, "by_slice": True}
KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("sir", _F.sir, NullLaw.MEANS, has_tests=True),
        Kernel("partial_sir", _F.sir, NullLaw.MEANS, partial=True, has_tests=True),
        Kernel("cume", _F.cume, NullLaw.CUMULATIVE_MEANS, fits_slices=False),
        Kernel("save", _F.save, NullLaw.COVARIANCES, **_SLICED, has_tests=True),
        Kernel(
            "partial_save", _F.save, NullLaw.COVARIANCES, **_SLICED, partial=True, has_tests=True
        ),
        Kernel("dr", _F.dr, NullLaw.SECOND_MOMENTS, **_SLICED),
        Kernel(
            "phd",
            _F.phd,
            NullLaw.CURVATURE,
            second_order=True,
            fits_slices=False,
            signed=True,
            has_tests=True,
        ),
    )
}


def kernel_named(name: str) -> Kernel:
    return KERNELS[name]

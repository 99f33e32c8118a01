# The C++ core. src_cpp/core/moments.hpp defines cells, groups and tilts.
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from csdr._support.typing import Floats, Indices, Labels

_Moments: TypeAlias = tuple[Floats, Floats, Floats, Floats]
_Layout: TypeAlias = tuple[int, Labels, Labels, Labels, Labels]
_Folds: TypeAlias = tuple[_Moments, _Layout, Floats, Labels, Floats, Floats]
_Progress: TypeAlias = Callable[[int], object] | None

class Method:
    @staticmethod
    def direct(kernel: str, /) -> Method: ...
    @staticmethod
    def two_stage(
        kernel: str, hybrid: bool, second_order: bool, dimension: int, nu: int, xi: float, /
    ) -> Method: ...
    @staticmethod
    def soft(
        kernel: str, kind: Labels, group: Labels, penalty: Floats, of_y: int, size: float, /
    ) -> Method: ...

class Resamples:
    def __len__(self) -> int: ...
    def moments(self, threads: int, /) -> tuple[Floats, Floats, Floats]:
        """Return the weights, sums and scatters of all the resamples, stacked."""

class Rows:
    def __init__(
        self,
        blocks: Sequence[NDArray[Any]],
        rows: Indices | None,
        features: Sequence[Floats],
        cells: Labels,
        group_of_cell: Labels,
        weights: Floats | None,
        tilts: Floats | None,
        row_blocks: int,
        /,
    ) -> None: ...
    def moments(
        self, threads: int, distances: bool, /
    ) -> tuple[bool, Floats, Floats, Floats, Floats, Floats, Floats]:
        """Return whether all is finite, rough squared distances if asked, extremes and moments."""
    def reweighted(self, weights: Floats, /) -> Resamples:
        """Return a resample for each row of `weights`."""
    def permuted(self, orders: Indices, /) -> Resamples:
        """Return a resample for each row of `orders`, which rearranges X but not the features."""

class Sample:
    """Whitened moments. A negative shrinkage is chosen from them."""

    mean: Floats
    deviation: Floats  # zero for a constant column
    root: Floats  # Z = (X - mean) @ root.T
    rank: int  # of X
    dimensions: int  # of Z; more than the rank only under shrinkage
    shrinkage: float
    rare: Floats  # in each row, a direction of X along which only a few rows vary

    def __init__(
        self,
        moments: _Moments,
        layout: _Layout,
        size: float,
        slices: int,
        shrinkage: float,
        extremes: Floats | None,
        /,
    ) -> None: ...
    def fit(self, method: Method, /) -> tuple[Floats, Floats, Floats]:
        """Return the eigenvalues, and the kernel's directions on the Z and on the X scale."""
    def canonical(self, method: Method, /) -> tuple[Floats, Floats]:
        """Return Z's covariance with each orthonormal feature, and the penalised components."""
    def slices(self, kernel: str, covariances: bool, /) -> tuple[Floats, Floats, Floats]:
        """Return the shares, means and flattened covariances of Z in the kernel's slices.

        For a partial kernel they are those of Z's residuals given W.
        """
    def residuals(self, /) -> tuple[Floats, Floats, int]:
        """Return the map to Z's residuals given W, their covariance, and the features it used."""
    def spectra(self, method: Method, nu: Indices, xi: Floats, threads: int, /) -> Floats:
        """Return the eigenvalues of each K(xi) or, given a nu for each, of the second stage."""
    def variability(
        self,
        method: Method,
        nu: Indices,
        xi: Floats,
        resamples: Resamples,
        threads: int,
        progress: _Progress,
        /,
    ) -> Floats:
        """Return the sum over the resamples of 1 - r^2, for each (nu, xi)."""
    def leave_one_out(
        self,
        method: Method,
        nu: Indices,
        xi: Floats,
        folds: Sequence[_Folds],
        threads: int,
        progress: _Progress,
        /,
    ) -> Floats:
        """Return the weight of the rows that are classified correctly, for each (nu, xi)."""
    def replicate(
        self, method: Method, resamples: Resamples, vectors: int, threads: int, /
    ) -> tuple[Floats, Floats]:
        """Return each resample's eigenvalues, and its flattened directions on this Z scale."""

def stored(stack: _Moments, /) -> Resamples: ...
def lopsided(mean: Floats, deviation: Floats, extremes: Floats, size: float, /) -> list[int]:
    """Return the columns whose variance comes from a few rows."""

def mix(mixture: Floats, stack: Floats, threads: int, /) -> Floats:
    """Return the product of `mixture` with the first axis of `stack`."""

def project(
    blocks: Sequence[NDArray[Any]],
    rows: Indices | None,
    mean: Floats,
    components: Floats,
    threads: int,
    /,
) -> tuple[bool, Floats]:
    """Return whether the scores are finite, and the scores."""

def simd_paths() -> list[str]: ...
def simd_path() -> str: ...
def use_simd_path(name: str, /) -> None: ...

# The C++ core. src_cpp/core/moments.hpp defines cells, groups and tilts, and tolerances.hpp the
# constants.
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

from numpy.typing import NDArray

from csdr._support.typing import Floats, Indices, Labels

TILT_CELLS: int
MOST_COLUMNS: int
LINE: int
POLYNOMIALS: int
ROUNDING: float
NULL_EIGENVALUE: float
EXACT_FIT: float

_Progress: TypeAlias = Callable[[int], object] | None
# These are read by the names of their fields: see csdr._moments and csdr._design.
_Moments: TypeAlias = tuple[Floats, Floats, Floats, Floats, Labels]
_Layout: TypeAlias = tuple[Any, ...]
_Folds: TypeAlias = tuple[Any, ...]

class Formula:
    sir: ClassVar[Formula]
    save: ClassVar[Formula]
    dr: ClassVar[Formula]
    cume: ClassVar[Formula]
    phd: ClassVar[Formula]

class Kernel:
    def __init__(self, formula: Formula, partial: bool) -> None: ...

class Method:
    @staticmethod
    def direct(kernel: Kernel) -> Method: ...
    @staticmethod
    def two_stage(
        kernel: Kernel,
        hybrid: bool,
        second_order: bool,
        dimension: int,
        nu: int | None = None,
        xi: float = 0,
    ) -> Method:
        """`nu` and `xi` are those of a single fit. A grid brings its own."""
    @staticmethod
    def soft(
        kernel: Kernel,
        kind: Labels,
        group: Labels,
        penalty: Floats,
        scores: int,
        of_y: int,
        products: Labels,
        regressors: Labels,
        oddness: float | None,
        size: float,
        spread: Floats | None = None,
        dimension: int = 1,
    ) -> Method:
        """`Basis` in core/problem.hpp explains the arguments."""

class Resamples:
    def part(self, begin: int, end: int) -> Resamples: ...
    def __len__(self) -> int: ...
    def moments(self, threads: int) -> tuple[Floats, Floats, Floats]:
        """Return the weights, sums and scatters of all the resamples, stacked."""

class Rows:
    def __init__(
        self,
        blocks: Sequence[NDArray[Any]],
        rows: Indices | None,
        features: Sequence[Floats],
        cells: Labels,
        groups: Labels,
        weights: Floats | None = None,
        tilts: Floats | None = None,
        row_blocks: int = 1,
    ) -> None: ...
    def moments(
        self, threads: int, distances: bool = False
    ) -> tuple[bool, Floats, Floats, Floats, Floats, Floats, Floats]:
        """Return whether all is finite, rough squared distances if asked, extremes and moments."""
    def reweighted(self, weights: Floats) -> Resamples:
        """Return a resample for each row of `weights`."""
    def permuted(self, orders: Indices) -> Resamples:
        """Return a resample for each row of `orders`, which rearranges X but not the features."""

class Whitened:
    """Moments on the Z scale. With no shrinkage given, it is chosen from them."""

    mean: Floats
    deviation: Floats  # zero for a constant column
    root: Floats  # Z = (X - mean) @ root.T
    spread: Floats  # a learned prior's scale for each coefficient; otherwise empty
    rare: Floats  # directions of X along which few rows vary: given, or found from the extremes
    rank: int  # of X
    dimensions: int  # of Z; more than the rank only under shrinkage
    shrinkage: float

    def __init__(
        self,
        moments: _Moments,
        layout: _Layout,
        size: float,
        fitted_slices: int = 1,
        shrinkage: float | None = 0,
        extremes: Floats | None = None,
        rare: Floats | None = None,
    ) -> None: ...
    def is_saturated(self) -> bool:
        """Tell whether X fits y's slices exactly, as it does with too few distinct rows."""
    def learn_from_features(self, method: Method) -> Whitened:
        """Learn a prior from the soft envelope's regression, and whiten along its axes."""
    def learn_from_slices(self, scores: Floats, size: float) -> Whitened:
        """Learn a prior from these scores of y's slices, and shrink the whitening by it."""
    def correlations(self) -> tuple[Floats, Floats]:
        """Return the correlations of X, and the means of its standardised columns by y's slice."""
    def score_covariances(self, directions: Floats) -> Floats:
        """Return the covariance of each direction's score with the columns of X."""
    def residuals(self) -> tuple[Floats, Floats, int]:
        """Return the map to Z's residuals given W, their covariance, and the features it used."""
    def tilt_slope(self) -> Floats:
        """Return the covariance of Z with the tilts."""
    def slices(self, kernel: Kernel, covariances: bool = False) -> tuple[Floats, Floats, Floats]:
        """Return the shares, means and flattened covariances of Z in the kernel's slices.

        For a partial kernel they are those of Z's residuals given W.
        """
    def fit(self, method: Method) -> tuple[Floats, Floats, Floats]:
        """Return the eigenvalues, and the kernel's directions on the Z and on the X scale."""
    def orient(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return the vectors with the signs that `fit` would give, and their directions of X."""
    def canonical(self, method: Method) -> tuple[Floats, Floats]:
        """Return Z's covariance with each orthonormal feature, and the penalised components."""
    def spectra(
        self, method: Method, xi: Floats, nu: Indices | None = None, threads: int = 1
    ) -> Floats:
        """Return the eigenvalues of each K(xi) or, given a nu for each, of the second stage."""
    def variability(
        self,
        method: Method,
        nu: Indices,
        xi: Floats,
        resamples: Resamples,
        threads: int,
        progress: _Progress = None,
    ) -> Floats:
        """Return the sum over the resamples of 1 - r^2, for each (nu, xi)."""
    def leave_one_out(
        self,
        method: Method,
        nu: Indices,
        xi: Floats,
        folds: Sequence[_Folds],
        threads: int,
        progress: _Progress = None,
    ) -> Floats:
        """Return the weight of the rows that are classified correctly, for each (nu, xi)."""
    def analyse_each(
        self, method: Method, responses: Resamples, oddness: Floats
    ) -> tuple[Floats, Floats]:
        """`canonical`, flattened, for the moments of this X with each response's features."""
    def learn_each(
        self, method: Method, responses: Resamples, oddness: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return each one's eigenvalues, flattened directions of any sign, and shrinkage."""
    def replicate(
        self, method: Method, resamples: Resamples, vectors: int, threads: int
    ) -> tuple[Floats, Floats]:
        """Return each resample's eigenvalues, and its flattened directions on this Z scale."""

def stored(stack: _Moments) -> Resamples: ...
def lopsided(mean: Floats, deviation: Floats, extremes: Floats, size: float) -> list[int]:
    """Return the columns whose variance comes from a few rows."""

def totals_by_label(rows: Floats, labels: Labels, count: int) -> Floats:
    """For each set of labels, add up the rows of each label. Their width is a multiple of LINE."""

def fourth_moments(
    scores: Floats, excess: Floats | None, factors: Floats, slopes: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """`FourthRows` and `FourthMoments` in core/problem.hpp explain the arguments and results."""

def mix(mixture: Floats, stack: Floats, threads: int) -> Floats:
    """Return the product of `mixture` with the first axis of `stack`."""

def project(
    blocks: Sequence[NDArray[Any]],
    rows: Indices | None,
    mean: Floats,
    components: Floats,
    threads: int,
) -> tuple[bool, Floats]:
    """Return whether the scores are finite, and the scores."""

def evaluate_links(
    factors: Labels, scores: Floats, coefficients: Floats, slopes: bool = False
) -> tuple[Floats, Floats]:
    """Return the values of each row of coefficients and, if wanted, the slopes of the first."""

def link_products(
    factors: Labels,
    scores: Floats,
    response: Floats,
    weights: Floats,
    coefficients: Floats | None = None,
    columns: Floats | None = None,
    directions: int = 0,
    threads: int = 1,
) -> Floats:
    """Return the weighted products of the terms, the response, and each slope times each column."""

def fit_link(
    products: Floats, shapes: Floats, strengths: Floats, rows: float | None, rounds: int
) -> tuple[Floats, Floats, float, float, float]:
    """Return the fields of core/link.hpp's LinkFit."""

def batched_eigen(stack: Floats, leading: int | None = None) -> Floats:
    """Return each matrix's eigenvectors, flat: all and then the values, or the leading ones."""

def simd_paths() -> list[str]: ...
def simd_path() -> str: ...
def use_simd_path(name: str) -> None: ...

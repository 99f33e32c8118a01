"""The two-stage estimator of Hung, Liu and Lu."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm.auto import tqdm

from csdr._data.targets import Targets
from csdr._design.codes import with_codes_as_levels
from csdr._design.draws import Draws, RandomState, draw, make_generator
from csdr._design.slicing import Plan
from csdr._estimators.classical import direct_counterpart
from csdr._estimators.docstrings import documented
from csdr._estimators.kernel_estimator import SLICE_COUNT, SLICES, KernelEstimator
from csdr._estimators.reducer import Constraints
from csdr._estimators.streaming import EDGES, SlicedEstimator, SlicedWithW
from csdr._inference import dimension as _dimension
from csdr._inference.evidence import Evidence
from csdr._moments.folds import check_classes, fold_batches
from csdr._moments.moments import Design
from csdr._moments.sample import Problem, Spectrum
from csdr._moments.summary import InMemory, Job
from csdr._native import _core
from csdr._support.resources import check_memory
from csdr._support.typing import Attributes, Data, Floats, Indices

PAPER_XI = np.arange(5, 46) / 50
RANK_TOLERANCE = 1e-10
TIE = 1e-12  # candidates with one span differ by rounding alone
NO_NU = np.empty(0, np.intp)
NEEDS_ROWS = 'selection="loo" needs all the rows in memory. Use selection="bootstrap".'


@documented
class TwoStageSDR(SlicedWithW, SlicedEstimator):
    """Sufficient dimension reduction with additional information (Hung, Liu and Lu, 2016).

    The first stage uses y and W to find an envelope: the leading `nu` eigenvectors E of
    ``xi K_W + (1 - xi) K_partial``. The second takes the leading eigenvectors of
    ``EE' K_Y EE'``, with K_Y the kernel of y alone. W is needed only in `fit`.

    Parameters
    ----------
    kernel : "sir", "save", "dr" or "cume", default="sir"
        K_Y. "dr" is directional regression.
    envelope : "hybrid" or "joint", default="hybrid"
        "joint" is the paper's naive estimator, which slices (y, W) together and has no `xi`.
    envelope_kernel : "sir" or "save", default="sir"
        What the envelope is made of. "save" keeps directions that show only in variances.
    nu : int, array-like or "auto", default="auto"
        The envelope's dimension, or a grid of them. "auto" runs from the BIC's choice to the
        envelope's rank, and adds p, which ignores W.
    xi : float, array-like or "auto", default="auto"
        The weight of K_W, or a grid of them. "auto" is 0.10, 0.12, ..., 0.90.
    selection : "bootstrap" or "loo", default="bootstrap"
        Minimise the bootstrap variability of the estimate or, for classes, maximise the
        leave-one-out accuracy of quadratic discriminant analysis on its scores.
    {slices}
    {w}
    n_nested_slices : int or None, default=3
        Slices of y inside each slice of W.
    n_bootstrap : int, default=300
        Resamples. None are drawn if `nu` and `xi` are both single numbers.
    penalty : float or "auto", default="auto"
        C_n of the BIC. "auto" is the fourth root of n.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the resamples.
    verbose : bool, default=False
        Show a progress bar.
    {shared}

    Attributes
    ----------
    {fitted}
    nu_, xi_ : int, float
        The choice. `xi_` is NaN where it has no meaning.
    envelope_dim_ : int
        The BIC's estimate of the envelope's dimension.
    nu_grid_, xi_grid_ : ndarray
        The candidates.
    variability_, loo_accuracy_ : ndarray of shape (len(nu_grid_), len(xi_grid_))
        The surface that `selection` searched; only that one is set. NaN if nothing was drawn.

    Examples
    --------
    >>> from csdr import TwoStageSDR
    >>> from csdr.datasets import make_paper_model
    >>> X, y, W, _ = make_paper_model(2, random_state=0)
    >>> sdr = TwoStageSDR(2, random_state=0).fit(X, y, W=W)
    >>> sdr.transform(X).shape, sdr.variability_.shape[1]
    ((150, 2), 41)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **SlicedEstimator._parameter_constraints,
        "kernel": [StrOptions({"sir", "save", "dr", "cume"})],
        "envelope": [StrOptions({"hybrid", "joint"})],
        "envelope_kernel": [StrOptions({"sir", "save"})],
        "nu": [Integral, "array-like", StrOptions({"auto"})],
        "xi": [Interval(Real, 0, 1, closed="both"), "array-like", StrOptions({"auto"})],
        "selection": [StrOptions({"bootstrap", "loo"})],
        "n_w_slices": SLICES,
        "n_nested_slices": SLICE_COUNT,
        "w_slice_edges": EDGES,
        "n_bootstrap": [Interval(Integral, 1, None, closed="left")],
        "penalty": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
        "random_state": ["random_state", np.random.Generator],
        "verbose": ["verbose"],
    }
    nu_: int
    xi_: float

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        kernel: str = "sir",
        envelope: str = "hybrid",
        envelope_kernel: str = "sir",
        nu: Data = "auto",
        xi: Data = "auto",
        selection: str = "bootstrap",
        n_slices: int | str | None = "auto",
        n_w_slices: int | str | None = "auto",
        n_nested_slices: int | None = 3,
        slice_edges: Data = None,
        w_slice_edges: Data = None,
        n_bootstrap: int = 300,
        penalty: float | str = "auto",
        shrinkage: float | str = "auto",
        weight_type: str = "sampling",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.envelope = envelope
        self.envelope_kernel = envelope_kernel
        self.nu = nu
        self.xi = xi
        self.selection = selection
        self.n_slices = n_slices
        self.n_w_slices = n_w_slices
        self.n_nested_slices = n_nested_slices
        self.slice_edges = slice_edges
        self.w_slice_edges = w_slice_edges
        self.n_bootstrap = n_bootstrap
        self.penalty = penalty
        self.shrinkage = shrinkage
        self.weight_type = weight_type
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _kernel(self) -> str:
        return self.kernel

    def _plan(self, columns: int) -> Plan:
        plan = self._plan_slices(self._slice_count(), columns)._replace(
            n_w_slices=self.n_w_slices, n_nested_slices=self.n_nested_slices
        )
        plan = plan._replace(scatter="y") if self.selection == "loo" else plan
        return plan.for_covariances() if self.envelope_kernel == "save" else plan

    def _job(self, targets: Targets, columns: int) -> Job:
        nu, n_xi = self._given_nu(columns), len(self._xi_grid())
        self._check_grid(1 if nu is None else len(nu), n_xi, 1, columns)
        if self.selection == "loo" and targets.w:
            plan = self._plan(columns)
            check_classes(with_codes_as_levels(targets, plan, columns), plan.n_slices)
        job = super()._job(targets, columns)
        if not (targets.w and self._resamples()):
            return job
        draws = draw(job.design, self.n_bootstrap, make_generator(self.random_state))
        # The resamples' moments are large, so they are kept only if a stream seems to be planned.
        keep = job.keys is not None and super()._slices_are_given(has_w=True)
        return job._replace(draws=draws, keep_replicates=keep)

    def _stream_draws(self, design: Design, salt: int) -> Draws | None:
        if self.selection == "loo":
            raise ValueError(NEEDS_ROWS)
        if not self._resamples():
            return None
        rng = np.random.default_rng([int(make_generator(self.random_state).integers(2**63)), salt])
        return draw(design, self.n_bootstrap, rng, streaming=True)

    def _slices_are_given(self, has_w: bool) -> bool:
        # A stream draws other resamples than `fit` does.
        return super()._slices_are_given(has_w) and not (has_w and self._resamples())

    def _resamples(self) -> bool:
        fixed_xi = self.envelope == "joint" or isinstance(self.xi, Real)
        return self.selection == "bootstrap" and not (fixed_xi and isinstance(self.nu, Integral))

    def _given_nu(self, columns: int) -> Indices | None:
        if isinstance(self.nu, str):
            return None
        grid = _read_grid(self.nu, "nu")
        least = 1 if isinstance(self.n_components, str) else self.n_components
        if not ((least <= grid) & (grid <= columns) & (grid == np.rint(grid))).all():
            raise ValueError(
                f"nu must hold whole numbers in the range [{least}, {columns}], from n_components "
                f"to the number of features. Got {self.nu!r}."
            )
        return grid.astype(np.intp)

    def _xi_grid(self) -> Floats:
        grid = PAPER_XI.copy() if isinstance(self.xi, str) else _read_grid(self.xi, "xi")
        if not ((grid >= 0) & (grid <= 1)).all():
            raise ValueError(f"xi must hold numbers in the range [0, 1]. Got {self.xi!r}.")
        return grid if self.envelope == "hybrid" else np.zeros(1)

    def _stages(
        self, dimension: int, nu: int = 0, xi: float = 0, envelope: str = ""
    ) -> _core.Method:
        second_order = self.envelope_kernel == "save"
        hybrid = (envelope or self.envelope) == "hybrid"
        return _core.Method.two_stage(
            self.kernel, hybrid, second_order, dimension, max(nu, dimension), xi
        )

    def _method(self, problem: Problem, *, resampled: bool = False) -> _core.Method:
        return self._stages(int(self.n_components), self.nu, self.xi)

    def _without_w(self) -> KernelEstimator:
        return direct_counterpart(self)

    def _frozen(self) -> KernelEstimator:
        xi = float(np.nan_to_num(self.xi_))
        return super()._frozen().set_params(nu=self.nu_, xi=xi, selection="bootstrap")

    def _auto_dimension(self, problem: Problem, evidence: Evidence) -> int:
        if not problem.design.cell_slices:
            return super()._auto_dimension(problem, evidence)
        return _dimension.by_cells(problem, evidence)

    def _penalty(self, problem: Problem) -> float:
        return super()._penalty(problem) if isinstance(self.penalty, str) else self.penalty

    def _envelope_dims(self, problem: Problem) -> Indices:
        """The BIC's d_env for each xi."""
        values = problem.sample.spectra(self._stages(1), NO_NU, self._xi_grid(), problem.threads)
        return _dimension.by_bic(values, problem.n, self._penalty(problem))

    def _bic_dimension(self, problem: Problem, spectrum: Spectrum) -> int:
        if not problem.design.cell_slices:
            return super()._bic_dimension(problem, spectrum)
        nu = self._envelope_dims(problem)
        values = problem.sample.spectra(self._stages(1), nu, self._xi_grid(), problem.threads)
        return _lower_median(_dimension.by_bic(values, problem.n, self._penalty(problem)))

    def _solve(self, problem: Problem) -> Attributes:
        sample = problem.sample
        spectrum, evidence = self._direct(problem)
        dimension, signal = self._choose_dimension(problem, spectrum, evidence)
        nu_grid, xi_grid = self._given_nu(problem.design.layout.columns), self._xi_grid()
        envelope_dim = sample.dimensions
        if not problem.design.cell_slices:
            nu_grid, xi_grid = np.array([sample.dimensions]), np.zeros(1)
        else:
            envelope_dim = _lower_median(self._envelope_dims(problem))
        if nu_grid is None:
            nu_grid = self._paper_nu(problem, max(dimension, envelope_dim))
        dimension = min(dimension, int(nu_grid.min()))

        surface = self._search(problem, dimension, nu_grid, xi_grid)
        loss = np.nan_to_num(-surface if self.selection == "loo" else surface)
        rows, columns = np.nonzero(loss <= loss.min() + TIE)
        nu, xi = min(zip(nu_grid[rows].tolist(), xi_grid[columns].tolist(), strict=True))
        if nu < sample.dimensions:
            spectrum = Spectrum(*sample.fit(self._stages(dimension, nu, xi)))
        if self.envelope == "joint" or not problem.design.cell_slices:
            xi, xi_grid = np.nan, np.array([np.nan])
        return self._attributes(problem, spectrum, dimension, signal, evidence) | {
            "nu_": nu,
            "xi_": xi,
            "envelope_dim_": envelope_dim,
            "nu_grid_": nu_grid,
            "xi_grid_": xi_grid,
            "loo_accuracy_" if self.selection == "loo" else "variability_": surface,
        }

    def _paper_nu(self, problem: Problem, least: int) -> Indices:
        values = problem.sample.spectra(self._stages(1, envelope="joint"), NO_NU, np.zeros(1), 1)[0]
        rank = int((values > RANK_TOLERANCE * values[0]).sum())
        return np.append(np.arange(least, min(rank + 1, len(values))), len(values))

    def _check_grid(self, n_nu: int, n_xi: int, dimension: int, columns: int) -> None:
        candidates = n_nu * (dimension * columns + self.n_bootstrap / 4)
        check_memory(n_xi * (candidates + 8 * columns), "Search fewer values of nu and xi")

    def _search(self, problem: Problem, dimension: int, nu: Indices, xi: Floats) -> Floats:
        sample, method, threads = problem.sample, self._stages(dimension), problem.threads
        self._check_grid(len(nu), len(xi), dimension, sample.dimensions)
        if problem.design.cell_slices and self._resamples():
            if problem.summary.replicates is None:
                raise ValueError(
                    "The earlier fit kept no resamples, so nu and xi cannot be chosen again. Fix "
                    "both, or start from `partial_fit`."
                )
            resamples = problem.summary.resamples(problem.design)
            with self._progress(len(resamples), "resample") as update:
                total = sample.variability(method, nu, xi, resamples, threads, update)
            return np.maximum(total / len(resamples), 0)
        if problem.design.cell_slices and self.selection == "loo":
            if not isinstance(problem.source, InMemory):
                raise ValueError(NEEDS_ROWS)
            table, targets = problem.source.table, problem.source.targets
            batches = fold_batches(table, targets, self._plan(table.n_columns), threads)
            with self._progress(targets.size.n_rows, "fold") as update:
                correct = [
                    sample.leave_one_out(method, nu, xi, b, threads, update) for b in batches
                ]
            return np.sum(correct, axis=0) / targets.size.total
        return np.full((len(nu), len(xi)), np.nan)

    @contextmanager
    def _progress(self, total: int, unit: str) -> Iterator[Any]:
        if not self.verbose:
            yield None
            return
        with tqdm(total=total, unit=unit, desc="Choosing (nu, xi)") as bar:
            yield bar.update


def _read_grid(given: Data, name: str) -> Floats:
    grid = np.array(given, ndmin=1)
    if grid.ndim != 1 or grid.size == 0 or grid.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be a number or a flat list of numbers. Got {given!r}.")
    return grid.astype(np.float64)


def _lower_median(values: Indices) -> int:
    return int(np.sort(values)[(len(values) - 1) // 2])

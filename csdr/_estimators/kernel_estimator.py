"""The one path from data to directions: targets, job, moments, sample, estimate."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils._param_validation import Interval, StrOptions

from csdr._data.frames import is_dask, row_index
from csdr._data.table import Table, read_table
from csdr._data.targets import Targets, read_targets
from csdr._design.planning import make_design
from csdr._design.slicing import Layout, Plan, TooLittleDataError, check_sliceable
from csdr._estimators.reducer import N_JOBS, Constraints, Reducer, describe_columns
from csdr._estimators.report import Report, summarize
from csdr._inference import dimension as _dimension
from csdr._inference.evidence import Evidence, gather_evidence, probe_size
from csdr._inference.significance import HasTests
from csdr._moments.moments import Design, check_moment_size
from csdr._moments.sample import Problem, Spectrum
from csdr._moments.summary import InMemory, Job, Source, Summary
from csdr._moments.wild import warn_of_wild_values, wild_values
from csdr._native import _core
from csdr._native._labels import count
from csdr._support.resources import core_threads
from csdr._support.typing import Attributes, Data

SLICE_COUNT = [Interval(Integral, 2, None, closed="left"), None]
SLICES = [*SLICE_COUNT, StrOptions({"auto"})]
# SIR needs each slice's covariance only for its tests, and goes without them on wider X
# or with very many slices.
MOST_COLUMNS_BY_SLICE = 128


class KernelEstimator(Reducer):
    """An estimator whose directions are the eigenvectors of a kernel made from moments."""

    _parameter_constraints: ClassVar[Constraints] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto", "bic"})],
        "shrinkage": [Interval(Real, 0, 1, closed="both"), StrOptions({"auto"})],
        "weight_type": [StrOptions({"sampling", "frequency"})],
        "n_jobs": N_JOBS,
    }
    _uses_w: ClassVar[bool] = False
    n_components: int | str
    shrinkage: float | str
    weight_type: str
    shrinkage_: float

    def fit(self, X: Data, y: Data, *, sample_weight: Data = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in memory or in a Dask array or data frame.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Numbers or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as `weight_type` says. A row of weight 0 is left out, whatever it holds.
        """
        return self._fit(X, y, None, sample_weight)

    def summary(self) -> Report:
        """Return the slices, eigenvalues, tests, tuning and loadings, as a report that prints."""
        self._check_fitted()
        return summarize(self)

    # What a subclass supplies.

    @property
    def _kernel(self) -> str:
        """The kernel of y, by its name in the core."""
        raise NotImplementedError

    def _plan(self, columns: int) -> Plan:
        raise NotImplementedError

    def _plan_slices(self, n_slices: int | str | None, columns: int) -> Plan:
        """The plan of a kernel of y alone."""
        return Plan(
            10 if isinstance(n_slices, str) else n_slices,
            scatter="y" if self._by_slice(columns) else "total",
            second_order=self._kernel in ("save", "dr"),
            finds_codes=n_slices == "auto",
        )

    def _job(self, targets: Targets, columns: int) -> Job:
        design = make_design(targets, self._plan(columns), columns)
        return Job(design, probe_size=probe_size(self._kernel))

    def _solve(self, problem: Problem) -> Attributes:
        spectrum, evidence = self._direct(problem)
        dimension, signal = self._choose_dimension(problem, spectrum, evidence)
        return self._attributes(problem, spectrum, dimension, signal, evidence)

    def _method(self, problem: Problem, *, resampled: bool = False) -> _core.Method:
        """The method of the estimate, for an estimator that `_frozen` returned."""
        return _core.Method.direct(self._kernel)

    def _frozen(self) -> "KernelEstimator":
        """An unfitted copy whose parameters repeat the choices of this fit."""
        return clone(self).set_params(n_components=self.n_components_, shrinkage=self.shrinkage_)

    def _without_w(self) -> "KernelEstimator":
        """The estimator that this one is without its envelope."""
        return self

    # The path itself.

    def _fit(self, X: Data, y: Data, W: Data, sample_weight: Data) -> Self:
        self._check_parameters()
        if self._uses_w and W is None:
            self._warn_without_w()
        if is_dask(X):
            from csdr._moments.distributed import fit_distributed

            return self._commit(fit_distributed(self, X, y, W, sample_weight))
        table = read_table(X)
        columns = describe_columns(X, table.n_columns)
        table, targets = self._read_rows(table, y, W, sample_weight, row_index(X))
        work = (table.n_rows + table.n_columns) * table.n_columns**2
        with core_threads(self.n_jobs, np.inf if targets.w else work) as threads:
            source = InMemory(table, targets, self._checked_job(targets, table.n_columns), threads)
            return self._commit(columns | self._fit_source(source, threads))

    def _read_targets(
        self, y: Data, W: Data, sample_weight: Data, n_rows: int, index: Any
    ) -> Targets:
        return read_targets(y, W, sample_weight, n_rows, self.weight_type, index)

    def _read_rows(
        self, table: Table, y: Data, W: Data, sample_weight: Data, index: Any
    ) -> tuple[Table, Targets]:
        """X and the targets, less the rows that have no weight."""
        targets = self._read_targets(y, W, sample_weight, table.n_rows, index)
        return table if targets.rows is None else table.take(targets.rows), targets

    def _checked_job(self, targets: Targets, columns: int) -> Job:
        check_sliceable(targets)
        job = self._job(targets, columns)
        self._check_levels(job.design)
        self._check_size(job)
        return job

    def _check_levels(self, design: Design) -> None:
        """With a slice for each number, a column of numbers can be an ID too."""
        rows = design.size.observations
        if getattr(self, "n_w_slices", 0) is None and count(design.layout.w) >= rows:
            raise TooLittleDataError("With n_w_slices=None, W has a level for every row.")
        if getattr(self, "n_slices", 0) is None and self._fitted_slices(design) >= rows:
            raise TooLittleDataError("With n_slices=None, y has a level for every row.")

    def _check_size(self, job: Job) -> None:
        check_moment_size(job.design.layout.groups, job.design.width)

    def _fit_source(self, source: Source, threads: int) -> Attributes:
        return self._solve(self._pose(source, threads))

    def _pose(self, source: Source, threads: int) -> Problem:
        return self._whiten(source.job.design, source.summarise(), threads, source)

    def _whiten(
        self, design: Design, summary: Summary, threads: int, source: Source | None = None
    ) -> Problem:
        shrinkage = -1 if isinstance(self.shrinkage, str) else self.shrinkage
        size, layout = design.size.effective, design.layout
        sample = _core.Sample(
            summary.moments, layout, size, self._fitted_slices(design), shrinkage, summary.extremes
        )
        if sample.rank == 0:
            raise TooLittleDataError("Every column of X is constant.")
        return Problem(sample, design, summary, threads, source)

    def _by_slice(self, columns: int) -> bool:
        """Whether to keep a covariance for each slice."""
        if self._kernel.endswith("sir"):
            return isinstance(self, HasTests) and columns <= MOST_COLUMNS_BY_SLICE
        return self._kernel not in ("cume", "phd")

    def _without_tests(self, layout: Layout) -> Layout:
        """The layout, less any covariances that only the tests need."""
        if self._kernel.endswith("sir") and isinstance(self, HasTests):
            return layout._replace(groups=np.zeros_like(layout.groups))
        return layout

    def _fitted_slices(self, design: Design) -> int:
        """The number of slices whose means the kernel fits freely."""
        if self._kernel in ("cume", "phd"):
            return 1
        return count(design.layout.joint if self._kernel.startswith("partial") else design.layout.y)

    def _direct(self, problem: Problem) -> tuple[Spectrum, Evidence | None]:
        """The spectrum of y's own kernel, and what tests can learn of it."""
        spectrum = Spectrum(*problem.sample.fit(_core.Method.direct(self._kernel)))
        slices = self._fitted_slices(problem.design)
        return spectrum, gather_evidence(self._kernel, problem, spectrum, slices)

    def _choose_dimension(
        self, problem: Problem, spectrum: Spectrum, evidence: Evidence | None
    ) -> tuple[int, bool | None]:
        """The number of components and, if it was tested for, whether there is any signal."""
        limit, layout = len(spectrum.vectors), problem.design.layout
        if self._kernel.startswith("partial") and len(layout.w) == count(layout.w):
            raise TooLittleDataError("y is constant within each slice of W.")
        if self.n_components == "bic":
            return min(self._bic_dimension(problem, spectrum), limit), None
        if self.n_components == "auto":
            if evidence is None:
                return 1, None
            found = self._auto_dimension(problem, evidence)
            return min(max(found, 1), limit), found > 0
        wanted = int(self.n_components)
        if wanted > limit:
            raise self._too_many_components(wanted, limit, problem)
        return wanted, None

    def _auto_dimension(self, problem: Problem, evidence: Evidence) -> int:
        return _dimension.by_tests(evidence)

    def _bic_dimension(self, problem: Problem, spectrum: Spectrum) -> int:
        sizes = np.abs(spectrum.values) / problem.design.tilt_variance**0.5  # free of y's units
        return int(_dimension.by_bic(sizes, problem.n, self._penalty(problem)))

    def _penalty(self, problem: Problem) -> float:
        return problem.n**0.25

    def _too_many_components(self, wanted: int, limit: int, problem: Problem) -> ValueError:
        columns = problem.design.layout.columns
        if wanted > columns:
            return ValueError(f"n_components={wanted} is more than X's {columns} feature(s).")
        if limit == problem.sample.dimensions:
            return TooLittleDataError(f"n_components={wanted} is more than X's rank, {limit}.")
        return TooLittleDataError(
            f"n_components={wanted}, but with these slices of y the kernel {self._kernel!r} has at "
            f"most {limit} component(s). Use more slices, or SAVE, which has no such limit."
        )

    def _attributes(
        self,
        problem: Problem,
        spectrum: Spectrum,
        dimension: int,
        signal: bool | None,
        evidence: Evidence | None,
    ) -> Attributes:
        sample, (*_, extremes, rows) = problem.sample, problem.summary
        if extremes is not None and rows is not None:
            warn_of_wild_values(
                wild_values(sample.mean, sample.deviation, extremes, rows, problem.n), rows.names
            )
        return {
            "components_": spectrum.directions[:dimension].copy(),
            "mean_": sample.mean,
            "scale_": sample.deviation,
            "eigenvalues_": spectrum.values,
            "n_components_": dimension,
            "has_signal_": signal,
            "rank_": sample.rank,
            "shrinkage_": sample.shrinkage,
            "n_samples_": problem.n,
            "slice_weights_": self._slice_weights(problem),
            "_evidence": evidence and evidence.to_builtins(isinstance(self, HasTests)),
        }

    def _slice_weights(self, problem: Problem) -> Attributes:
        layout = problem.design.layout
        weights = problem.summary.moments.weights[: len(layout.y)]
        weights = weights * (problem.design.size.observations / problem.design.size.total)
        partitions = {} if self._kernel.startswith("partial") else {"y": layout.y}
        if problem.design.cell_slices or problem.design.families is not None:
            partitions |= {"W": layout.w, "joint": layout.joint}
        partitions = partitions or {"y": layout.y}
        return {name: np.bincount(labels, weights) for name, labels in partitions.items()}


class WithW:
    """The `fit` of an estimator that learns from W."""

    _uses_w: ClassVar[bool] = True
    _fit: Any
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"W": True}

    def fit(self, X: Data, y: Data, *, W: Data = None, sample_weight: Data = None) -> Self:
        """Find the directions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in memory or in a Dask array or data frame.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Numbers or labels.
        W : array-like of shape (n_samples,) or (n_samples, n_extras), default=None
            The extra variables: numbers or labels, with NaN or None where missing. Without them
            the estimator warns and gives the direct estimate.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as `weight_type` says. A row of weight 0 is left out, whatever it holds.
        """
        return self._fit(X, y, W, sample_weight)

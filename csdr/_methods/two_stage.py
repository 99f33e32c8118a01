"""The two-stage method of Hung, Liu and Lu."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Self

import numpy as np

from csdr._data.targets import Targets
from csdr._design.design import Design, Scatter
from csdr._design.draws import Bootstrap
from csdr._design.slicing import direct_design, envelope_design
from csdr._inference.dimension import by_bic, by_cells
from csdr._inference.gathering import gather_evidence
from csdr._methods.direct import Direct, bic_penalty, choose_dimension, make_fit
from csdr._methods.protocol import Fit, Tuning
from csdr._methods.racing import TIE, race, round_ends
from csdr._moments.folds import check_classes, fold_batches
from csdr._moments.sample import Sample
from csdr._native import _core
from csdr._support.progress import Progress, progress_bar
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices, Input

PAPER_XI = np.arange(5, 46) / 50


@dataclass(frozen=True)
class TwoStage(Direct):
    hybrid: bool
    second_order: bool  # the envelope is made from SAVE
    nu: Input
    xi: Input
    draws: Bootstrap
    leaves_one_out: bool
    races: bool
    penalty: float | None
    verbose: bool

    @property
    def bootstrap(self) -> Bootstrap | None:
        fixed = isinstance(self.nu, Integral) and (not self.hybrid or isinstance(self.xi, Real))
        if fixed or self.leaves_one_out:
            return None
        return (
            self.draws._replace(size=round_ends(self.draws.size)[-1]) if self.races else self.draws
        )

    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        nu, n_xi = self._given_nu(columns), len(self._xi_grid())
        self._check_grid(1 if nu is None else len(nu), n_xi, 1, columns)
        if not targets.w:
            return direct_design(targets, self.rules, columns)
        if self.leaves_one_out and targets.clusters is not None:
            raise ValueError('selection="loo" cannot honour groups. Use selection="bootstrap".')
        if self.leaves_one_out:
            check_classes(targets, self.rules.n_slices)
        return envelope_design(targets, self.rules, columns)

    def solve(self, sample: Sample) -> Fit:
        kernel, rank = self.rules.kernel, sample.whitened.dimensions
        spectrum = sample.spectrum(kernel.direct)
        evidence = gather_evidence(kernel, sample, spectrum)
        if not sample.design.cell_slices:  # there is no W
            bic = lambda: int(by_bic(spectrum.values, sample.n, self._penalty(sample)))  # noqa: E731
            dimension, has_signal = choose_dimension(self, sample, spectrum, evidence, bic=bic)
            tuning = Tuning(rank, np.nan, rank, np.array([rank]), np.array([np.nan]))
            fit = make_fit(self.rules, sample, spectrum, dimension, has_signal, evidence)
            return fit._replace(tuning=self._with_surface(tuning, np.full((1, 1), np.nan)))

        xi_grid = self._xi_grid()
        envelope_dims = self._bic_dims(sample, xi_grid, None)
        envelope_dim = _lower_median(envelope_dims)
        dimension, has_signal = choose_dimension(
            self,
            sample,
            spectrum,
            evidence,
            tests=partial(by_cells, sample),
            bic=lambda: _lower_median(self._bic_dims(sample, xi_grid, envelope_dims)),
        )
        nu_grid = self._given_nu(sample.design.layout.columns)
        if nu_grid is None:
            nu_grid = self._paper_nu(sample, max(dimension, envelope_dim))
        dimension = min(dimension, int(nu_grid.min()))

        surface = self._search(sample, dimension, nu_grid, xi_grid)
        loss = np.fmin(-surface if self.leaves_one_out else surface, np.inf)
        rows, columns = np.nonzero(loss <= loss.min() + TIE)
        nu, xi = min(zip(nu_grid[rows].tolist(), xi_grid[columns].tolist(), strict=True))
        if nu < rank:
            spectrum = sample.spectrum(self._stages(dimension, nu, xi))
        if not self.hybrid:
            xi, xi_grid = np.nan, np.array([np.nan])
        tuning = self._with_surface(Tuning(nu, xi, envelope_dim, nu_grid, xi_grid), surface)
        fit = make_fit(self.rules, sample, spectrum, dimension, has_signal, evidence)
        return fit._replace(tuning=tuning)

    def fixed(self, fit: Fit) -> Self:
        assert fit.tuning is not None
        nu, xi = fit.tuning.nu, float(np.nan_to_num(fit.tuning.xi))
        rules = self.rules._replace(
            least_scatter=Scatter.BY_CELL if self.second_order else Scatter.TOTAL
        )
        return replace(super().fixed(fit), rules=rules, nu=nu, xi=xi, leaves_one_out=False)

    def compiled(self, sample: Sample, *, resampled: bool = False) -> _core.Method:
        return self._stages(int(self.n_components), self.nu, self.xi)

    def without_envelope(self) -> Direct:
        rules = self.rules._replace(least_scatter=Scatter.TOTAL)
        return Direct(rules, self.n_components, self.shrinkage).without_envelope()

    def _stages(self, dimension: int, nu: int | None = None, xi: float = 0) -> _core.Method:
        kernel = self.rules.kernel.compiled
        return _core.Method.two_stage(kernel, self.hybrid, self.second_order, dimension, nu, xi)

    def _penalty(self, sample: Sample) -> float:
        return bic_penalty(sample.n) if self.penalty is None else self.penalty

    def _bic_dims(self, sample: Sample, xi: Floats, nu: Indices | None) -> Indices:
        """For each xi, the BIC's dimension of the envelope or, given that, of the second stage."""
        values = sample.whitened.spectra(self._stages(1), xi, nu, sample.threads)
        return by_bic(values, sample.n, self._penalty(sample))

    def _paper_nu(self, sample: Sample, least: int) -> Indices:
        values = sample.whitened.spectra(replace(self, hybrid=False)._stages(1), np.zeros(1))[0]
        rank = int((values > _core.NULL_EIGENVALUE * values[0]).sum())
        return np.append(np.arange(least, min(rank + 1, len(values))), len(values))

    def _search(self, sample: Sample, dimension: int, nu: Indices, xi: Floats) -> Floats:
        whitened, method, threads = sample.whitened, self._stages(dimension), sample.threads
        self._check_grid(len(nu), len(xi), dimension, whitened.dimensions)
        if self.bootstrap:
            if sample.summary.replicates is None:
                raise ValueError(
                    "The earlier fit kept no resamples, so nu and xi cannot be chosen again. Fix "
                    "both, or start from `partial_fit`."
                )
            resamples = sample.resamples()
            with self._progress(len(resamples), "resample") as update:

                def measure(nu: Indices, xi: Floats, begin: int, end: int) -> Floats:
                    part = resamples.part(begin, end)
                    return whitened.variability(method, nu, xi, part, threads, update)

                count, free = len(resamples), whitened.dimensions - dimension
                if self.races:
                    return race(measure, nu, xi, count, self.draws.size, free)
                return np.maximum(measure(nu, xi, 0, count) / count, 0)
        if not self.leaves_one_out:
            return np.full((len(nu), len(xi)), np.nan)
        if sample.data is None:
            raise ValueError(
                'selection="loo" needs all the rows in memory. Use selection="bootstrap".'
            )
        with self._progress(sample.design.size.n_rows, "fold") as update:
            batches = fold_batches(sample.data, self.rules, threads)
            correct = [whitened.leave_one_out(method, nu, xi, b, threads, update) for b in batches]
        return np.sum(correct, axis=0) / sample.design.size.total

    def _with_surface(self, tuning: Tuning, surface: Floats) -> Tuning:
        if self.leaves_one_out:
            return tuning._replace(loo_accuracy=surface)
        return tuning._replace(variability=surface)

    def _progress(self, total: int, unit: str) -> AbstractContextManager[Progress | None]:
        return progress_bar(self.verbose, "Choosing (nu, xi)", unit, total)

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
        return grid if self.hybrid else np.zeros(1)

    def _check_grid(self, n_nu: int, n_xi: int, dimension: int, columns: int) -> None:
        candidates = n_nu * (dimension * columns + self.draws.size / 4)
        check_memory(n_xi * (candidates + 8 * columns), "Search fewer values of nu and xi")


def _read_grid(given: Input, name: str) -> Floats:
    grid = np.array(given, ndmin=1)
    if grid.ndim != 1 or grid.size == 0 or grid.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be a number or a flat list of numbers. Got {given!r}.")
    return grid.astype(np.float64)


def _lower_median(values: Indices) -> int:
    return int(np.sort(values)[(len(values) - 1) // 2])

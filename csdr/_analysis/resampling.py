"""What the permutation test, the ladle and the intervals share."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import numpy as np

from csdr._data.frames import is_dask, row_index
from csdr._data.table import Table, read_table
from csdr._design.draws import draw
from csdr._estimators.kernel_estimator import KernelEstimator
from csdr._estimators.sparse import SparseSIR
from csdr._moments.sample import Problem
from csdr._moments.summary import InMemory
from csdr._native import _core
from csdr._support.resources import check_memory, core_threads
from csdr._support.typing import Data, Floats


def check_count(count: int, name: str) -> None:
    if not isinstance(count, Integral) or count < 2:
        raise ValueError(f"{name} must be a whole number from 2. Got {count!r}.")


def checked(estimator: KernelEstimator) -> KernelEstimator:
    if not isinstance(estimator, KernelEstimator):
        raise TypeError(f"estimator must be one of csdr's. Got {estimator!r}.")
    estimator._check_parameters()
    return estimator


def direct_estimator(estimator: KernelEstimator) -> KernelEstimator:
    if isinstance(checked(estimator), SparseSIR):
        raise TypeError("SparseSIR has no kernel of all the features. Pass SIR instead.")
    return estimator._without_w()


def check_unshrunk(problem: Problem, name: str) -> None:
    if problem.sample.shrinkage:
        raise ValueError(
            f"{name} needs an unshrunk fit, but the shrinkage is {problem.sample.shrinkage:.2g}. "
            "If there are more rows than features, pass an estimator with shrinkage=0."
        )


def in_memory(X: Data) -> Data:
    if is_dask(X):
        raise ValueError("Resampling needs X in memory. Pass X.compute(), or a sample of its rows.")
    return X


@contextmanager
def posed(
    estimator: KernelEstimator,
    X: Data,
    y: Data,
    W: Data,
    sample_weight: Data,
    draws: tuple[int, np.random.Generator] | None = None,
    table: Table | None = None,
) -> Iterator[tuple[KernelEstimator, InMemory, Problem]]:
    if estimator._uses_w and W is None:
        raise ValueError(f"{type(estimator).__name__} learns from W, so pass W=W here too.")
    table = read_table(in_memory(X)) if table is None else table
    table, targets = estimator._read_rows(
        table, y, W if estimator._uses_w else None, sample_weight, row_index(X)
    )
    job = estimator._checked_job(targets, table.n_columns)._replace(probe_size=0, keys=None)
    design = job.design._replace(layout=estimator._without_tests(job.design.layout))
    job = job._replace(design=design, draws=draws and draw(design, *draws))
    with core_threads(estimator.n_jobs) as threads:
        source = InMemory(table, targets, job, threads)
        yield estimator, source, estimator._pose(source, threads)


def replicate_directions(problem: Problem, method: _core.Method, count: int) -> Floats:
    """The first directions of each resample, on the full sample's Z scale."""
    sample = problem.sample
    resamples = problem.summary.resamples(problem.design)
    check_memory(4 * len(resamples) * count * sample.dimensions, "Ask for fewer resamples")
    values, flat = sample.replicate(method, resamples, count, problem.threads)
    return flat.reshape(len(values), count, sample.dimensions)


def orthonormal(rows: Floats) -> Floats:
    """Gram-Schmidt, so that the first k rows keep their span for every k."""
    rows = rows.copy()
    for k in range(rows.shape[-2]):
        row, later = rows[..., k : k + 1, :], rows[..., k + 1 :, :]
        row /= np.sqrt(row @ row.mT + 1e-300)
        later -= later @ row.mT * row
    return rows

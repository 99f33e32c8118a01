"""How many threads and how much memory a job may take."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

DEFAULT_MEMORY_LIMIT_GIB = 8.0
# Multiply-adds below which neither our threads nor those of BLAS would start.
SMALL_WORK = 1e6

Result = TypeVar("Result")


def check_memory(numbers: float, advice: str) -> None:
    """Refuse a job that would hold this many doubles at once, if that is past the limit."""
    needed = 8 * numbers / 2**30
    if needed < 0.01:
        return
    limit = float(os.environ.get("CSDR_MEMORY_LIMIT_GIB", DEFAULT_MEMORY_LIMIT_GIB))
    if needed > limit:
        raise ValueError(
            f"This job would need {needed:,.2f} GiB of working memory, past the limit of "
            f"{limit:g} GiB. {advice}, or raise CSDR_MEMORY_LIMIT_GIB."
        )


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _usable_cores() -> int:
    return joblib.cpu_count()


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, so that results do not depend on it.

    Fits may overlap, so the first to enter saves the user's setting and the last restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._saved: list[int] = []

    def __enter__(self) -> int:
        """Return the number of threads that the user, or joblib, allows BLAS."""
        with self._lock:
            if self._holders == 0:
                self._saved = [library.num_threads for library in _blas().lib_controllers]
                _set_blas_threads([1] * len(self._saved))
            self._holders += 1
            return min(self._saved, default=_usable_cores())

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                _set_blas_threads(self._saved)

    def forget_other_threads(self) -> None:
        """A forked child has none of the threads that held the lock or the limit."""
        if self._holders:
            _set_blas_threads(self._saved)
        self._lock, self._holders = threading.Lock(), 0


def _set_blas_threads(counts: list[int]) -> None:
    changed = False
    for library, count in zip(_blas().lib_controllers, counts, strict=True):
        if library.num_threads != count:
            library.set_num_threads(count)
            changed = True
    # From threadpoolctl 3.8, a thread that sets OpenBLAS's limit owns it, and all others are
    # ignored until that thread leaves a `with` block of threadpoolctl's.
    if changed:
        with _blas().limit(limits=None):
            pass


_serial_blas = _SerialBlas()
if os.name == "posix":
    os.register_at_fork(after_in_child=_serial_blas.forget_other_threads)


@contextmanager
def core_threads(n_jobs: int | None, work: float = float("inf")) -> Iterator[int]:
    """Yield the number of threads for compiled work of about `work` multiply-adds."""
    if work < SMALL_WORK:
        yield 1
        return
    with _serial_blas as allowed:
        if n_jobs is None:
            yield min(allowed, _usable_cores())
        else:
            yield n_jobs if n_jobs > 0 else max(_usable_cores() + 1 + n_jobs, 1)


def in_order(work: Callable[[int], Result], tasks: range, threads: int) -> Iterator[Result]:
    """The tasks' results, from threads that are never more than a few tasks ahead."""
    if threads == 1 or len(tasks) == 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Result]] = deque()
        for task in tasks:
            ahead.append(pool.submit(work, task))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_array_equal
from support import ESTIMATORS, each, fit, make_data
from threadpoolctl import threadpool_info, threadpool_limits

import csdr
from csdr._support.resources import core_threads


def fingerprint(found):
    arrays = (getattr(found, name, 0) for name in ("components_", "variability_", "loo_accuracy_"))
    return b"".join(np.asarray(array).tobytes() for array in arrays)


def bootstrap(n_jobs=2, n=300, p=18):
    return fingerprint(
        fit(csdr.TwoStageSDR(2, n_bootstrap=50, random_state=0), *make_data(n, p), n_jobs=n_jobs)
    )


def blas_threads():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


@each(ESTIMATORS)
@pytest.mark.parametrize(("n", "p"), [(45_000, 6), (9000, 33)])
def test_fits_are_bit_identical(estimator, n, p):
    X, y, W = make_data(n, p)
    one, three = (fit(estimator, X, y, W, n_jobs=k) for k in (1, 3))
    assert fingerprint(one) == fingerprint(three)
    assert_array_equal(one.transform(X), three.transform(X))


@pytest.mark.usefixtures("simd_path")
@pytest.mark.parametrize(
    ("n", "p"), [(300, 18), (10_500, 6), (400, 170)], ids=["rows", "blocks", "LAPACK"]
)
def test_the_bootstrap_is_bit_identical(n, p):
    assert len({bootstrap(n_jobs, n, p) for n_jobs in (1, 2, 5)}) == 1


def test_other_resampling_is_bit_identical():
    X, y, W = make_data()
    loo = csdr.TwoStageSDR(1, selection="loo")
    assert len({fingerprint(fit(loo, X, y > 0, W, n_jobs=k)) for k in (1, 3)}) == 1
    one, three = (
        csdr.bootstrap_intervals(csdr.SAVE(2, n_jobs=k), X, y, random_state=0) for k in (1, 3)
    )
    assert_array_equal(one.replicates, three.replicates)


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    before, expected = blas_threads(), bootstrap()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(bootstrap, [2, 1, None, 3] * 3)) == {expected}
    assert blas_threads() == before


def test_the_last_fit_to_leave_restores_blas_from_any_thread():
    before = blas_threads()
    first, second = core_threads(None), core_threads(None)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert set(blas_threads()) == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


def test_after_a_fit_another_thread_can_limit_blas():
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    bootstrap()
    with ThreadPoolExecutor(1) as pool:
        assert set(pool.submit(limited).result()) == {1}


DAEMONS = """
import threading, time, csdr
X, y, W, _ = csdr.datasets.make_paper_model(2, random_state=0)
def work(**options):
    while True:
        csdr.TwoStageSDR(**options).fit(X, y, W=W)
for options in {}, {"n_bootstrap": 10}, {"n_bootstrap": 30_000, "verbose": True}:
    threading.Thread(target=work, kwargs=options, daemon=True).start()
time.sleep(0.3)
"""


@pytest.mark.processes
def test_the_interpreter_exits_while_daemon_threads_fit():
    runs = [subprocess.Popen([sys.executable, "-c", DAEMONS]) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4


@pytest.mark.processes
@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_survive_fork():
    expected = bootstrap()
    with core_threads(2), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(bootstrap).get(60) == expected


def default_threads():
    with core_threads(None) as threads:
        return threads


def test_threadpoolctl_limits_the_default():
    with threadpool_limits(1):
        assert default_threads() == 1
    with threadpool_limits(2):
        assert default_threads() == min(2, cpu_count())


@pytest.mark.processes
def test_joblib_workers_do_not_oversubscribe(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    found = Parallel(n_jobs=2)(delayed(default_threads)() for _ in range(2))
    assert max(found) <= max(cpu_count() // 2, 1)


@pytest.fixture
def ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_compiled_work_and_keeps_the_old_fit(n_jobs):
    """The fit would take hours, and the timer's thread runs only if the GIL is released."""
    X, y, W = make_data(500, 90)
    sdr = csdr.TwoStageSDR(2, nu=2, xi=0.5, n_jobs=n_jobs).fit(X, y, W=W)
    before = fingerprint(sdr)
    sdr.set_params(
        kernel="save",
        envelope_kernel="save",
        nu=range(2, 90),
        xi=np.linspace(0, 1, 16),
        n_bootstrap=50_000,
    )
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sdr.fit(X, y, W=W)
    assert fingerprint(sdr) == before

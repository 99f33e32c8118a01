"""csdr beside its rivals, in one run, with every answer checked.

    python benchmarks/compare.py [section ...]

Rivals run on one thread. Times are the best of several turns, of the public `fit`.
"""

import multiprocessing
import os
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from rivals import baseline, plain
from sklearn.base import clone
from sklearn.linear_model import LassoCV
from timing import duration, linear_data, race, run_sections

import csdr
from csdr.datasets import load_pima, make_paper_model

Rows = Iterator[list[str]]
SPEEDUP = "Work", "Rival", "csdr, 1 thread", "Faster by", "On 2 threads"
COST = "Work", "Against", "csdr, 1 thread", "Its cost", "2 threads over 1"


def on_threads(estimator: Any, *data: Any, **extras: Any) -> list[Any]:
    return [partial(clone(estimator).set_params(n_jobs=k).fit, *data, **extras) for k in (1, 2)]


def speedup(work: str, rival: str, times: list[float]) -> list[str]:
    ratios = (f"{times[0] / ours:.3g}x" for ours in times[1:])
    return [work, f"{rival}, {duration(times[0])}", duration(times[1]), *ratios]


def cost(work: str, against: str, times: list[float]) -> list[str]:
    other, one, two = times
    return [
        work,
        f"{against}, {duration(other)}",
        duration(one),
        f"{one / other:.2f}x",
        f"{one / two:.2f}x",
    ]


def check_span(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> None:
    np.testing.assert_allclose(csdr.trace_correlation(ours, theirs), 1, atol=tolerance, rtol=0)


def selection_row(model: int, n: int, p: int) -> list[str]:
    X, y, W, _ = make_paper_model(model, n, p, random_state=0)

    def rival() -> Any:
        return baseline.two_stage(X, baseline.make_slices(y, W, n_w_slices=2 + (n >= 200)), model)

    ours = on_threads(csdr.TwoStageSDR(model, random_state=0), X, y, W=W)
    times, (theirs, fit, _) = race(rival, *ours, seconds=8)
    if n <= 10_000:
        np.testing.assert_allclose(fit.variability_, theirs.variability, atol=1e-6)
        check_span(fit.components_, theirs.components, 1e-8)
    else:  # blocks are resampled, so the surfaces agree only within their noise
        np.testing.assert_allclose(fit.variability_, theirs.variability, rtol=0.15)
        at = csdr.TwoStageSDR(model, nu=theirs.nu, xi=theirs.xi).fit(X, y, W=W)
        check_span(at.components_, theirs.components, 1e-8)
    return speedup(f"Bootstrap selection, model {model}, {n:,} x {p}", "baseline", times)


def selection() -> Rows:
    for model in 1, 2:
        yield from (selection_row(model, n, p) for n, p in ((150, 9), (250, 25)))
    pima, nu, xi = load_pima(), np.arange(2, 8), np.arange(1, 10) / 10
    rival = partial(
        plain.leave_one_out, pima.data, pima.target, pima.W, 2, nu, xi, baseline.save_kernel, 6
    )
    ours = csdr.TwoStageSDR(2, kernel="save", selection="loo", nu=nu, xi=xi, n_w_slices=6)
    times, (_, fit, _) = race(
        partial(rival, classify=False), *on_threads(ours, pima.data, pima.target, W=pima.W)
    )
    np.testing.assert_allclose(fit.loo_accuracy_ * len(pima.target), rival())
    yield speedup("Leave-one-out selection, Pima, 6 x 9", "baseline's refits", times)


def large_selection() -> Rows:
    yield from (selection_row(model, 100_000, 50) for model in (1, 2))


def single_fits() -> Rows:
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import pyrsdr
    from statsmodels.regression.dimred import SlicedInverseReg

    def by_statsmodels(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return SlicedInverseReg(y, X).fit(slice_n=len(y) // 10).params[:, 0]

    def by_pyrsdr(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        sir = pyrsdr.SIR(nslice=10)
        sir.fit(X, y, ndir=1)
        return np.asarray(sir.dirs)[:, 0]

    peers = {"statsmodels": by_statsmodels, "pyrsdr": by_pyrsdr}
    for n, p in (150, 9), (10_000, 50), (1_000_000, 50), (20_000, 500):
        X, y, _ = linear_data(n, p)
        by_pyrsdr(X, y)  # it compiles on first use
        times, answers = race(
            *(partial(peer, X, y) for peer in peers.values()), *on_threads(csdr.SIR(), X, y)
        )
        for theirs in answers[:2]:
            check_span(answers[2].components_[0], theirs, 1e-3)  # their slices may differ by a row
        fastest = int(np.argmin(times[:2]))
        yield speedup(f"SIR, {n:,} x {p}", list(peers)[fastest], [times[fastest], *times[2:]])


def resampling() -> Rows:
    X, y, _, _ = make_paper_model(2, 250, 25, random_state=0)
    for estimator, kernel in (csdr.SIR, baseline.sir_kernel), (csdr.SAVE, baseline.save_kernel):
        fits = [estimator(2, n_jobs=k).fit(X, y) for k in (1, 2)]

        def against(rival: Any, function: Any, fits: Any = fits) -> Any:
            return race(rival, *(partial(function, fit, X, y, random_state=0) for fit in fits))

        times, (theirs, ours, _) = against(
            partial(plain.permutation_test, X, y, kernel, 4, 499, 0), csdr.permutation_test
        )
        np.testing.assert_allclose(ours.p_value, theirs)
        yield speedup(f"Permutation test, {estimator.__name__}, 250 x 25", "NumPy loop", times)
        times, (theirs, ours, _) = against(
            partial(plain.ladle, X, y, kernel, 7, 200, 0), csdr.ladle
        )
        np.testing.assert_allclose(ours.curve, theirs, atol=1e-8)
        yield speedup(f"Ladle, {estimator.__name__}, 250 x 25", "NumPy loop", times)
        times, (theirs, ours, _) = against(
            partial(plain.aligned_replicates, X, y, kernel, 2, 500, 0), csdr.bootstrap_intervals
        )
        np.testing.assert_allclose(ours.standard_error, theirs.std(axis=0, ddof=1), atol=1e-8)
        yield speedup(f"Bootstrap intervals, {estimator.__name__}, 250 x 25", "NumPy loop", times)


def gram_on_two_threads(X: np.ndarray) -> np.ndarray:
    """Shows what a second thread is worth just now: two virtual cores may be one real one."""
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(lambda half: half.T @ half, np.split(X, 2)))


def costs() -> Rows:
    X, y, W = linear_data(1_000_000, 50)
    truth, size = np.eye(50)[0], "1,000,000 x 50"
    fits = [fit for estimator in (csdr.SIR(), csdr.SAVE()) for fit in on_threads(estimator, X, y)]
    times, answers = race(lambda: X.T @ X, partial(gram_on_two_threads, X), *fits, seconds=12)
    np.testing.assert_allclose(answers[1], answers[0], atol=1e-6)
    yield cost("Control: `X.T @ X` in two halves", "`X.T @ X`", [times[0], *times[:2]])
    for name, place in ("SIR", 2), ("SAVE", 4):
        check_span(answers[place].components_[0], truth, 0.01)
        yield cost(f"{name}, {size}", "`X.T @ X`", [times[0], *times[place : place + 2]])
    fits = [csdr.SIR(2, n_jobs=k).fit(X, y) for k in (1, 2)]
    B = fits[0].components_.T.copy()
    times, (theirs, ours, _) = race(lambda: X @ B, *(partial(fit.transform, X) for fit in fits))
    np.testing.assert_allclose(ours, theirs - fits[0].mean_ @ B, atol=1e-10)
    yield cost(f"`transform`, {size}", "`X @ B`", times)
    soft = csdr.SoftEnvelopeSDR()
    times, (_, fit, _) = race(
        on_threads(csdr.SIR(), X, y)[0], *on_threads(soft, X, y, W=W), seconds=8
    )
    check_span(fit.components_, truth, 1e-3)
    yield cost(f"Soft envelope, {size}", "`SIR`", times)
    for model in 1, 2:
        small, response, extra, _ = make_paper_model(model, 250, 25, random_state=0)
        hybrid = on_threads(csdr.TwoStageSDR(), small, response, W=extra)[0]
        times, _ = race(hybrid, *on_threads(soft, small, response, W=extra))
        yield cost(f"Soft envelope, model {model}, 250 x 25", "`TwoStageSDR`", times)

    wide, _, noise = linear_data(100, 2000)
    response = wide[:, :5].sum(axis=1) + 0.3 * noise
    times, (_, fit, _) = race(
        partial(LassoCV().fit, wide, response), *on_threads(csdr.SparseSIR(), wide, response)
    )
    np.testing.assert_array_equal(fit.support_[:5], True)
    yield cost("`SparseSIR`, 100 x 2,000", "`LassoCV`", times)


def extra_memory(name: str) -> float:
    """Peak growth during one call, over the size of X. It needs a fresh process."""
    X, y, W = linear_data(1_000_000, 50)
    estimator = getattr(csdr, name, csdr.SIR)()
    extras = {"W": W} if name.endswith("SDR") else {}
    estimator.fit(X[:500], y[:500], **{key: value[:500] for key, value in extras.items()})
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    estimator.transform(X) if name == "transform" else estimator.fit(X, y, **extras)
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / X.nbytes


def memory() -> Rows:
    for name in "SIR", "SAVE", "SoftEnvelopeSDR", "TwoStageSDR", "transform":
        # A child of this process would inherit its peak.
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            yield [f"`{name}`, 1,000,000 x 50", f"{pool.apply(extra_memory, [name]):.1%}"]


SECTIONS = {
    "selection": (selection, SPEEDUP),
    "large": (large_selection, SPEEDUP),
    "fits": (single_fits, SPEEDUP),
    "resampling": (resampling, SPEEDUP),
    "costs": (costs, COST),
    "memory": (memory, ("Work", "Extra memory, of the size of X")),
}


if __name__ == "__main__":
    run_sections(SECTIONS, __doc__)

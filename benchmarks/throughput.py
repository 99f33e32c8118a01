"""The adaptive search, many responses, and calls that could be slow corners.

    python benchmarks/throughput.py [section ...]

csdr runs on one thread unless a row says otherwise, and every answer is checked.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from rivals import baseline
from sklearn.base import clone
from timing import duration, linear_data, race, run_sections

import csdr
from csdr.datasets import make_paper_model

Rows = Iterator[list[str]]
SETTINGS = [(model, n, p) for model in (1, 2) for n, p in ((150, 9), (250, 25))]


def searches(model: int, seed: int) -> list[csdr.TwoStageSDR]:
    return [
        csdr.TwoStageSDR(model, search=k, random_state=seed, n_jobs=1) for k in ("grid", "adaptive")
    ]


def adaptive_row(model: int, n: int, p: int) -> list[str]:
    times, excess, errors = [], [], []
    for run in range(140):
        a, b, seed = run % 7 / 2, (0.1, 0.3)[run % 2], 1000 + run  # it was tuned on lower seeds
        X, y, W, basis = make_paper_model(model, n, p, a=a, b=b, random_state=seed)
        fits = [partial(own.fit, X, y, W=W) for own in searches(model, seed)]
        full, raced = (fit() for fit in fits)
        chosen = np.unravel_index(np.nanargmin(raced.variability_), raced.variability_.shape)
        excess.append(full.variability_[chosen] / full.variability_.min() - 1)
        errors.append(
            [1 - csdr.trace_correlation(k.components_, basis) ** 2 for k in (full, raced)]
        )
        if run < 7:
            slices = partial(baseline.make_slices, y, W, n_w_slices=2 + (n >= 200))
            rival = partial(lambda X, slices: baseline.two_stage(X, slices(), model), X, slices)
            times.append([*race(rival, seconds=0.1)[0], *race(*fits, seconds=0.2)[0]])
    theirs, grid, ours = np.sum(times, axis=0)
    ratio = np.divide(*np.mean(errors, axis=0)[::-1])
    cells = f"{theirs / ours:.0f}x", f"{grid / ours:.1f}x", f"{np.mean(np.less(excess, 0.02)):.0%}"
    return [f"Model {model}, {n} x {p}", duration(ours / 7), *cells, f"{ratio:.3f}"]


def adaptive() -> Rows:
    yield from (adaptive_row(*setting) for setting in SETTINGS)


def many_row(work: str, estimator: Any, looped: Any, n: int, p: int, count: int) -> list[str]:
    X, _, noise = linear_data(n, p)
    Y = np.random.default_rng(1).standard_normal((n, count)) + (X[:, 0] + noise)[:, np.newaxis] / 2
    extras, some = {"W": noise} if hasattr(estimator, "kernel") else {}, count // 10

    def loop() -> None:
        for y in Y.T[:some]:
            looped.fit(X, y, **extras)

    calls = (
        partial(csdr.fit_many, clone(estimator).set_params(n_jobs=k), X, Y, **extras)
        for k in (1, 2)
    )
    (theirs, one, two), (_, fits, _) = race(loop, *calls, seconds=6)
    assert_allclose(
        fits.components[-1, :1], estimator.fit(X, Y[:, -1], **extras).components_, atol=1e-8
    )
    return [
        f"{work}, {n} x {p}, {count:,} responses",
        duration(one),
        f"{10 * theirs / one:.1f}x",
        f"{one / two:.2f}x",
    ]


def many() -> Rows:
    for work, cls, count in (
        ("SIR with its test", csdr.SIR, 10_000),
        ("Soft envelope", csdr.SoftEnvelopeSDR, 10_000),
    ):
        yield many_row(work, cls(1), cls(1, n_jobs=1), 500, 20, count)
    grid, raced = searches(1, 0)
    yield many_row("Adaptive two-stage, against the full grid", raced, grid, 250, 25, 1000)


def corner(work: str, against: str, usual: Any, call: Any) -> list[str]:
    (theirs, ours), _ = race(usual, call, seconds=1)
    return [work, f"{against}, {duration(theirs)}", duration(ours), f"{ours / theirs:.1f}x"]


def streamed(estimator: Any, X: Any, y: Any, **extras: Any) -> np.ndarray:
    fresh = clone(estimator)
    for rows in np.split(np.arange(len(X)), 100):
        part = slice(rows[0], rows[-1] + 1)
        fresh.partial_fit(X[part], y[part], **{k: own[part] for k, own in extras.items()})
    return fresh.components_


def corners() -> Rows:
    X, y, W = linear_data(20_000, 60)
    small, options = linear_data(300, 12), {"slice_edges": np.linspace(-2, 2, 9), "n_jobs": 1}
    two_stage = csdr.TwoStageSDR(1, w_slice_edges=[-0.5, 0.5], random_state=0, **options)
    for own, extras in (
        (two_stage, {"W": W}),
        (csdr.SIR(1, **options), {}),
        (csdr.SAVE(1, **options), {}),
    ):
        fit, stream = partial(own.fit, X, y, **extras), partial(streamed, own, X, y, **extras)
        assert csdr.trace_correlation(stream(), fit().components_) > 0.9999
        yield corner(
            f"`{type(own).__name__}.partial_fit`, 20,000 x 60 in 100 chunks", "`fit`", fit, stream
        )

    loo = partial(
        csdr.TwoStageSDR(1, selection="loo", n_jobs=1).fit, small[0], small[1] > 0, W=small[2]
    )
    weighted = partial(loo, sample_weight=np.random.default_rng(0).uniform(0.5, 2, 300))
    yield corner("Leave-one-out with fractional weights, 300 x 12", "none", loo, weighted)

    sir = csdr.SIR(n_jobs=1)
    fitted, fit = clone(sir).fit(*small[:2]), partial(sir.fit, *small[:2])
    for name in "dimension_test", "coordinate_test":
        yield corner(f"`{name}` of SIR, 300 x 12", "`fit`", fit, getattr(fitted, name))
    for own, response, _ in (X, y, W), small:
        frame = pd.DataFrame(own).add_prefix("x")
        fits = (partial(sir.fit, *data) for data in ((own, response), (frame, pd.Series(response))))
        yield corner(f"SIR of a DataFrame, {len(own):,} x {own.shape[1]}", "an array", *fits)
    rows = partial(fitted.transform, small[0][:1]), partial(sir.transform, frame[:1])
    yield corner("`transform` of a one-row DataFrame", "an array", *rows)

    fit = partial(sir.fit, X, y)
    for cls in csdr.SAVE, csdr.PHD, csdr.CUME:
        yield corner(
            f"`{cls.__name__}`, 20,000 x 60", "`SIR`", fit, partial(cls(n_jobs=1).fit, X, y)
        )
    yield corner(
        "`permutation_test` of SIR, 20,000 x 60",
        "`fit`",
        fit,
        partial(csdr.permutation_test, sir, X, y),
    )


SECTIONS = {
    "adaptive": (
        adaptive,
        (
            "Setting",
            "Time",
            "Faster than the baseline",
            "Than the full grid",
            "Within 2%",
            "Error over the grid's",
        ),
    ),
    "many": (many, ("Work", "`fit_many`", "Faster than a loop", "2 cores over 1")),
    "corners": (corners, ("Work", "Against", "Time", "Its cost")),
}


if __name__ == "__main__":
    run_sections(SECTIONS, __doc__)

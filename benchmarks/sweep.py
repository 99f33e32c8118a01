"""Look for cliffs: time across sizes, options and kinds of input, on one thread.

python benchmarks/sweep.py [section ...]
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from rivals import baseline
from timing import duration, linear_data, race, run_sections

import csdr

Rows = Iterator[list[str]]


def over_gram(X: np.ndarray, *fits: Any) -> list[str]:
    gram, *times = race(lambda: X.T @ X, *fits, seconds=1)[0]
    return [duration(gram), *(f"{time / gram:.2f}" for time in times)]


def sizes() -> Rows:
    for p in 2, 7, 17, 50, 96, 97, 128, 129, 333, 1000:
        n = min(10_000_000, 30_000_000 // p)
        X, y, W = linear_data(n, p)
        soft = partial(csdr.SoftEnvelopeSDR(1).fit, W=W)
        fits = (partial(fit, X, y) for fit in (csdr.SIR(1).fit, csdr.SAVE(1).fit, soft))
        yield [f"{n:,} x {p}", *over_gram(X, *fits)]


def inputs() -> Rows:
    X, y, W = linear_data(1_000_000, 50)
    cases: dict[str, tuple[Any, Any, Any, int]] = {
        "float64, 10 slices": (X, y, None, 10),
        "2 slices": (X, y, None, 2),
        "100 slices": (X, y, None, 100),
        "weights": (X, y, np.abs(W), 10),
        "string labels": (
            X,
            np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])],
            None,
            10,
        ),
        "float32": (X.astype(np.float32), y, None, 10),
        "Fortran order": (np.asfortranarray(X), y, None, 10),
        "DataFrame": (pd.DataFrame(X, copy=True), y, None, 10),
    }
    for name, (data, response, weights, n_slices) in cases.items():
        estimators = csdr.SIR(1, n_slices=n_slices), csdr.SAVE(1, n_slices=n_slices)
        fits = (partial(each.fit, data, response, sample_weight=weights) for each in estimators)
        yield [name, *over_gram(X, *fits)]


def selections() -> Rows:
    """Both sides draw fewer resamples on wide X; the ratio is that of their whole fits."""
    cases = [(300, p, 1, "sir", 3) for p in (2, 5, 13)]
    cases += [(1000, p, 2, "sir", 3) for p in (37, 100, 160, 161, 400)]
    cases += [(400, 15, d, "sir", 6) for d in (1, 3, 5)]
    cases += [(n, p, 2, "save", 3) for n, p in ((300, 9), (1000, 37), (2000, 80), (2000, 120))]
    cases += [(n, 20, 2, "sir", 3) for n in (10_000, 10_001)]
    for n, p, d, kernel, n_w_slices in cases:
        X, y, W = linear_data(n, p)
        count = 300 if p < 30 else 32
        slices = baseline.make_slices(y, W, n_w_slices=n_w_slices)
        function = getattr(baseline, f"{kernel}_kernel")
        rival = partial(baseline.two_stage, X, slices, d, kernel=function, n_bootstrap=count)
        ours = csdr.TwoStageSDR(
            d, kernel=kernel, n_w_slices=n_w_slices, n_bootstrap=count, random_state=0
        )
        (theirs, time), (expected, fit) = race(rival, partial(ours.fit, X, y, W=W), seconds=1)
        np.testing.assert_allclose(
            fit.variability_, expected.variability, atol=1e-6, rtol=0.25 * (n > 10_000)
        )
        yield [
            f"{n:,} x {p}, d = {d}, {kernel}",
            str(count),
            duration(time),
            f"{theirs / time:.3g}x",
        ]


SECTIONS = {
    "sizes": (sizes, ("Size", "`X.T @ X`", "SIR, over it", "SAVE", "Soft envelope")),
    "inputs": (inputs, ("Input, 1,000,000 x 50", "`X.T @ X`", "SIR, over it", "SAVE")),
    "selections": (
        selections,
        ("Bootstrap selection", "Resamples", "csdr", "Faster than baseline"),
    ),
}


if __name__ == "__main__":
    run_sections(SECTIONS, __doc__)

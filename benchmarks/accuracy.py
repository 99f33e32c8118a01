"""How much W helps: the error 1 - r^2 against plain SIR and the paper's hybrid, and the dimension.

python benchmarks/accuracy.py [--quick] [section ...]
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from models import HELD_OUT, NEEDS_SAVE, TUNING, mediator
from report import print_table
from scipy.stats import gmean, norm, poisson, special_ortho_group

from csdr import SAVE, SIR, PartialSIR, SoftEnvelopeSDR, TwoStageSDR, trace_correlation
from csdr.datasets import make_paper_model

SEED = 20270102  # no constant of the method was tuned on it
GRID = list(itertools.product((1, 2), ((150, 9), (250, 25)), (0.1, 0.3), np.arange(7) / 2))
Model = Callable[[int, np.random.Generator], Any]


def mean_over(runs: int, key: object, trial: Callable[[np.random.Generator], Any]) -> np.ndarray:
    seeds = np.random.SeedSequence([SEED, *repr(key).encode()]).spawn(runs)
    results = Parallel(n_jobs=-1)(delayed(trial)(np.random.default_rng(seed)) for seed in seeds)
    return np.mean(results, axis=0)


def error(estimator: Any, basis: np.ndarray) -> float:
    return 1 - trace_correlation(estimator.components_, basis) ** 2


def rotated(sample: Any, rng: np.random.Generator) -> Any:
    X, y, W, basis = sample
    rotation = special_ortho_group.rvs(X.shape[1], random_state=rng)
    return X @ rotation, y, W, rotation.T @ basis


def grid_trial(cell: Any, rng: np.random.Generator) -> list[float]:
    d, (n, p), b, a = cell
    X, y, W, basis = rotated(make_paper_model(d, n, p, a=a, b=b, random_state=rng), rng)
    unsearched = {"nu": p, "xi": 0.5}
    return [
        error(SIR(d).fit(X, y), basis),
        error(TwoStageSDR(d, random_state=rng).fit(X, y, W=W), basis),
        error(SoftEnvelopeSDR(d).fit(X, y, W=W), basis),
        SoftEnvelopeSDR().fit(X, y, W=W).n_components_ == d,
        TwoStageSDR(**unsearched).fit(X, y, W=W).n_components_ == d,
        SIR().fit(X, y).n_components_ == d,
        TwoStageSDR("bic", nu=p, n_bootstrap=1).fit(X, y, W=W).n_components_ == d,
    ]


def paper_grid(runs: int) -> None:
    cells = np.array([mean_over(runs, cell, partial(grid_trial, cell)) for cell in GRID])
    parts = {f"Model {d}, {size}": [c[:2] == (d, size) for c in GRID] for d, size, *_ in GRID}
    parts["All 56 cells"] = [True] * len(GRID)
    errors = (
        [
            name,
            *(
                f"{x:.2f}"
                for x in (
                    *gmean([hybrid / sir, soft / sir, soft / hybrid], axis=1),
                    max(soft / sir),
                )
            ),
        ]
        for name, mask in parts.items()
        for sir, hybrid, soft in [cells[mask, :3].T]
    )
    head = "Cells", "Hybrid / SIR", "Soft / SIR", "Soft / hybrid", "Worst cell, soft / SIR"
    print_table(f"Error on the paper's grid ({runs} runs a cell)", head, errors)
    found = (
        [name, *(f"{x:.0%}" for x in cells[mask, 3:].mean(axis=0))] for name, mask in parts.items()
    )
    head = "Cells", 'Soft, "auto"', 'Two-stage, "auto"', 'SIR, "auto" (no W)', 'Two-stage, "bic"'
    print_table("Runs in which d is found", head, found)


def soft_trial(model: Model, n: int, kernel: str, rng: np.random.Generator) -> list[float]:
    X, y, W, basis = rotated(model(n, rng), rng)
    d, direct = basis.shape[1], SAVE if kernel == "save" else SIR
    soft = SoftEnvelopeSDR(d, kernel=kernel).fit(X, y, W=W)
    return [error(soft, basis), error(direct(d).fit(X, y), basis)]


def other_models(runs: int) -> None:
    sizes = {100: 2 * runs, 400: 2 * runs, 2000: runs, 100_000: max(runs // 5, 1)}

    def rows(models: dict[str, Model]) -> Iterator[list[str]]:
        for name, model in models.items():
            kernel = "save" if name in NEEDS_SAVE else "sir"
            errors = [
                mean_over(k, (name, n), partial(soft_trial, model, n, kernel))
                for n, k in sizes.items()
            ]
            ratios = (f"{soft / direct:.2f}" for soft, direct in errors)
            yield [(model.__doc__ or "").rstrip("."), *ratios, f"{errors[-1][0]:.0e}"]

    head = "Model", *(f"n = {n:,}" for n in sizes), "Error at 100,000"
    print_table(f"Soft / direct ({list(sizes.values())} runs)", head, rows(TUNING | HELD_OUT))


def paper(model: int, n: int, rng: np.random.Generator) -> Any:
    return make_paper_model(model, n, random_state=rng)


def with_gaps(model: Model, share: float, by_y: bool, n: int, rng: np.random.Generator) -> Any:
    X, y, W, basis = model(n, rng)
    cause = by_y * y.argsort().argsort() / n + 0.5 * rng.random(n)
    return X, y, np.where((cause > np.quantile(cause, 1 - share))[:, np.newaxis], np.nan, W), basis


def missing_w(runs: int) -> None:
    models = {"Paper's 1": partial(paper, 1), "Paper's 2": partial(paper, 2), "Mediator": mediator}
    patterns = list(itertools.product((False, True), (0.3, 0.6, 0.9)))

    def ratio(name: str, n: int, by_y: bool, share: float) -> str:
        trial = partial(soft_trial, partial(with_gaps, models[name], share, by_y), n, "sir")
        soft, direct = mean_over(3 * runs, (name, n, by_y, share), trial)
        return f"{soft / direct:.2f}"

    head = (
        "Model",
        "n",
        *(f"{share:.0%} {'by y' if by_y else 'at random'}" for by_y, share in patterns),
    )
    rows = (
        [name, n, *(ratio(name, n, *p) for p in patterns)] for name in models for n in (150, 1000)
    )
    print_table(f"Missing W: soft / SIR ({3 * runs} runs)", head, rows)


def dimension_trial(d: int, n: int, rng: np.random.Generator) -> list[bool]:
    """A hidden regime picks which of d indices drives y, and W adds to y."""
    X, W, regime = (
        rng.standard_normal((n, 10)),
        rng.standard_normal(n),
        rng.integers(d or 1, size=n),
    )
    y = 4 * regime + (d > 0) * X[np.arange(n), regime] + 0.5 * W + 0.3 * rng.standard_normal(n)
    fits = (
        SoftEnvelopeSDR().fit(X, y, W=W),
        TwoStageSDR(nu=10, xi=0.5).fit(X, y, W=W),
        SIR().fit(X, y),
    )
    return [fit.n_components_ * fit.has_signal_ == d for fit in fits]


def dimensions(runs: int) -> None:
    sizes = 200, 1000, 5000, 25_000

    def rates(d: int, n: int) -> str:
        return " / ".join(
            f"{100 * x:.0f}" for x in mean_over(runs, (d, n), partial(dimension_trial, d, n))
        )

    rows = ([d, *(rates(d, n) for n in sizes)] for d in range(6))
    head = "d", *(f"n = {n:,}" for n in sizes)
    print_table(f"Runs in which d is found, %: soft / two-stage / SIR ({runs} runs)", head, rows)


MEASUREMENTS = {  # each from a standard normal u
    "counts": lambda u: poisson.ppf(norm.cdf(u), 8),
    "ages": lambda u: np.clip(50 + 12 * u, 18, 90).round(),
    "even ages": lambda u: np.floor(20 + 60 * norm.cdf(u)),
    "ratings": lambda u: np.clip(4 + 1.5 * u, 1, 7).round(),
}
CODED = {  # the estimator, its count of slices, and that count for measurements
    "SIR": (SIR, "n_slices", 10),
    "SAVE": (SAVE, "n_slices", 10),
    "PartialSIR, y": (PartialSIR, "n_slices", 3),
    "PartialSIR, W": (PartialSIR, "n_w_slices", 3),
    "TwoStageSDR, W": (partial(TwoStageSDR, n_bootstrap=32, random_state=0), "n_w_slices", 3),
}


def codes_trial(kind: str, case: str, n: int, r2: float, rng: np.random.Generator) -> list[float]:
    """The errors under the default, and when the numbers are always merged."""
    X, (noise, W) = rng.standard_normal((n, 10)), rng.standard_normal((2, n))
    y, (estimator, name, count) = r2**0.5 * X[:, 0] + (1 - r2) ** 0.5 * noise, CODED[case]
    y, W = (y + 0.7 * W, MEASUREMENTS[kind](W)) if "W" in case else (MEASUREMENTS[kind](y), W)
    extras = {"W": W} if "," in case else {}
    fits = (estimator(1, **{name: value}).fit(X, y, **extras) for value in ("auto", count))
    return [error(fit, np.eye(10)[0]) for fit in fits]


def codes(runs: int) -> None:
    def ratios(kind: str, case: str) -> str:
        cells = itertools.product((300, 2000, 10_000), (0.15, 0.4, 0.8))
        trials = (mean_over(runs, cell, partial(codes_trial, kind, case, *cell)) for cell in cells)
        found = [default / merged for default, merged in trials]
        return f"{gmean(found):.2f} ({max(found):.2f})"

    rows = ([case, *(ratios(kind, case) for kind in MEASUREMENTS)] for case in CODED)
    title = f"Error by default over error when merged: mean (worst) ({runs} runs)"
    print_table(title, ("Estimator", *MEASUREMENTS), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help="grid, models, missing, dimension or codes")
    parser.add_argument("--quick", action="store_true", help="one run where there would be 100")
    arguments = parser.parse_args()
    sections = {
        "grid": paper_grid,
        "models": other_models,
        "missing": missing_w,
        "dimension": dimensions,
        "codes": codes,
    }
    for name in arguments.sections or sections:
        sections[name](1 if arguments.quick else 100)


if __name__ == "__main__":
    main()

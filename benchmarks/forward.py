"""ForwardSDR against MAVE, the true link, the paper's hybrid and the clock.

python benchmarks/forward.py [--quick] [section ...]
"""

import argparse
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import GRID, mean_over, rotated
from accuracy import error as plain_error
from joblib import Parallel, delayed
from nonlinear import COMPARED, KEPT_ASIDE, TUNING, error, make, make_survival, with_true_link
from report import print_table
from scipy.stats import gmean

from csdr import CPSIR, DirectionalRegression, ForwardSDR, TwoStageSDR, bootstrap_intervals
from csdr.datasets import make_paper_model

SIZES = 200, 1000
FIRST_SEED = 1000  # the method was tuned on lower ones


def each(trial, cells):
    return np.array(Parallel(n_jobs=-1)(delayed(trial)(*cell) for cell in cells))


def errors(name, n, seeds):
    """Means: as drawn, with X rotated, with no prior, and with the true link; and d found."""
    found = []
    for seed in seeds:
        X, y, B = make(name, n, 10, seed)
        turned, _, turned_b = make(name, n, 10, seed, rotated=True)
        d, limit = B.shape[1], with_true_link(name, X, y, B)
        found.append(
            [
                error(ForwardSDR(d).fit(X, y).components_, B, X),
                error(ForwardSDR(d).fit(turned, y).components_, turned_b, turned),
                error(ForwardSDR(d, shrinkage=0).fit(X, y).components_, B, X),
                np.nan if limit is None else error(limit, B, X),
                error(DirectionalRegression(d).fit(X, y).components_, B, X),
                ForwardSDR().fit(X, y).n_components_ == d,
            ]
        )
    return np.mean(found, axis=0)


def against_mave(runs: int) -> None:
    """mave.csv has the errors of R's MAVE 1.3.11, or of a NumPy replica, on seeds 0 to 4."""
    seeds, cells = range(min(runs, 5)), [(name, n) for name in COMPARED for n in SIZES]
    table = pd.read_csv(Path(__file__).with_name("mave.csv")).query("p == 10 and seed in @seeds")
    mave = table.pivot_table("error", ["model", "n"], "method").loc[cells]
    ours = each(partial(errors, seeds=seeds), cells)[:, :3].T
    rows = (
        [name, *(f"{x:.2f}" for x in (gmean(own / mave.csMAVE), gmean(best), best.max()))]
        for name, own in zip(("As drawn", "X rotated", "shrinkage=0"), ours, strict=True)
        for best in [own / mave.min(axis=1)]
    )
    print_table("Error over MAVE's", ["", "csMAVE", "The best of four", "Its worst cell"], rows)


def models(runs: int) -> None:
    seeds, rows = range(FIRST_SEED, FIRST_SEED + runs), []
    for title, names in ("Compared", COMPARED), ("Tuning", TUNING), ("Kept aside", KEPT_ASIDE):
        for n in SIZES:
            own, turned, _, limit, dr, found = each(errors, [(k, n, seeds) for k in names]).T
            known = ~np.isnan(limit)
            ratios = turned[known] / limit[known], own[known] / limit[known], turned / dr
            worst = f"{list(names)[turned.argmax()]}, {turned.max():.2f}"
            rows.append(
                [title, n, *(f"{gmean(x):.2f}" for x in ratios), f"{found.mean():.0%}", worst]
            )
    head = "Models", "n", "Rotated / limit", "As drawn / limit", "Rotated / DR", "d found", "Worst"
    print_table(f"Error over that of least squares with the true link ({runs} runs)", head, rows)


def grid_trial(cell, rng):
    d, (n, p), b, a = cell
    X, y, W, basis = rotated(make_paper_model(d, n, p, a=a, b=b, random_state=rng), rng)
    fits = TwoStageSDR(d, random_state=rng).fit(X, y, W=W), ForwardSDR(d).fit(X, y, W=W)
    return [plain_error(fit, basis) for fit in (*fits, ForwardSDR(d).fit(X, y))]


def paper_grid(runs: int) -> None:
    grid = GRID if runs > 1 else GRID[::14]
    cells = np.array([mean_over(runs, cell, partial(grid_trial, cell)) for cell in grid])
    ratios, first = cells[:, 1:] / cells[:, :1], np.array([cell[0] == 1 for cell in grid])
    parts = {"Model 1": ratios[first], "Model 2": ratios[~first], "Both": ratios}
    rows = ([name, *(f"{x:.2f}" for x in gmean(own))] for name, own in parts.items())
    print_table(f"Error over the hybrid's ({runs} runs a cell)", ["", "With W", "Without"], rows)


def survival(runs: int) -> None:
    def row(n, p):
        data = [make_survival(n, p, seed) for seed in range(min(runs, 5))]
        fits = ForwardSDR(2), ForwardSDR(2, shrinkage=0), CPSIR(2)
        means = [np.mean([error(e.fit(X, y).components_, B, X) for X, y, B in data]) for e in fits]
        seconds = min(timeit.repeat(partial(fits[0].fit, *data[0][:2]), number=1))
        return [f"{n:,} x {p}", *(f"{x:.4f}" for x in means), f"{seconds:.3f}"]

    head = "Size", "ForwardSDR", "shrinkage=0", "CPSIR", "Seconds"
    print_table("Error with a censored y", head, [row(400, 6), row(2000, 10)])


def inference(name, n, runs):
    """The shares of null features rejected, of real loadings covered, and of fits refused."""
    rejected, covered = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        X, y, B = make_survival(n, 12, seed) if name == "censored" else make(name, n, 12, seed)
        fit, null = ForwardSDR(B.shape[1]).fit(X, y), ~B.any(axis=1)
        try:
            rejected.append(np.mean(fit.coordinate_test().p_value[null] < 0.05))
        except ValueError:
            continue
        found, covariance = (
            bootstrap_intervals(fit, X, y, random_state=seed),
            np.cov(X.T, bias=True),
        )
        truth = np.linalg.solve(np.linalg.cholesky(B.T @ covariance @ B), B.T)
        left, _, right = np.linalg.svd(fit.components_ @ covariance @ truth.T)
        truth = left @ right @ truth
        covered.append(np.mean(((found.lower <= truth) & (truth <= found.upper))[:, ~null]))
    return np.mean(rejected or np.nan), np.mean(covered or np.nan), 1 - len(rejected) / runs


def levels(runs: int) -> None:
    names = [*COMPARED, *TUNING, "censored"] if runs > 1 else ["sine", "censored"]
    found = each(inference, [(name, n, 5 * runs) for name in names for n in SIZES])
    rows = (
        [name, *(" / ".join(f"{100 * x:.1f}" for x in cell) for cell in own)]
        for name, own in zip(names, found.reshape(len(names), len(SIZES), -1), strict=True)
    )
    title = f"Null features rejected / real loadings covered / fits refused, in % ({5 * runs} runs)"
    print_table(title, ["Model", *SIZES], rows)


def times(runs: int) -> None:
    def row(name, n, p, wanted, threads):
        X, y, B = make(name, n, p, FIRST_SEED)
        fit = partial(ForwardSDR(wanted or "auto", n_jobs=threads).fit, X, y)
        seconds = min(timeit.repeat(fit, number=1, repeat=min(runs, 5 if n * p < 1e5 else 2)))
        tracemalloc.start()
        found, peak = fit(), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        wrong = f"{error(found.components_, B, X):.0e}"
        return [
            f"{n:,} x {p}",
            wanted or "auto",
            threads,
            f"{seconds:.3f}",
            f"{peak / X.nbytes:.2f}",
            wrong,
        ]

    cases = [(200, 10, 2, 1), (1000, 10, 2, 1), (1000, 10, None, 1), (5000, 20, 2, 1)]
    cases += [(2000, 200, 2, 2), (1_000_000, 50, 2, 1), (1_000_000, 50, 2, 2)] * (runs > 1)
    head = "Size", "d", "Threads", "Seconds", "Extra memory over X", "Error"
    print_table('The model "product"', head, (row("product", *case) for case in cases))


def main() -> None:
    sections = {
        "mave": against_mave,
        "models": models,
        "grid": paper_grid,
        "survival": survival,
        "levels": levels,
        "times": times,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=" or ".join(sections))
    parser.add_argument("--quick", action="store_true", help="one run where there would be 20")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        sections[name](1 if arguments.quick else 20)


if __name__ == "__main__":
    main()

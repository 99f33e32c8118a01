"""The simulation study of Hung, Liu and Lu (2016): 56 cells of 500 replicates.

    python examples/simulation_study.py [--quick] [--output FOLDER]

It prints the mean trace correlation r of the direct, naive and hybrid estimates with d known, and
how often the BIC finds d, and draws r against a.
"""

import argparse
import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from csdr import SIR, TwoStageSDR, trace_correlation
from csdr.datasets import make_paper_model

SIZES = (150, 9), (250, 25)
B_VALUES = 0.1, 0.3
A_VALUES = tuple(np.arange(7) / 2)
CELLS = list(itertools.product((1, 2), SIZES, B_VALUES, A_VALUES))
METHODS = "Direct", "Naive", "Hybrid"


def replicate(cell: int, number: int) -> list[float]:
    """Each method's r, then whether the two-stage and the direct BIC find d."""
    d, (n, p), b, a = CELLS[cell]
    rng = np.random.default_rng([cell, number])
    X, y, W, basis = make_paper_model(d, n, p, a=a, b=b, random_state=rng)
    fits = (
        SIR(d).fit(X, y),
        TwoStageSDR(d, envelope="joint", random_state=rng).fit(X, y, W=W),
        TwoStageSDR(d, random_state=rng).fit(X, y, W=W),
    )
    # Only the dimension is wanted of this fit, so it searches no envelope.
    by_bic = TwoStageSDR("bic", nu=p, n_bootstrap=1).fit(X, y, W=W), SIR("bic").fit(X, y)
    correlations = [trace_correlation(fit.components_, basis) for fit in fits]
    return correlations + [fit.n_components_ == d for fit in by_bic]


def run(replicates: int) -> np.ndarray:
    jobs = [delayed(replicate)(cell, k) for cell in range(len(CELLS)) for k in range(replicates)]
    results = tqdm(Parallel(n_jobs=-1, return_as="generator")(jobs), total=len(jobs), unit="sample")
    return np.reshape(list(results), (len(CELLS), replicates, -1))


def format_table(results: np.ndarray) -> str:
    lines = [
        "| Model | n, p | b | a | Direct | Naive | Hybrid | Largest s.e. "
        "| BIC finds d: two-stage | direct |",
        "|---" * 10 + "|",
    ]
    for (model, (n, p), b, a), cell in zip(CELLS, results, strict=True):
        means, error = cell.mean(axis=0), cell[:, :3].std(axis=0, ddof=1).max() / len(cell) ** 0.5
        figures = [*(f"{r:.3f}" for r in (*means[:3], error)), *(f"{x:.0%}" for x in means[3:])]
        lines.append(f"| {model} | {n}, {p} | {b} | {a:g} | " + " | ".join(figures) + " |")
    return "\n".join(lines)


def draw(results: np.ndarray) -> plt.Figure:
    means = results.mean(axis=1).reshape(2, len(SIZES), len(B_VALUES), len(A_VALUES), -1)
    figure, axes = plt.subplots(2, 2, figsize=(10, 7.5), sharex=True, layout="constrained")
    for (model, size), ax in np.ndenumerate(axes):
        for (i, b), (j, method) in itertools.product(enumerate(B_VALUES), enumerate(METHODS)):
            style = {"color": f"C{j}", "linestyle": ["-", "--"][i], "label": f"{method}, b = {b}"}
            ax.plot(A_VALUES, means[model, size, i, :, j], marker=".", **style)
        ax.set(title=f"Model {model + 1}, (n, p) = {SIZES[size]}", xlabel="a", ylabel="Mean r")
    axes[0, 0].legend(ncols=2)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="2 replicates a cell")
    parser.add_argument("--output", type=Path, default=Path("output"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    outcomes = run(2 if arguments.quick else 500)
    table = format_table(outcomes)
    print(table)
    (arguments.output / "simulation_study.md").write_text(table + "\n")
    draw(outcomes).savefig(arguments.output / "simulation_study.png")
    print(f"Saved simulation_study.md and simulation_study.png in {arguments.output}")

"""The analysis of the Pima data in Hung, Liu and Lu (2016), beside the paper's figures.

python examples/pima.py [--output FOLDER]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import multivariate_normal

from csdr import SAVE, PartialSIR, TwoStageSDR, plot
from csdr.datasets import load_pima

W_SLICES = 6
CAVEATS = f"""
The paper does not say how it sliced W. The last two rows use {W_SLICES} slices, picked from 2 to 10
because that agreed best with the paper; the other counts give a best of 307 to 310, at other
(nu, xi). The best is also a maximum over the grid, so it is optimistic.
"""

pima = load_pima()
X, y, W = pima.data, pima.target, pima.W


def two_stage(n_components: int, nu: object) -> TwoStageSDR:
    xi = np.arange(1, 10) / 10
    options = {"kernel": "save", "selection": "loo", "n_w_slices": W_SLICES}
    return TwoStageSDR(n_components, nu=nu, xi=xi, **options).fit(X, y, W=W)


def correct(sdr: TwoStageSDR) -> int:
    return round(sdr.loo_accuracy_.max() * len(y))


def correct_when_w_is_known() -> int:
    """The paper's benchmark, which classifies from W itself and two partial SIR scores."""
    total = 0
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        partial = PartialSIR(2, n_w_slices=W_SLICES, adjust=False).fit(X[rest], y[rest], W=W[rest])
        features = np.column_stack([W, partial.transform(X)])
        heights = [
            len(own) * multivariate_normal.pdf(features[row], own.mean(0), np.cov(own.T, ddof=0))
            for own in (features[rest & (y == label)] for label in (0, 1))
        ]
        total += int(np.argmax(heights) == y[row])
    return total


def print_table(sdr: TwoStageSDR) -> None:
    direct = X.shape[1]  # an envelope of all p dimensions ignores W
    rows = [
        ("", "Paper", "csdr"),
        ("Direct, d = 2", "276", correct(two_stage(2, direct))),
        ("Direct, d = 3", "305", correct(two_stage(3, direct))),
        (
            "Two-stage, d = 2, best (nu, xi)",
            "312 at (4, 0.2)",
            f"{correct(sdr)} at ({sdr.nu_}, {sdr.xi_})",
        ),
        ("Benchmark: W and two partial SIR scores", "313", correct_when_w_is_known()),
    ]
    print(f"Pima: rows of {len(y)} classified correctly by leave-one-out\n")
    for name, paper, ours in rows:
        print(f"{name:<42}{paper:<18}{ours}")
    print(CAVEATS)


def save_pictures(sdr: TwoStageSDR, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    chosen = {"nu": sdr.nu_, "xi": sdr.xi_, "kernel": "save", "n_w_slices": W_SLICES}
    fits = {"Direct": SAVE(3).fit(X, y), "Two-stage": TwoStageSDR(3, **chosen).fit(X, y, W=W)}
    status = np.where(y, "diabetes", "no diabetes")
    figure, axes = plt.subplots(2, 3, figsize=(12, 7.5), layout="constrained")
    for row, (name, fit) in zip(axes, fits.items(), strict=True):
        for ax, pair in zip(row, [(0, 1), (0, 2), (1, 2)], strict=True):
            plot.scores(fit, X, status, components=pair, ax=ax).set_title(name)
    figure.savefig(folder / "pima_scores.png")
    plot.surface(sdr).figure.savefig(folder / "pima_surface.png")
    print(f"Saved pima_scores.png and pima_surface.png in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"))
    output = parser.parse_args().output
    best = two_stage(2, range(2, 8))
    print_table(best)
    save_pictures(best, output)

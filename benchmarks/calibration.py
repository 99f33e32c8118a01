"""Do the tests hold their level, and do the intervals cover?

python benchmarks/calibration.py [--quick] [section ...]
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
from accuracy import mean_over
from designs import DESIGNS
from report import print_table
from sklearn.base import clone

import csdr

P = 6
X_LAWS = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "exponential": lambda rng, size: rng.exponential(size=size) - 1,
    "t, 5 df": lambda rng, size: rng.standard_t(5, size) / (5 / 3) ** 0.5,
    "log-normal": lambda rng, size: (rng.lognormal(0, 0.75, size) - 1.325) / 1.151,
}
WITH_TESTS = {
    "SIR": csdr.SIR(1),
    "PartialSIR": csdr.PartialSIR(1),
    "SAVE": csdr.SAVE(1, n_slices=5),
    "PartialSAVE": csdr.PartialSAVE(1),
    "PHD": csdr.PHD(1),
    "PHD, residual": csdr.PHD(1, response="residual"),
}
WITH_INTERVALS = {
    "SIR": csdr.SIR(1),
    "SAVE": csdr.SAVE(1),
    "DirectionalRegression": csdr.DirectionalRegression(1),
    "CUME": csdr.CUME(1),
    "PHD": csdr.PHD(1),
    "PartialSIR": csdr.PartialSIR(1),
    "PartialSAVE": csdr.PartialSAVE(1),
    "TwoStageSDR": csdr.TwoStageSDR(1, n_bootstrap=50),
    "SoftEnvelopeSDR": csdr.SoftEnvelopeSDR(1),
    "SparseSIR": csdr.SparseSIR(1),
    "SIR, learned": csdr.SIR(1, shrinkage="learned"),
    "SIR, d = 2": csdr.SIR(2),
    "SoftEnvelopeSDR, d = 2": csdr.SoftEnvelopeSDR(2),
}


def link(estimator: Any, index: np.ndarray) -> np.ndarray:
    second_order = isinstance(estimator, csdr.SAVE | csdr.PartialSAVE | csdr.PHD)
    return index**2 if second_order else index


def extras(estimator: Any, W: np.ndarray) -> dict[str, np.ndarray]:
    takes_w = csdr.PartialSIR | csdr.PartialSAVE | csdr.TwoStageSDR | csdr.SoftEnvelopeSDR
    return {"W": W} if isinstance(estimator, takes_w) else {}


def level_trial(estimator: Any, law: str, n: int, rng: np.random.Generator) -> list[bool]:
    """Groups are 20% and 80% of the rows. The one feature that matters is normal."""
    X, W, noise = X_LAWS[law](rng, (n, P)), rng.random(n) < 0.2, rng.standard_normal(n)
    X[:, 0] = rng.standard_normal(n)
    null = clone(estimator).fit(X, noise, **extras(estimator, W))
    y = link(estimator, X[:, 0]) + W + 0.5 * noise
    fit = clone(estimator).fit(X, y, **extras(estimator, W))
    p_values = [
        null.dimension_test(max_dimension=0).p_value[0],
        fit.dimension_test(max_dimension=1).p_value[1],
        *fit.coordinate_test({"one": [P - 1], "two": [1, 2]}).p_value,
        fit.dimension_test(max_dimension=1, method="normal").p_value[1],
    ]
    return [p < 0.05 for p in p_values]


def levels(runs: int, n: int) -> None:
    def row(name: str, law: str) -> list[str]:
        rates = mean_over(runs, (name, law, n), partial(level_trial, WITH_TESTS[name], law, n))
        return [name, law, *(f"{100 * rate:.1f}" for rate in rates)]

    head = "Estimator", "X", "d = 0", "d = 1", "A feature", "Two features", 'd = 1, "normal"'
    rows = (row(name, law) for name in WITH_TESTS for law in X_LAWS)
    print_table(f"True nulls rejected at 5%, in % (n = {n:,}, p = {P}, {runs} runs)", head, rows)


def _same(effect: Any, draw: Any = lambda rng, n: rng.standard_normal(n)) -> Any:
    def confounder(rng: np.random.Generator, n: int) -> tuple[np.ndarray, ...]:
        W = draw(rng, n)
        return W, effect(W), effect(W), np.ones(n)

    return confounder


def _spread(rng: np.random.Generator, n: int) -> tuple[np.ndarray, ...]:
    W = rng.standard_normal(n)
    return W, W, W, np.exp(W / 2)


def _sites(rng: np.random.Generator, n: int) -> np.ndarray:
    return np.column_stack([rng.integers(3, size=n).astype(str), rng.random(n).astype(object)])


CONFOUNDERS = {  # each gives W, its effects on X and on y, and the spread of X
    "linear": _same(lambda W: W),
    "square": _same(np.square),
    "wave": _same(lambda W: 2 * np.sin(2 * W)),
    "skewed": _same(lambda W: W, lambda rng, n: rng.lognormal(size=n)),
    "log of skewed": _same(np.log, lambda rng, n: rng.lognormal(size=n)),
    "product": _same(lambda W: W[:, 0] * (1 + W[:, 1]), lambda rng, n: rng.standard_normal((n, 2))),
    "six columns": _same(lambda W: W.sum(axis=1), lambda rng, n: rng.standard_normal((n, 6))),
    "slope by site": _same(lambda W: np.where(W[:, 0] == "1", 4, -4) * np.float64(W[:, 1]), _sites),
    "spread": _spread,
}


def confounded_trial(
    estimator: Any, confounder: str, n: int, binary: bool, rng: np.random.Generator
) -> list[bool]:
    """W drives the first feature and y, and they have nothing else in common."""
    W, on_x, on_y, spread = CONFOUNDERS[confounder](rng, n)
    X, y = rng.standard_normal((n, P)), on_y + 0.3 * rng.standard_normal(n)
    X[:, 0] = on_x + spread * X[:, 0]
    fit = clone(estimator).fit(X, y + rng.standard_normal(n) > 0.5 if binary else y, W=W)
    p_values = fit.dimension_test(max_dimension=0).p_value[0], fit.coordinate_test([0]).p_value[0]
    return [p < 0.05 for p in p_values]


def confounding(runs: int) -> None:
    cases = [(n, binary) for binary in (False, True) for n in (300, 2000)]

    def rates(name: str, confounder: str, *case: Any) -> str:
        trial = partial(confounded_trial, WITH_TESTS[name], confounder, *case)
        return " / ".join(f"{100 * x:.1f}" for x in mean_over(runs, (confounder, case), trial))

    head = "Estimator", "W", *(f"n = {n:,}{', two classes' * binary}" for n, binary in cases)
    rows = (
        [name, confounder, *(rates(name, confounder, *case) for case in cases)]
        for name in ("PartialSIR", "PartialSAVE")
        for confounder in CONFOUNDERS
    )
    print_table(f"True nulls rejected at 5%, in %: d = 0 / a feature ({runs} runs)", head, rows)


def _levels(rows: int) -> Any:
    def confounder(rng: np.random.Generator, n: int) -> tuple[np.ndarray, ...]:
        W = rng.integers(n // rows, size=n)
        return W.astype(str), rng.standard_normal(n // rows)[W]

    return confounder


def _columns(count: int, effect: Any = np.positive) -> Any:
    def confounder(rng: np.random.Generator, n: int) -> tuple[np.ndarray, ...]:
        W = rng.standard_normal((n, count))
        return W, effect(W.sum(axis=1) / count**0.5)

    return confounder


SPREADERS = {  # each gives W, and its effect on y, on X and on twice the log of X's spread
    "one column": _columns(1),
    "a wave": _columns(1, lambda W: 1.5 * np.sin(2 * W)),
    "three columns": _columns(3),
    "six columns": _columns(6),
    "sites of 8 rows": _levels(8),
    "sites of 25 rows": _levels(25),
}
RESPONSES = {
    "continuous": lambda effect, rng: rng.normal(effect),
    "two classes": lambda effect, rng: rng.normal(effect) > 0.5,
    "two, weakly": lambda effect, rng: rng.normal(effect, 4) > 0.5,
    "four classes": lambda effect, rng: np.digitize(rng.normal(effect), [-1, 0, 1]).astype(str),
    "counts": lambda effect, rng: rng.poisson(np.exp(effect - 1)),
    "mostly zero": lambda effect, rng: rng.normal(effect - 0.5).clip(0),
}


def spread_trial(spreader: str, response: str, n: int, rng: np.random.Generator) -> list[bool]:
    """W sets the first feature's spread, and y's slices cannot be made to ignore W."""
    (W, effect), X = SPREADERS[spreader](rng, n), rng.standard_normal((n, P))
    X[:, 0] = effect + np.exp(effect / 2) * X[:, 0]
    fit = csdr.PartialSAVE(1).fit(X, RESPONSES[response](effect, rng), W=W)
    p_values = fit.dimension_test(max_dimension=0).p_value[0], fit.coordinate_test([0]).p_value[0]
    return [p < 0.05 for p in p_values]


def spread(runs: int) -> None:
    def rates(*case: Any) -> str:
        found = mean_over(runs, case, partial(spread_trial, *case))
        return " / ".join(f"{100 * rate:.1f}" for rate in found)

    rows = (
        [spreader, f"{n:,}", *(rates(spreader, response, n) for response in RESPONSES)]
        for spreader in SPREADERS
        for n in (300, 2000, 20_000)
    )
    title = f"Partial SAVE: true nulls rejected at 5%, in %: d = 0 / a feature ({runs} runs)"
    print_table(title, ("W", "Rows", *RESPONSES), rows)


def coverage_trial(
    estimator: Any, n: int, p: int, rho: float, rng: np.random.Generator
) -> list[float]:
    X, W, d = rng.standard_normal((n, p)), rng.standard_normal(n), estimator.n_components
    covariance = rho ** np.abs(np.subtract.outer(range(p), range(p)))
    X = X @ np.linalg.cholesky(covariance).T
    basis = np.kron(np.eye(d, p // 2 + 1), [0.8, -0.6 if rho else 0.6])[:, :p]
    basis = np.linalg.solve(np.linalg.cholesky(basis @ covariance @ basis.T), basis)
    index = X @ basis.T
    signal = (
        link(estimator, index[:, 0]) if d == 1 else index[:, 0] / (0.5 + (index[:, 1] + 1.5) ** 2)
    )
    y = signal + (0.4 * W + 0.3 * rng.standard_normal(n)) / d
    found = csdr.bootstrap_intervals(estimator, X, y, **extras(estimator, W), random_state=rng)
    left, _, right = np.linalg.svd(found.estimate @ covariance @ basis.T)
    truth = left @ right @ basis
    inside, real = (found.lower <= truth) & (truth <= found.upper), basis.any(axis=0)
    correlation = csdr.trace_correlation(X @ basis.T, X @ found.estimate.T)
    return [inside[:, real].mean(), inside[:, ~real].mean(), correlation >= found.least_correlation]


def coverage(runs: int) -> None:
    sizes = (300, 6, 0), (1000, 10, 0), (250, 25, 0), (300, 10, 0.7)

    def rates(name: str, n: int, *shape: Any) -> str:
        found = mean_over(runs, (name, n), partial(coverage_trial, WITH_INTERVALS[name], n, *shape))
        return " / ".join(f"{100 * rate:.0f}" for rate in found)

    head = "Estimator", *(f"n = {n:,}, p = {p}{', correlated' * (rho > 0)}" for n, p, rho in sizes)
    rows = ([name, *(rates(name, *size) for size in sizes)] for name in WITH_INTERVALS)
    title = (
        f"Coverage of 95% intervals, in %: real loadings / zero loadings / subspace ({runs} runs)"
    )
    print_table(title, head, rows)


def design_trial(estimator: Any, design: str, rng: np.random.Generator) -> list[bool]:
    """Whether each of the true nulls of `level_trial` is rejected, and whether "auto" errs."""
    null, fit = (
        clone(estimator).fit(X, y, **extras(estimator, W), **options)
        for X, y, W, options in (
            DESIGNS[design](lambda x: 0 * x, rng),
            DESIGNS[design](partial(link, estimator), rng),
        )
    )
    further = fit.dimension_test(max_dimension=1).p_value[1:]
    p_values = [
        null.dimension_test(max_dimension=0).p_value[0],
        *(further if len(further) else [np.nan]),
        *fit.coordinate_test({"one": [P - 1], "two": [1, 2]}).p_value,
    ]
    return [*np.where(np.isnan(p_values), np.nan, np.less(p_values, 0.05)), null.has_signal_]


def designs(runs: int) -> None:
    def rates(name: str, design: str) -> list[str]:
        estimator = clone(WITH_TESTS[name]).set_params(n_components="auto")
        found = mean_over(runs, (name, design), partial(design_trial, estimator, design))
        return ["" if np.isnan(rate) else f"{100 * rate:.1f}" for rate in found]

    head = "Design", "Estimator", "d = 0", "d = 1", "A feature", "Two features", '"auto" errs'
    rows = ([design, name, *rates(name, design)] for design in DESIGNS for name in WITH_TESTS)
    print_table(f"True nulls rejected at 5%, in % ({runs} runs)", head, rows)


def design_coverage_trial(estimator: Any, design: str, rng: np.random.Generator) -> list[float]:
    X, y, W, options = DESIGNS[design](partial(link, estimator), rng)
    options |= extras(estimator, W)
    found = csdr.bootstrap_intervals(estimator, X, y, **options, n_bootstrap=200, random_state=rng)
    truth = np.eye(P)[0] * np.sign(found.estimate[0, 0])
    inside = (found.lower[0] <= truth) & (truth <= found.upper[0])
    return [inside[0], inside[1:].mean()]


def design_coverage(runs: int) -> None:
    names = "SIR", "TwoStageSDR", "SoftEnvelopeSDR"

    def rates(name: str, design: str) -> str:
        trial = partial(design_coverage_trial, WITH_INTERVALS[name], design)
        return " / ".join(f"{100 * rate:.0f}" for rate in mean_over(runs, (name, design), trial))

    rows = ([design, *(rates(name, design) for name in names)] for design in DESIGNS)
    title = f"Coverage of 95% intervals, in %: real loading / zero loadings ({runs} runs)"
    print_table(title, ("Design", *names), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        help="levels, large, confounding, spread, coverage, designs or design-coverage",
    )
    parser.add_argument("--quick", action="store_true", help="two runs of each")
    arguments = parser.parse_args()
    sections = {
        "levels": (partial(levels, n=500), 2000),
        "large": (partial(levels, n=20_000), 500),
        "confounding": (confounding, 1000),
        "spread": (spread, 400),
        "coverage": (coverage, 400),
        "designs": (designs, 1000),
        "design-coverage": (design_coverage, 300),
    }
    for name in arguments.sections or sections:
        section, runs = sections[name]
        section(2 if arguments.quick else runs)


if __name__ == "__main__":
    main()

"""PFC and LAD against R's ldr 1.3.3, and IRE against dr 3.0.11. Each file holds its calls."""

import json
from pathlib import Path

import numpy as np
import pytest
from nonlinear import make
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import SHARED, load_table, make_data

import csdr
from csdr import IRE, LAD, PFC, trace_correlation

FOLDERS = SHARED, Path(__file__).parents[1] / "oracles"
COVARIANCES = {"iso": "spherical", "aniso": "diagonal", "unstr": "full"}


def references(method):
    paths = {p.stem: p for own in FOLDERS for p in sorted(own.glob(f"references/{method}_*"))}
    return pytest.mark.parametrize("path", paths.values(), ids=paths)


def read(path):
    case = json.loads(path.read_text())
    frame = load_table(case["data"])
    X = frame[case["x_columns"]].to_numpy(float)
    return np.log(X) if "log" in case["x_transform"] else X, frame[case["y"]], case["fits"]


def assert_same_span(found, directions, X, tolerance):
    scores = (X - X.mean(axis=0)) @ np.array(directions)
    assert 1 - trace_correlation(found.transform(X), scores) < tolerance


@references("pfc")
def test_pfc_equals_ldr(path):
    X, y, fits = read(path)
    for expected in fits:
        covariance = COVARIANCES[expected["structure"]]
        for d, directions in enumerate(expected["directions"], 1):
            found = PFC(d, covariance=covariance).fit(X, y)
            assert_same_span(found, directions, X, 1e-9)
        table, logs = found.dimension_test(method="normal"), np.array(expected["loglik"])
        if covariance == "diagonal":  # ldr gives the full covariance's likelihood for d = 0
            logs[0] = -len(X) / 2 * np.log(2 * np.pi * np.e * X.var(axis=0)).sum()
        assert_allclose(table.statistic, 2 * (logs[-1] - logs[:-1]), rtol=1e-6)
        assert_allclose(table.df, [row["df"] for row in expected["lrt"]])


def lad_likelihood(X, slices, B):
    n, p = X.shape
    total, log_det = np.cov(X.T), lambda matrix: np.linalg.slogdet(matrix)[1]
    within = sum(
        np.sum(slices == h) * log_det(B @ np.cov(X[slices == h].T) @ B.T) for h in np.unique(slices)
    )
    return (
        -(n * (p * np.log(2 * np.pi * np.e) + log_det(total) - log_det(B @ total @ B.T)) + within)
        / 2
    )


@references("lad")
def test_lad_reaches_the_best_likelihood_known(path):
    X, _, (expected, *_) = read(path)
    slices = np.array(expected["slices"])
    whole = lad_likelihood(X, slices, np.eye(X.shape[1]))
    for d, best in enumerate(expected["numpy_best_of_10_starts"], 1):
        found = LAD(d, n_slices=None).fit(X, slices)
        reached, table = lad_likelihood(X, slices, found.components_), found.dimension_test()
        assert reached > best["loglik"] - 1e-6
        assert_allclose(
            table.statistic[[0, d]], 2 * (whole - np.array([expected["loglik"][0], reached]))
        )
    assert_allclose(-np.diff(table.df)[:d], np.diff(expected["numpar"]))


@pytest.mark.parametrize("seed", range(4))
def test_lad_does_as_well_as_many_random_starts(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 5))
    y = X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + X[:, 2] ** 2 / 4 + rng.standard_normal(200) / 2
    slices = y.argsort().argsort() // 50
    best = min(
        minimize(
            lambda b: -lad_likelihood(X, slices, b.reshape(2, 5)), rng.standard_normal(10), tol=1e-2
        ).fun
        for _ in range(4)
    )
    assert (
        lad_likelihood(X, slices, LAD(2, n_slices=None).fit(X, slices).components_) > -best - 1e-6
    )


@references("ire")
def test_ire_equals_dr(path):
    X, _, fits = read(path)
    expected = fits[min(1, len(fits) - 1)]  # the tightly converged one
    for d, directions in enumerate(expected["directions"], 1):
        found = IRE(d, n_slices=None).fit(X, expected["slices"])
        assert_same_span(found, directions, X, 1e-8)
    table = found.dimension_test(method="normal")
    rows = expected["dimension_tests"][: len(table)]
    for name, column in ("statistic", "Test"), ("df", "df"), ("p_value", "p.value"):
        assert_allclose(getattr(table, name), [row[column] for row in rows], rtol=1e-5)


@pytest.mark.parametrize("cls", [PFC, LAD, IRE])
def test_the_robust_p_values_are_those_of_the_kernel(cls):
    X, y, _ = make_data()
    kernel = csdr.SAVE(n_slices=5) if cls is LAD else csdr.SIR(n_slices=10 if cls is PFC else 5)
    own, theirs = (each.fit(np.exp(X), y).dimension_test() for each in (cls(), kernel))
    assert_allclose(own.p_value, theirs.p_value[: len(own)])
    assert not np.allclose(own.statistic, theirs.statistic[: len(own)])


@pytest.mark.parametrize("cls", [LAD, IRE])
@pytest.mark.parametrize("ones", [1, 3, 8])
def test_a_rare_indicator_does_not_decide(cls, ones):
    X, y, _ = make_data(400)
    X[:, 4] = np.arange(400) < ones
    assert (
        cls(1).fit(X, y + np.random.default_rng(1).standard_normal(400)).feature_importances_[0]
        > 0.9
    )


def test_a_diagonal_pfc_suits_more_columns_than_rows():
    rng = np.random.default_rng(0)
    y, slopes = rng.standard_normal(60), np.arange(200) < 20
    X = (np.outer(y, slopes) + rng.standard_normal((60, 200))) * rng.uniform(0.1, 10, 200)
    found = PFC(1, covariance="diagonal").fit(X[:40], y[:40])
    assert np.corrcoef(found.transform(X[40:])[:, 0], y[40:])[0, 1] > 0.9


def test_lad_counts_a_weak_trend_that_save_misses():
    X, y, _ = make("ratio", 1000, 10, 0)
    assert [own.fit(X, y).n_components_ for own in (csdr.SAVE(n_slices=5), LAD())] == [1, 2]


@pytest.mark.parametrize("cls", [PFC, LAD, IRE, csdr.ForwardSDR])
def test_a_column_may_be_the_indicator_of_a_class(cls):
    X, y, _ = make_data()
    classes = np.digitize(y, [-0.5, 0.5])
    X[:, 3] = classes == 1
    assert cls(2).fit(X, classes).feature_importances_[[0, 3]].sum() > 0.95


@pytest.mark.parametrize("cls", [LAD, IRE])
@pytest.mark.parametrize("ranks", [[1, 2, 3, 4, 5, 300, 500, 700, 900], [300, 700]])
def test_a_rare_indicator_is_no_direction(cls, ranks):
    X, y, _ = make_data(1000)
    X[:, 4] = 0
    X[y.argsort()[ranks], 4] = 1
    table = cls(1).fit(X, y).dimension_test(method="normal")
    assert table.p_value[1] > 1e-3


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("cls", "constant"), [(LAD, "likelihood.ROWS_PER_COLUMN"), (IRE, "discrepancy.ROWS_PER_ENTRY")]
)
def test_with_few_rows_the_safer_covariance_pays(cls, constant, monkeypatch):
    def mean_error():
        samples = (make_data(100, 17, seed) for seed in range(10))
        return np.mean([1 - cls(1).fit(X, y).feature_importances_[0] for X, y, _ in samples])

    safe = mean_error()
    monkeypatch.setattr(f"csdr._methods.{constant}", 1e-9)
    assert safe < 0.9 * mean_error()


def test_lads_steps_are_newtons(monkeypatch):
    X, y, _ = make("product", 500, 10, 0)
    converged = LAD(2).fit(X, y).components_
    monkeypatch.setattr("csdr._methods.likelihood.MOST_STEPS", 6)
    assert_allclose(LAD(2).fit(X, y).components_, converged, atol=1e-7)

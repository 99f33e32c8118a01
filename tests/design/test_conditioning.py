"""The partial estimators condition on all of W, inside its slices too."""

import numpy as np
import pandas as pd
import pytest
from calibration import CONFOUNDERS, RESPONSES, SPREADERS, confounded_trial, spread_trial
from numpy.testing import assert_allclose
from oracles import baseline
from scipy.linalg import eigh, orth
from sklearn.base import clone
from support import assert_same_directions, assert_same_fit, fit, make_data

import csdr
from csdr._design.balance import balanced

PARTIAL = pytest.mark.parametrize("cls", [csdr.PartialSIR, csdr.PartialSAVE])


def confounded(n=900, seed=0):
    X, y, W = make_data(n, seed=seed)
    X[:, 2] += W**2
    return X, y + W**2, W


def residuals(values, on):
    basis = orth(on)
    return values - basis @ (basis.T @ values)


def given_edges(X, y, W):
    """X's residuals, each row's cell, and the regressors, for W cut at -1 and 1."""
    slices, t = np.digitize(W, [-1, 1]), np.clip(W, -1, 1)
    tails = [np.maximum(s * W - 1, 0) ** k for s in (-1, 1) for k in (0.5, 1, 2, 3)]
    regressors = np.column_stack([np.eye(3)[slices], t, t**2, t**3, *tails])
    return residuals(X, regressors), 2 * slices + (y > 2), regressors


@pytest.mark.usefixtures("simd_path")
def test_partial_sir_gives_partial_canonical_correlations():
    X, y, W = confounded()
    rest, cells, regressors = given_edges(X, y, W)
    follows = orth(residuals(np.eye(6)[cells], regressors), 1e-9).T @ rest
    values, vectors = eigh(follows.T @ follows, rest.T @ rest)
    found = csdr.PartialSIR(2, slice_edges=[2], w_slice_edges=[-1, 1]).fit(X, y, W=W)
    assert_allclose(found.eigenvalues_, values[::-1], atol=1e-9)
    assert_same_directions(found.components_, vectors[:, :-3:-1].T)
    assert_allclose(np.cov(found.components_ @ rest.T, ddof=0), np.eye(2), atol=1e-9)


def test_partial_save_is_save_of_the_residuals():
    X, y, W = confounded()
    rest, cells, _ = given_edges(X, y, W)
    Z, root = baseline.standardize(rest, np.ones(900))
    values, vectors = baseline.eigh_descending(baseline.save_kernel(Z, cells, np.ones(900)))
    found = csdr.PartialSAVE(2, slice_edges=[2], w_slice_edges=[-1, 1]).fit(X, y, W=W)
    assert_allclose(found.eigenvalues_, values, atol=1e-9)
    assert_same_directions(found.components_, (root @ vectors[:, :2]).T)


@PARTIAL
@pytest.mark.parametrize("confounder", CONFOUNDERS)
@pytest.mark.simulation
def test_level_under_confounding(cls, confounder):
    rng = np.random.default_rng(0)
    rates = np.mean([confounded_trial(cls(1), confounder, 500, False, rng) for _ in range(200)], 0)
    assert ((rates > 0.005) & (rates < 0.1)).all()  # three standard errors about 0.05


@pytest.mark.parametrize(
    ("spreader", "response"),
    [
        ("one column", "two classes"),
        ("a wave", "four classes"),
        ("three columns", "mostly zero"),
        ("six columns", "continuous"),
        ("six columns", "two classes"),
        ("sites of 8 rows", "two classes"),
        ("sites of 25 rows", "counts"),
    ],
)
@pytest.mark.simulation
def test_a_spread_that_follows_w_is_no_signal(spreader, response):
    rng = np.random.default_rng(0)
    assert np.mean([spread_trial(spreader, response, 2000, rng) for _ in range(150)]) < 0.1


@pytest.mark.simulation
def test_families_with_more_slices_count_for_more_in_the_null_law():
    rng = np.random.default_rng(0)
    assert np.mean([spread_trial("a wave", "counts", 20_000, rng)[1] for _ in range(100)]) < 0.12


@pytest.mark.parametrize("spreader", SPREADERS)
@pytest.mark.parametrize("response", ["two classes", "four classes", "counts"])
def test_balanced_families_keep_the_signal_and_ignore_the_order_of_rows(spreader, response):
    rng = np.random.default_rng(0)
    (W, effect), X = SPREADERS[spreader](rng, 3000), rng.standard_normal((3000, 4))
    y, copies = RESPONSES[response](effect + np.abs(X[:, 1]), rng), rng.integers(1, 3, 3000)
    found = csdr.PartialSAVE(1, weight_type="frequency").fit(X, y, W=W, sample_weight=copies)
    assert csdr.trace_correlation(found.components_, np.eye(4)[1]) > 0.9
    rows = rng.permutation(np.arange(3000).repeat(copies))
    assert_same_fit(found, clone(found).fit(X[rows], y[rows], W=W[rows]), 1e-7)


@pytest.mark.parametrize(("slope", "splits"), [(0, False), (0.04, True)])
def test_a_family_is_split_for_a_slow_trend_but_not_for_chance(slope, splits):
    cases = np.random.default_rng(0).binomial(15, 0.5 + slope * np.linspace(-1, 1, 1000))
    families = balanced(np.zeros(1000, np.int32), 1.0 * np.column_stack([cases, 15 - cases]), 10)
    assert families.any() == splits


def test_a_stream_of_sites_is_balanced_as_fit_is():
    rng = np.random.default_rng(0)
    (W, effect), X = SPREADERS["sites of 25 rows"](rng, 1500), rng.standard_normal((1500, 4))
    y, stream = rng.normal(effect + np.abs(X[:, 1])) > 1, csdr.PartialSAVE(1)
    for rows in np.array_split(np.arange(1500), 3):
        stream.partial_fit(X[rows], y[rows], W=W[rows])
    assert_same_fit(stream, clone(stream).fit(X, y, W=W), 1e-7)


@PARTIAL
def test_without_adjusting_the_confounder_passes_for_signal(cls):
    X, y, W = confounded(3000)
    adjusted, plain = (
        cls(adjust=k).fit(X, y, W=W).coordinate_test().p_value for k in (True, False)
    )
    assert plain[2] < 1e-4 < 0.01 < adjusted[2]
    assert adjusted[0] < 1e-6


@PARTIAL
def test_resampling_conditions_too(cls):
    X, y, W = confounded(2000)
    options = {"W": W, "random_state": 0}
    p_values = csdr.permutation_test(cls(), X, y, max_dimension=1, **options).p_value
    assert p_values[0] < 0.01 < p_values[1]
    intervals = csdr.bootstrap_intervals(cls(1), X, y, **options)
    assert intervals.lower[0, 2] < 0 < intervals.upper[0, 2]


@PARTIAL
@pytest.mark.parametrize("kind", ["labels", "numbers"])
def test_no_column_of_w_is_dropped(cls, kind):
    def p_value(seed):
        rng = np.random.default_rng(seed)
        codes = rng.integers(4, size=(300, 7))
        shift = 2.0 * (codes == 0) if kind == "labels" else rng.standard_normal((300, 7))
        X, y = rng.standard_normal((300, 7)) + shift, shift.sum(axis=1) + rng.standard_normal(300)
        W = codes.astype(str) if kind == "labels" else shift
        return cls().fit(X, y, W=W).dimension_test().p_value[0]

    assert np.mean([p_value(seed) < 0.05 for seed in range(100)]) < 0.12


def test_sites_with_too_few_rows_to_be_codes():
    rng = np.random.default_rng(0)
    W, X = rng.integers(40, size=480), rng.standard_normal((480, 5))
    X[:, 0] += 2 * (W % 2)
    found = csdr.PartialSIR().fit(X, 2 * (W % 2) + rng.standard_normal(480), W=W)
    assert found.coordinate_test().p_value[0] > 0.01


@PARTIAL
def test_a_stream_adjusts_as_fit_does(cls):
    X, y, W = confounded()
    W = pd.DataFrame({"edged": W, "age": (8 * X[:, 3]).round(), "sex": X[:, 4] > 0})
    stream = cls(1, slice_edges=[1, 3], w_slice_edges=[[-1, 1], None, None])
    for rows in np.array_split(y.argsort(), 4):
        stream.partial_fit(X[rows], y[rows], W=W.iloc[rows])
    whole = clone(stream).fit(X, y, W=W)
    assert_same_fit(stream, whole, 1e-7)
    assert_allclose(stream.dimension_test().statistic, whole.dimension_test().statistic, rtol=1e-6)
    with pytest.raises(ValueError, match="adjust has changed"):
        stream.set_params(adjust=False).partial_fit(X, y, W=W)


@pytest.mark.parametrize("link", [np.positive, np.square])
def test_partial_save_with_a_few_rows_in_each_level(link):
    X, y, _ = make_data(1000, 6)
    W = np.random.default_rng(1).integers(300, size=1000)
    y, X[:, 1] = y - X[:, 0] + link(X[:, 0]) + np.sin(W), X[:, 1] + np.sin(W)
    found = fit(csdr.PartialSAVE(), X, y, W.astype(str))
    assert (found.n_components_, found.has_signal_) == (1, True)
    assert csdr.trace_correlation(found.components_, np.eye(6)[0]) > 0.9


def test_more_columns_of_w_than_rows_can_bear():
    X, y, _ = make_data()
    with pytest.raises(ValueError, match="W has too many columns"):
        csdr.PartialSIR().fit(X, y, W=make_data(300, 200, seed=1)[0])

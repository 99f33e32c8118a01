"""ForwardSDR's tests of features and its intervals."""

import numpy as np
import pytest
from nonlinear import make, make_survival
from numpy.testing import assert_allclose
from scipy import stats

import csdr
from csdr import ForwardSDR


def test_for_a_line_they_are_the_t_tests_of_least_squares():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 6)) @ (np.eye(6) + 0.3)
    y = X @ [1, 0.03, 0.06, 0, -0.05, 0.1] + rng.standard_normal(4000)
    centred = X - X.mean(axis=0)
    slopes, (left,), *_ = np.linalg.lstsq(centred, y - y.mean())
    t = np.abs(slopes) / np.sqrt(left / 3993 * np.linalg.inv(centred.T @ centred).diagonal())
    table = ForwardSDR(1).fit(X, y).coordinate_test()
    assert_allclose(np.sqrt(table.statistic[1:]), t[1:], rtol=0.1, atol=0.2)
    assert_allclose(stats.chi2.sf(table.adjusted, table.adjusted_df), table.p_value)


def clustered(seed):
    rng, groups = np.random.default_rng(seed), np.arange(100).repeat(5)
    X, e = (
        rng.standard_normal((100, *k))[groups] + rng.standard_normal((500, *k)) / 2
        for k in ([8], [])
    )
    return X, X[:, 0] + np.sin(X[:, 0]) + e, np.eye(8)[:, :1], {"groups": groups}


def sampled_by_y(seed):
    X, y, B = make("sine", 2000, 10, seed)
    chances = np.where(y > 0.8, 0.8, 0.15)
    kept = np.random.default_rng(seed).random(2000) < chances
    return X[kept], y[kept], B, {"sample_weight": 1 / chances[kept]}


DESIGNS = {
    "curved": lambda seed: (*make("curved", 300, 10, seed), {}),
    "variance": lambda seed: (*make("variance", 300, 10, seed), {}),
    "censored": lambda seed: (*make_survival(300, 10, seed), {}),
    "clustered": clustered,
    "sampled by y": sampled_by_y,
}


@pytest.mark.simulation
@pytest.mark.parametrize("design", DESIGNS)
def test_they_hold_their_level(design):
    rejected, covered = [], []
    for seed in range(50):
        X, y, B, options = DESIGNS[design](seed)
        found, null = ForwardSDR(B.shape[1]).fit(X, y, **options), ~B.any(axis=1)
        p_values = found.coordinate_test().p_value
        assert p_values[~null].min() < 1e-4
        rejected.append(p_values[null] < 0.05)
        if seed < 15:
            bounds = csdr.bootstrap_intervals(found, X, y, random_state=seed, **options)
            covered.append(((bounds.lower <= 0) & (bounds.upper >= 0))[:, null])
    assert 0.01 < np.mean(rejected) < 0.085  # 300 tests or more have a standard error of 0.013
    assert np.mean(covered) > 0.88


def test_groups_of_features_and_dependent_columns():
    X, y, _ = make("product", 500, 10, 0)
    found = ForwardSDR(2).fit(np.column_stack([X, X[:, 9], np.ones(500)]), y)
    table = found.coordinate_test({"null": [5, 6, 7], "real": [1, 5], "most": range(9)})
    assert table.df[:2].tolist() == [6, 4]
    assert table.p_value[0] > 0.01 > table.p_value[1]
    assert "too few features" in table.notes[2]
    assert found.coordinate_test().notes[9:] == ["the others determine it"] * 2 + ["constant"]
    assert "Coordinate" in found.summary()


def test_a_direction_that_is_noise_gets_no_test():
    X, y, _ = make("sine", 500, 10, 0)
    found = ForwardSDR(2).fit(X, y)
    for call in found.coordinate_test, lambda: csdr.bootstrap_intervals(found, X, y):
        with pytest.raises(ValueError, match="each direction to be clear"):
            call()
    assert "Coordinate" not in found.summary()


@pytest.mark.simulation
def test_a_column_that_the_link_could_mimic_has_its_true_standard_error():
    statistics = []
    for seed in range(60):
        X, errors = np.split(np.random.default_rng(seed).standard_normal((400, 5)), [4], axis=1)
        X[:, 1] = X[:, 0] ** 2 + X[:, 1] / 3
        statistics.append(
            ForwardSDR(1)
            .fit(X, 2 * X[:, 0] + X[:, 0] ** 3 + errors[:, 0])
            .coordinate_test()
            .statistic[1]
        )
    assert 0.5 < np.mean(statistics) < 1.6  # a chi-square's mean, with a standard error of 0.18

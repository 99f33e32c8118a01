import numpy as np
import pandas as pd
import pytest
from calibration import WITH_TESTS, level_trial
from numpy.testing import assert_allclose
from support import each, fit, make_data

import csdr

X, y, W = make_data()
CURVED = y + X[:, 0] ** 2


@pytest.mark.parametrize("name", WITH_TESTS)
@pytest.mark.simulation
def test_level_on_skewed_x_with_unequal_groups(name):
    rng = np.random.default_rng(0)
    *robust, textbook = np.mean(
        [level_trial(WITH_TESTS[name], "exponential", 500, rng) for _ in range(1000)], axis=0
    )
    assert_allclose(robust, 0.05, atol=0.021)  # three standard errors
    if name in ("SIR", "PartialSIR"):
        assert_allclose(textbook, 0.05, atol=0.021)
    else:
        assert textbook > 0.1


@each(WITH_TESTS)
class TestEveryTest:
    def test_power(self, estimator):
        found = fit(estimator, X, CURVED, W > 0)
        assert found.dimension_test().p_value[0] < 1e-3
        p_values = found.coordinate_test().p_value
        assert p_values[0] < 0.01 < p_values[2:].min()

    def test_invariance(self, estimator):
        weights = np.random.default_rng(0).integers(3, size=300)
        weighted = fit(estimator, X, CURVED, W, weights, weight_type="frequency")
        repeated = fit(
            estimator, *(a.repeat(weights, axis=0) for a in (X * [1, 9, 0.1, -1, 3] + 7, CURVED, W))
        )
        for test in "dimension_test", "coordinate_test":
            assert_allclose(
                getattr(weighted, test)().p_value, getattr(repeated, test)().p_value, atol=1e-9
            )

    def test_dependent_features(self, estimator):
        one_hot = np.eye(3)[np.arange(300) % 3]
        clean = fit(estimator, np.column_stack([X, one_hot[:, :2]]), CURVED, W)
        padded = fit(estimator, np.column_stack([X, one_hot, np.ones(300)]), CURVED, W)
        assert_allclose(padded.dimension_test().p_value, clean.dimension_test().p_value, atol=1e-9)
        single = padded.coordinate_test()
        assert_allclose(single.p_value[:5], clean.coordinate_test().p_value[:5], atol=1e-9)
        assert np.isnan(single.statistic[5:]).all()
        assert_allclose(
            padded.coordinate_test([5, 6, 7]).statistic, clean.coordinate_test([5, 6]).statistic
        )

    def test_shrinkage_leaves_the_tests_alone(self, estimator):
        shrunk, plain = (fit(estimator, X, y, W, shrinkage=k).dimension_test() for k in (0.5, 0))
        assert_allclose(shrunk.p_value, plain.p_value, atol=1e-9)

    def test_too_few_rows(self, estimator):
        wide, response, extra = make_data(30, 50)
        with pytest.raises(ValueError, match="more rows than features"):
            fit(estimator, wide, response, extra).dimension_test()


def test_a_group_statistic_is_the_drop_in_the_trace():
    frame = pd.DataFrame(X, columns=list("abcde"))
    whole, rest = csdr.SIR().fit(frame, y), csdr.SIR().fit(frame[["a", "c", "e"]], y)
    table = whole.coordinate_test({"pair": ["b", 3], "first": "a"})
    assert table.hypothesis == ["pair", "first"]
    assert_allclose(table.statistic[0], 300 * (whole.eigenvalues_.sum() - rest.eigenvalues_.sum()))
    with pytest.raises(ValueError, match=r"groups must name features.*'z'"):
        whole.coordinate_test(["a", "z"])


def test_a_mask_of_features():
    sir = csdr.SIR().fit(X, y)
    assert sir.coordinate_test(np.arange(5) > 1).hypothesis == ["x2 + x3 + x4"]
    for bad in [True, False], [[0, 1], [2, 3]]:
        with pytest.raises(ValueError, match="groups must name features"):
            sir.coordinate_test(bad)


@pytest.mark.parametrize("cls", [csdr.SAVE, csdr.PHD])
def test_rare_values_are_not_missed_by_the_sample_of_rows(cls, monkeypatch):
    rng = np.random.default_rng(0)
    rare = rng.random((12_000, 8)) < np.geomspace(3e-4, 3e-2, 8)
    wide = np.column_stack([rng.standard_normal((12_000, 4)), rare])
    response = wide[:, 0] ** 2 + rng.standard_normal(12_000)
    orders = [rng.permutation(12_000) for _ in range(5)]
    sampled = [cls().fit(wide[rows], response[rows]).dimension_test().p_value for rows in orders]
    monkeypatch.setattr("csdr._design.planning.PROBE_ROWS", 12_000)
    exact = cls().fit(wide, response).dimension_test().p_value
    assert_allclose(np.array(sampled)[:, :2], np.tile(exact[:2], (5, 1)), atol=0.05)


def test_wide_sir_tests_without_the_slices_covariances():
    wide, response, _ = make_data(3000, 130)
    table = csdr.SIR().fit(wide, response).coordinate_test()
    assert table.p_value[0] < 1e-10
    assert 0.4 < table.p_value[1:].mean() < 0.6

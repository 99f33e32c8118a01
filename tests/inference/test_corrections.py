"""For each correction of a null law or of the dimension's rule, the case that needs it."""

import numpy as np
import pytest
from models import HELD_OUT
from support import make_data

import csdr

pytestmark = pytest.mark.simulation


def level(p_value, runs):
    rng = np.random.default_rng(0)
    return np.mean([p_value(rng) < 0.05 for _ in range(runs)])


def test_few_rows_for_the_columns():
    def p_value(rng):
        sir = csdr.SIR(1, shrinkage=0).fit(rng.standard_normal((40, 18)), rng.random(40))
        return sir.dimension_test(max_dimension=0).p_value[0]

    assert 0.03 < level(p_value, 1500) < 0.07


def test_groups_that_differ_in_spread():
    groups = np.arange(400) % 4

    def p_value(rng):
        X = rng.standard_normal((400, 4)) * (1 + 9 * (groups == 0))[:, np.newaxis]
        partial = csdr.PartialSIR(1).fit(X, rng.random(400), W=groups)
        return partial.dimension_test(max_dimension=0).p_value[0]

    assert 0.03 < level(p_value, 1500) < 0.07


def test_one_skewed_feature():
    def p_value(rng):
        X = np.column_stack([rng.standard_normal(300), rng.exponential(size=300)])
        hessian = csdr.PHD(1).fit(X, X[:, 0] ** 2 + 0.5 * rng.standard_normal(300))
        return hessian.coordinate_test([1]).p_value[0]

    assert 0.03 < level(p_value, 2000) < 0.07


def test_many_rows_do_not_turn_the_shape_of_x_into_directions():
    rng = np.random.default_rng(0)
    samples = [HELD_OUT["noise_5"](100_000, rng) for _ in range(3)]
    assert [csdr.SIR().fit(X, y).n_components_ for X, y, *_ in samples] == [1, 1, 1]


def test_repeats_do_not_hide_that_x_fits_anything():
    (X, _, noise), repeats = make_data(30, 50), np.full(30, 20)
    sir = csdr.SIR(weight_type="frequency", n_slices=5).fit(X, noise, sample_weight=repeats)
    assert sir.has_signal_ is None
    with pytest.raises(ValueError, match="more rows than features"):
        sir.dimension_test()


@pytest.mark.parametrize("cls", [csdr.SAVE, csdr.PHD])
def test_many_skewed_features(cls):
    def p_value(rng):
        found = cls(1).fit(rng.exponential(size=(2000, 30)), rng.standard_normal(2000))
        return found.dimension_test(max_dimension=0).p_value[0]

    assert 0.02 < level(p_value, 400) < 0.07


def test_correlated_heavy_tails_get_no_p_value():
    X, y, _ = make_data(1000)
    X[:, 1:4] = np.exp(
        0.7 * (0.3 * X[:, 1:4] + np.random.default_rng(1).standard_normal((1000, 1)))
    )
    table = csdr.SAVE().fit(X, y).coordinate_test({"together": [1, 2, 3], "alone": 1})
    assert np.isnan(table.p_value).tolist() == [True, False]
    assert "one at a time" in table.notes[0]

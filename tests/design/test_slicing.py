import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracles import baseline
from support import make_data

import csdr
from csdr._data.targets import Given, read_targets
from csdr._design.design import Rules
from csdr._design.kernels import KERNELS
from csdr._design.slicing import envelope_design
from csdr._native import _quantiles

PAPER = Rules(KERNELS["sir"], 10, n_nested_slices=3)
LAWS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "ties": lambda rng, n: rng.poisson(6, n).astype(float),
    "zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
    "signed zeros": lambda rng, n: np.round(rng.standard_normal(n)),
    "wild": lambda rng, n: rng.standard_cauchy(n) ** 51,
    "offset": lambda rng, n: 1e9 + rng.random(n) * 1e-4,
    "sorted": lambda rng, n: np.arange(float(n)),
}


def labels(values, weights, n_slices):
    return _quantiles.label(values, _quantiles.slice_edges(values, weights, n_slices))


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("n", [2, 11, 25, 150, 5000, 140_000])
def test_cuts_match_the_baseline(law, n):
    values = LAWS[law](np.random.default_rng(n), n)
    for n_slices in 2, 3, 10, 16, 17, 100:
        assert_array_equal(labels(values, None, n_slices), baseline.slice_labels(values, n_slices))


@given(st.sampled_from(list(LAWS)), st.integers(2, 400), st.integers(2, 30), st.integers(0, 2**32))
def test_weights_cut_as_repeats(law, n, n_slices, seed):
    rng = np.random.default_rng(seed)
    values, weights = LAWS[law](rng, n), rng.integers(4, size=n) + (np.arange(n) == 0)
    expected = baseline.slice_labels(values.repeat(weights), n_slices)
    assert_array_equal(labels(values, 1.0 * weights, n_slices).repeat(weights), expected)
    assert_array_equal(labels(values, 0.1 * weights, n_slices).repeat(weights), expected)


@pytest.mark.parametrize("law", LAWS)
def test_quantiles_match_numpy(law):
    rng = np.random.default_rng(0)
    values, weights = LAWS[law](rng, 999), 1.0 + rng.integers(3, size=999)
    expected = np.quantile(
        values, (np.arange(32) + 0.5) / 32, weights=weights, method="inverted_cdf"
    )
    assert_array_equal(_quantiles.quantiles(values[np.newaxis], weights, 32), [expected])


@pytest.mark.parametrize(("n", "n_w_slices"), [(150, 2), (250, 3)])
def test_joint_slices_match_the_baseline(n, n_w_slices):
    _, y, W, _ = csdr.datasets.make_paper_model(2, n, random_state=0)
    design = envelope_design(read_targets(Given(y, W), n), PAPER, 9)
    for ours, theirs in zip(
        design.layout[1:4], baseline.make_slices(y, W, 10, n_w_slices), strict=True
    ):
        assert_array_equal(ours[design.cells], theirs)


def test_many_w_columns_keep_those_that_bear_on_y():
    _, y, _ = make_data()
    W = np.random.default_rng(1).standard_normal((300, 20))
    targets = read_targets(Given(y + 3 * W[:, 17], W), 300)
    design = envelope_design(targets, PAPER, 5)
    assert 300 / (design.layout.joint.max() + 1) >= 5
    assert "Column 17 of W" in [variable.name for variable in design.cell_slices.w]


def test_a_value_on_a_given_edge_goes_below_it():
    X, _, _ = make_data(9, 2)
    fit = csdr.SIR(1, slice_edges=[2, 4.5]).fit(X, np.arange(9))
    assert_array_equal(fit.slice_weights_["y"], [3, 2, 4])


def test_several_responses_are_cut_inside_each_other():
    X, y, W = make_data(360)
    inner = baseline.make_slices(W, y, n_w_slices=3, n_nested_slices=3).joint
    together = csdr.SIR(2, n_slices=9).fit(X, np.column_stack([y, W]))
    assert_array_equal(together.components_, csdr.SIR(2, n_slices=None).fit(X, inner).components_)


@given(st.lists(st.integers(-3, 40), min_size=24, max_size=200), st.integers(2, 12))
def test_sorted_values_give_the_same_edges_and_quantiles(numbers, count):
    values = np.array(numbers, float).clip(0, 30)
    ordered, ones = np.sort(values), np.ones(len(values))
    assert_array_equal(*(_quantiles.slice_edges(ordered, w, count) for w in (None, ones)))
    assert_array_equal(
        _quantiles.quantiles(ordered[np.newaxis], None, count),
        _quantiles.quantiles(values[np.newaxis], ones, count),
    )

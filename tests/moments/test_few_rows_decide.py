"""Rare indicators, wild values and small slices must not decide a fit."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import baseline
from sklearn.base import clone
from support import ESTIMATORS, SLICED, assert_same_fit, each, extras, fit, make_data

import csdr

SECOND_ORDER = {
    name: estimator
    for name, estimator in ESTIMATORS.items()
    if any(part in name.lower() for part in ("save", "phd", "directional"))
}
X, y, W = make_data(1000, 8)
BOWL = X[:, 0] ** 2 + y - X[:, 0]


def with_indicators(X, counts, rng):
    X = X.copy()
    for j, count in enumerate(counts, 1):
        X[:, -j] = rng.permutation(len(X)) < count
    return X


@each(SECOND_ORDER)
@pytest.mark.parametrize("counts", [[1], [3], [2, 5, 12, 40]], ids=str)
def test_rare_indicators_do_not_hide_the_signal(estimator, counts):
    rng, right = np.random.default_rng(0), 0
    for _ in range(10):
        found = fit(estimator, with_indicators(X, counts, rng), BOWL, W, n_components="auto")
        assert found.has_signal_
        assert abs(found.components_[0, 0]) > 0.9
        right += found.n_components_ == 1
    assert right >= 8


def test_the_means_of_a_rare_column_stand_for_its_variances():
    rare = with_indicators(X, [5], np.random.default_rng(0))
    Z, root = baseline.standardize(rare, np.ones(1000))
    labels, axis = baseline.slice_labels(BOWL, 10), root[-1] / np.linalg.norm(root[-1])
    kernel, part = 0, np.outer(axis, axis)
    for own in (Z[labels == h] for h in range(10)):
        gap, mean = np.cov(own.T, ddof=0) - np.eye(8), part @ own.mean(axis=0)
        kernel += (np.linalg.matrix_power(gap - part @ gap @ part, 2) + np.outer(mean, mean)) / 10
    assert_allclose(csdr.SAVE().fit(rare, BOWL).eigenvalues_, np.linalg.eigvalsh(kernel)[::-1])


def test_a_rare_indicator_that_matters_is_found():
    rare = with_indicators(X, [80], np.random.default_rng(0))
    found = csdr.SAVE().fit(rare, 5 * rare[:, -1] + y - X[:, 0])
    assert (found.n_components_, found.has_signal_) == (1, True)
    assert abs(np.corrcoef(found.transform(rare)[:, 0], rare[:, -1])[0, 1]) > 0.95


@pytest.mark.parametrize("cls", [csdr.SAVE, csdr.PHD])
@pytest.mark.simulation
def test_tests_keep_their_level_beside_rare_indicators(cls):
    def trial(rng):
        X = with_indicators(rng.standard_normal((400, 6)), [2, 8], rng)
        found = cls().fit(X, X[:, 0] ** 2 + 0.3 * rng.standard_normal(400))
        return found.dimension_test(max_dimension=1).p_value < 0.05

    rng = np.random.default_rng(0)
    power, level = np.mean([trial(rng) for _ in range(400)], axis=0)
    assert power > 0.99
    assert 0.02 < level < 0.08


def test_every_route_knows_a_rare_indicator():
    rare = with_indicators(X, [3], np.random.default_rng(0))
    save = csdr.SAVE(1, slice_edges=np.quantile(BOWL, np.arange(1, 10) / 10))
    expected, stream = clone(save).fit(rare, BOWL), clone(save)
    for rows in np.split(np.arange(1000), 10):
        stream.partial_fit(rare[rows], BOWL[rows])
    assert_same_fit(stream, expected)
    assert_same_fit(clone(save).fit(da.from_array(rare, 300), BOWL), expected)
    assert csdr.permutation_test(save, rare, BOWL, random_state=0).p_value[0] < 0.01
    assert csdr.ladle(save, rare, BOWL, random_state=0).dimension == 1
    assert csdr.bootstrap_intervals(save, rare, BOWL, random_state=0).least_correlation > 0.95


@pytest.mark.parametrize("cls", [csdr.SAVE, csdr.DirectionalRegression])
@pytest.mark.parametrize(("n", "p", "n_slices"), [(100, 50, 10), (60, 30, 10), (200, 10, 50)])
@pytest.mark.simulation
def test_small_slices_find_nothing_in_noise(cls, n, p, n_slices):
    rng = np.random.default_rng(0)
    fits = [
        cls(n_slices=n_slices).fit(rng.standard_normal((n, p)), rng.random(n)) for _ in range(150)
    ]
    assert np.mean([found.has_signal_ for found in fits]) < 0.08
    assert max(found.n_components_ for found in fits) < 4


def test_directional_regression_tests_the_means_too():
    """A shift between two equal classes leaves their second moments equal."""
    classes = np.arange(1000) % 2
    found = csdr.DirectionalRegression().fit(X + np.outer(classes, np.eye(8)[0]), classes)
    assert (found.n_components_, found.has_signal_) == (1, True)


@each(ESTIMATORS, but=(csdr.SoftEnvelopeSDR, csdr.ForwardSDR))
@pytest.mark.parametrize("codes", [[9999], [-999] * 30, [9999, -9999]], ids=["one", "many", "both"])
def test_a_wild_value_is_named(estimator, codes):
    dirty = pd.DataFrame(X.copy(), columns=list("abcdefgh"))
    dirty.loc[7 : 6 + len(codes), "a"] = codes
    with pytest.warns(UserWarning, match=r"999 in column 'a', so far from the other values"):
        fit(estimator, dirty, y, W)


@each(SLICED)
def test_a_wild_value_is_named_in_a_stream_and_on_dask(estimator):
    dirty, stream = X.copy(), clone(estimator)
    dirty[-1, 2] = 9999
    stream.partial_fit(dirty[:-1], y[:-1] > 0, **extras(stream, W[:-1] > 0))
    with pytest.warns(UserWarning, match="9999 in column 2"):
        stream.partial_fit(dirty[-1:], y[-1:] > 0, **extras(stream, W[-1:] > 0)).transform(X)
    with pytest.warns(UserWarning, match="9999 in column 2"):
        fit(estimator, da.from_array(dirty, 300), y, W)


def test_rare_and_skewed_columns_are_not_wild():
    rng = np.random.default_rng(0)
    columns = with_indicators(X, [1, 3, 50], rng)
    columns[:, 1], columns[:, 2] = np.exp(X[:, 1]), np.exp(X[:, 2]) * (rng.random(1000) < 0.1)
    with warnings.catch_warnings(action="error"):
        csdr.SIR().fit(columns, y)

"""Classes and sites that are coded as numbers, and measurements that look like them."""

from functools import partial

import accuracy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from support import ESTIMATORS, SLICED, WITH_W, assert_same_fit, each, extras, fit, make_data

import csdr

X, y, W = make_data(2000)
CLASSES, SITES = np.random.default_rng(1).integers([20, 8], size=(2000, 2)).T
SHIFTED = X + np.outer(CLASSES % 2, [3, 0, 0, 0, 0]) + np.outer(SITES % 2, [0, 2, 0, 0, 0])
SELECTING = {
    "bootstrap": csdr.TwoStageSDR(n_bootstrap=9, xi=[0.5], random_state=0),
    "loo": csdr.TwoStageSDR(1, selection="loo", nu=[2], xi=[0.5]),
}


@each(ESTIMATORS | SELECTING, but=csdr.PHD)
@pytest.mark.parametrize("n_components", [2, "auto"])
def test_codes_are_their_text(estimator, n_components):
    found, expected = (
        fit(estimator, SHIFTED, CLASSES.astype(kind), SITES.astype(kind), n_components=n_components)
        for kind in (int, str)
    )
    assert_same_fit(found, expected)


@each(ESTIMATORS, only=WITH_W)
def test_sites_with_gaps_beside_a_measurement(estimator):
    gaps = np.arange(2000) < 100
    numbers = np.column_stack([np.where(gaps, np.nan, SITES), W])
    text = np.column_stack([np.where(gaps, None, SITES.astype(str)), W])
    assert_same_fit(fit(estimator, SHIFTED, y, numbers), fit(estimator, SHIFTED, y, text))


@each(SLICED)
def test_streams_of_codes(estimator):
    stream = clone(estimator)
    for rows in np.split(np.arange(2000), [30, 700]):
        stream.partial_fit(SHIFTED[rows], CLASSES[rows], **extras(stream, SITES[rows]))
    assert_same_fit(stream, fit(estimator, SHIFTED, CLASSES.astype(str), SITES.astype(str)))


@each(SLICED)
def test_an_increasing_function_of_codes(estimator):
    assert_same_fit(
        fit(estimator, SHIFTED, np.log1p(CLASSES), SITES / 7),
        fit(estimator, SHIFTED, CLASSES, SITES),
    )


def test_a_few_rare_classes_do_not_merge_the_others():
    classes = np.where(np.arange(2000) < 3, 20, CLASSES)
    assert len(csdr.SAVE().fit(X, classes).slice_weights_["y"]) == 21


def test_counts_and_a_given_number_of_slices_are_merged():
    counts = np.random.default_rng(0).poisson(9, 2000)
    assert len(csdr.SAVE().fit(X, counts).slice_weights_["y"]) <= 10
    assert_allclose(csdr.SIR(n_slices=10).fit(X, CLASSES).slice_weights_["y"], 200, rtol=0.2)


@pytest.mark.parametrize("kind", accuracy.MEASUREMENTS)
def test_measurements_lose_no_accuracy(kind):
    rng, trial = np.random.default_rng(0), partial(accuracy.codes_trial, kind, "SIR", 2000, 0.4)
    by_default, merged = np.mean([trial(rng) for _ in range(100)], axis=0)
    assert by_default < 1.05 * merged


@pytest.mark.parametrize("cls", [csdr.SAVE, csdr.DirectionalRegression])
def test_x_decides_whether_very_many_codes_are_measurements(cls):
    X, y, _ = make_data(6000)
    ages, classes = np.floor(60 * y.argsort().argsort() / 6000), np.arange(6000) % 60
    for held in ages, ages.astype(int).astype(str):
        assert_same_fit(cls().fit(X, held), cls(n_slices=10).fit(X, ages))
    X[:, 1] += 3 * np.random.default_rng(0).random(60)[classes]
    assert_same_fit(cls().fit(X, classes), cls(n_slices=None).fit(X, classes))

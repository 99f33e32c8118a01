"""Sampling weights are relative, and a row without weight is not there."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from support import ESTIMATORS, SLICED, assert_same_fit, each, extras, fit, make_data

import csdr

X, y, W = make_data()
SURVEY = np.random.default_rng(0).integers(800, 1600, 300)
SELECTING = {
    "bootstrap": csdr.TwoStageSDR(n_bootstrap=20, xi=[0.2, 0.8], random_state=0),
    "loo": csdr.TwoStageSDR(selection="loo", xi=[0.2, 0.8]),
}


def everything(estimator, X, y, W, weights):
    found = fit(estimator, X, y, W, weights, n_components="auto")
    options = {"sample_weight": weights, "random_state": 0, **extras(estimator, W)}
    results = [found.components_, found.n_samples_, *found.slice_weights_.values()]
    results += [getattr(found, name, 0) for name in ("variability_", "loo_accuracy_")]
    results.append(csdr.bootstrap_intervals(found, X, y, n_bootstrap=9, **options).replicates)
    tests = [name for name in ("dimension_test", "coordinate_test") if hasattr(found, name)]
    results += [getattr(found, name)().p_value for name in tests]
    if not isinstance(found, csdr.SparseSIR | csdr.ForwardSDR):
        results.append(csdr.ladle(found, X, y, n_bootstrap=9, **options).curve)
        results.append(csdr.permutation_test(found, X, y, n_permutations=9, **options).p_value)
    return np.concatenate([np.ravel(result) for result in results])


def response(estimator):
    return y > 0 if estimator is SELECTING["loo"] else y


@each(ESTIMATORS | SELECTING)
class TestEveryResult:
    def test_the_scale_of_the_weights_is_immaterial(self, estimator):
        data = X, response(estimator), W
        expected = everything(estimator, *data, SURVEY)
        for factor in 1 / 1234.5, 1e-30, 1000:
            assert_allclose(everything(estimator, *data, factor * SURVEY), expected, atol=1e-7)

    def test_equal_weights_are_no_weights(self, estimator):
        data = X, response(estimator), W
        expected = everything(estimator, *data, None)
        assert_allclose(everything(estimator, *data, np.full(300, 7)), expected, atol=1e-7)

    @pytest.mark.parametrize("junk", [np.nan, np.inf, 1e140])
    def test_rows_without_weight_may_hold_anything(self, estimator, junk):
        kept = np.arange(300) % 7 > 1
        data = X, 1.0 * response(estimator), W
        dirty = [np.where(kept, values.T, junk).T for values in data]
        expected = everything(estimator, *(values[kept] for values in data), SURVEY[kept])
        for table in dirty[0], pd.DataFrame(dirty[0]).astype({0: object}):
            found = everything(estimator, table, *dirty[1:], SURVEY * kept)
            assert_allclose(found, expected, atol=1e-7)


@each(SLICED)
def test_streams(estimator):
    def streamed(weights):
        stream = clone(estimator)
        for rows in np.split(np.arange(300), 3):
            options = extras(stream, W[rows] > 0)
            stream.partial_fit(X[rows], y[rows] > 0, sample_weight=weights[rows], **options)
        return stream

    weights = SURVEY * (np.arange(300) > 120)
    expected = fit(estimator, X, y > 0, W > 0, weights / 3.5)
    assert_same_fit(streamed(weights), expected)
    assert_allclose(streamed(weights).n_samples_, expected.n_samples_)


def test_whole_survey_weights_do_not_turn_noise_into_signal():
    assert not csdr.SIR().fit(X, np.sin(np.arange(300)), sample_weight=SURVEY).has_signal_


def test_frequencies_must_be_whole():
    with pytest.raises(ValueError, match="must hold whole numbers"):
        csdr.SIR(weight_type="frequency").fit(X, y, sample_weight=SURVEY / 7)


def test_a_stream_keeps_its_kind_of_weight():
    stream = csdr.SIR().partial_fit(X, y > 0, sample_weight=SURVEY)
    with pytest.raises(ValueError, match="weight_type has changed"):
        stream.set_params(weight_type="frequency").partial_fit(X, y > 0, sample_weight=SURVEY)

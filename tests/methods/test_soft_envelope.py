"""The soft envelope's claims, in small. benchmarks/accuracy.py has them in full."""

from functools import partial

import accuracy
import numpy as np
import pytest
from models import HELD_OUT, NEEDS_SAVE
from support import ESTIMATORS, assert_same_fit, each, fit, make_data

import csdr
from csdr._moments import scan
from csdr.datasets import make_paper_model


def average(trial, runs):
    rng = np.random.default_rng(0)
    return np.mean([trial(rng) for _ in range(runs)], axis=0)


def error_ratio(model, n, runs, kernel="sir"):
    soft, direct = average(partial(accuracy.soft_trial, model, n, kernel), runs)
    return soft / direct


@pytest.mark.parametrize("model", [1, 2])
def test_the_papers_models(model):
    assert error_ratio(partial(accuracy.paper, model), 150, 100) < 0.55


@pytest.mark.parametrize("name", HELD_OUT)
@pytest.mark.simulation
def test_w_never_hurts(name):
    assert error_ratio(HELD_OUT[name], 1000, 80, "save" if name in NEEDS_SAVE else "sir") <= 1.1


@pytest.mark.parametrize("name", ["lognormal_factor", "mixed_20", "two_mediators", "sign_switch"])
def test_w_helps(name):
    assert error_ratio(HELD_OUT[name], 400, 20) < 0.4


@pytest.mark.parametrize("by_y", [False, True])
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_missing_w(share, by_y):
    assert (
        error_ratio(partial(accuracy.with_gaps, partial(accuracy.paper, 1), share, by_y), 300, 50)
        < 1
    )


def test_the_error_goes_to_zero():
    X, y, W, basis = make_paper_model(2, 100_000, random_state=0)
    assert csdr.trace_correlation(csdr.SoftEnvelopeSDR().fit(X, y, W=W).components_, basis) > 0.9999


def test_features_in_chunks_equal_features_at_once(monkeypatch):
    data = make_data(20_000)
    whole = fit(csdr.SoftEnvelopeSDR(2), *data)
    monkeypatch.setattr(scan, "FEATURE_CHUNK", 1)
    assert_same_fit(fit(csdr.SoftEnvelopeSDR(2), *data), whole)


@pytest.mark.parametrize(("kernel", "direct"), [("sir", csdr.SIR), ("save", csdr.SAVE)])
def test_without_w_or_a_prior_it_warns_and_is_direct(kernel, direct):
    X, y, _ = make_data()
    with pytest.warns(UserWarning, match="no W"):
        assert_same_fit(
            csdr.SoftEnvelopeSDR(kernel=kernel, shrinkage=0).fit(X, y), direct().fit(X, y)
        )


def test_several_responses():
    X, y, W = make_data(1000, 8)
    found = csdr.SoftEnvelopeSDR().fit(X, np.column_stack([y, X[:, 3] + W - 0.5 * X[:, 1]]), W=W)
    assert found.n_components_ == 2
    assert csdr.trace_correlation(found.components_, np.eye(8)[[0, 3]]) > 0.99


@pytest.mark.parametrize("d", range(6))
def test_the_dimension_is_found_as_n_grows(d):
    assert average(partial(accuracy.dimension_trial, d, 10_000), 10).min() >= 0.9


@each(ESTIMATORS)
@pytest.mark.simulation
def test_with_no_signal_one_component_is_kept(estimator):
    def trial(rng):
        X, y, W = rng.exponential(size=(600, 5)), rng.standard_normal(600), rng.standard_normal(600)
        found = fit(estimator, X, y, W, n_components="auto")
        return found.n_components_ == 1 and found.has_signal_ is False

    assert average(trial, 60) >= 0.85
    X, y, W = make_data()
    assert fit(estimator, X, np.exp(y), W, n_components="auto").has_signal_ is True

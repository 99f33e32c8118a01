"""The learned prior: against its oracle, and what it is for."""

import dask.array as da
import numpy as np
import pytest
import real
import tasks
from accuracy import error
from models import HELD_OUT, TUNING
from numpy.testing import assert_allclose
from oracles.soft_envelope import soft_envelope
from sklearn.base import clone
from support import SHARED, assert_same_directions, assert_same_fit, each, extras, fit, make_data

import csdr
from csdr.datasets import make_paper_model

LEARNED = {
    "SIR": csdr.SIR(1, shrinkage="learned"),
    "CUME": csdr.CUME(1, shrinkage="learned"),
    "TwoStageSDR": csdr.TwoStageSDR(1, nu=3, xi=0.4, shrinkage="learned"),
    "SoftEnvelopeSDR": csdr.SoftEnvelopeSDR(1),
}


def uneven(n, rng, p=30):
    """Correlated columns, of which two matter."""
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    W, basis = rng.standard_normal(n), np.eye(p)[:, 0] + np.eye(p)[:, 1]
    return X, X @ basis + W + rng.standard_normal(n), W, basis


def with_gaps(n, rng):
    X, y, W, basis = make_paper_model(2, n, random_state=rng)
    return X, y, np.where(rng.random(W.shape) < 0.2, np.nan, W), basis


def switched(n, rng):
    X, y, W, basis = HELD_OUT["sign_switch"](n, rng)
    return X, y, W.astype(float) + 0.1 * rng.standard_normal(W.shape), basis


MODELS = {"uneven": uneven, "gaps": with_gaps, "switched": switched} | {
    name: (TUNING | HELD_OUT)[name]
    for name in ("oscillating", "binary", "noise_5", "curved_distractor", "heavy_tailed")
}


@pytest.mark.parametrize("learned", [True, False])
@pytest.mark.parametrize("n", [61, 401])
@pytest.mark.parametrize("name", MODELS)
def test_against_the_oracle(name, n, learned):
    X, y, W, basis = MODELS[name](n, np.random.default_rng(0))
    d, W = basis.reshape(len(basis), -1).shape[1], W.reshape(n, -1)
    for extra in [W, None][: 1 + learned]:
        values, directions = soft_envelope(X, y, extra, d, learned)
        soft = csdr.SoftEnvelopeSDR(d, shrinkage="auto" if learned else 0)
        soft.fit(X, y, W=np.zeros(n) if extra is None else extra)
        assert_same_directions(soft.components_, directions, 1e-5)
        assert_allclose(soft.eigenvalues_[:d], values[:d], rtol=1e-4)
        assert_allclose(soft.transform(X).std(axis=0), 1)


@each(LEARNED)
def test_it_gains_where_effects_are_uneven(estimator):
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        X, y, W, basis = uneven(100, rng)
        errors.append([error(fit(estimator, X, y, W, shrinkage=s), basis) for s in ("learned", 0)])
    learned, plain = np.mean(errors, axis=0)
    assert learned < 0.5 * plain


@each(LEARNED)
def test_units_and_the_order_of_columns_change_nothing(estimator):
    rng = np.random.default_rng(0)
    (X, y, W, _), order = uneven(120, rng), rng.permutation(30)
    moved = ((X + 100) * 10 ** rng.uniform(-6, 6, 30) * rng.choice([-1, 1], 30))[:, order]
    expected = fit(estimator, X, y, W).transform(X)
    assert_allclose(fit(estimator, moved, y, W).transform(moved), expected, atol=1e-7)


@each(LEARNED)
def test_with_more_columns_than_rows_new_rows_are_still_ranked(estimator):
    X, y, W, basis = uneven(1060, np.random.default_rng(0), 200)
    scores = fit(estimator, X[:60], y[:60], W[:60]).transform(X[60:])
    assert np.corrcoef(scores[:, 0], X[60:] @ basis)[0, 1] > 0.8


def test_a_line_in_the_least_axes_is_not_starved():
    rng = np.random.default_rng(0)
    parts = rng.standard_normal((1100, 20))
    X = parts * np.geomspace(1, 1e-4, 20) @ rng.standard_normal((20, 40))
    y = parts[:, 17] + 0.01 * rng.standard_normal(1100)
    found = csdr.SoftEnvelopeSDR(1).fit(X[:100], y[:100], W=rng.random(100))
    assert np.corrcoef(found.transform(X[100:])[:, 0], y[100:])[0, 1] > 0.9995


@each(LEARNED, but=csdr.SoftEnvelopeSDR)
def test_streams_and_tests(estimator):
    X, y, W, _ = uneven(300, np.random.default_rng(0))
    y, W, stream = np.digitize(y, [-1, 1]), W > 0, clone(estimator)
    for rows in np.split(np.arange(300), 3):
        stream.partial_fit(X[rows], y[rows], **extras(stream, W[rows]))
    assert_same_fit(stream, fit(estimator, X, y, W))
    if isinstance(estimator, csdr.SIR):
        assert_allclose(
            stream.coordinate_test().p_value, csdr.SIR(1).fit(X, y).coordinate_test().p_value
        )


@pytest.mark.parametrize(
    "estimator", [csdr.SAVE(), csdr.TwoStageSDR(kernel="dr"), csdr.SoftEnvelopeSDR(kernel="save")]
)
def test_second_moments_refuse_it(estimator):
    with pytest.raises(ValueError, match="second moments"):
        fit(estimator, *make_data(), shrinkage="learned")


@pytest.mark.parametrize("n", [80, 2000])
@pytest.mark.parametrize("codes", [[9999], [-999] * 5, [9999, -9999, 999], [60]])
def test_the_soft_envelope_survives_wild_values(codes, n):
    X, y, W = make_data(n)
    dirty = X.copy()
    dirty[7 : 7 + len(codes), 0] = codes
    with pytest.warns(UserWarning, match="in column 0, far from"):
        found, on_dask = (
            csdr.SoftEnvelopeSDR(1).fit(held, y, W=W) for held in (dirty, da.from_array(dirty, 70))
        )
    dirty[7 : 7 + len(codes), 0] = np.delete(X[:, 0], range(7, 7 + len(codes))).mean()
    assert_same_fit(found, csdr.SoftEnvelopeSDR(1).fit(dirty, y, W=W))
    assert_same_fit(found, on_dask)


@pytest.mark.filterwarnings("error::UserWarning")
def test_long_tails_and_rare_columns_are_not_wild():
    (X, y, W), rng = make_data(5000), np.random.default_rng(1)
    X[:, 1], X[:, 2] = np.exp(1.5 * X[:, 1]), np.exp(X[:, 2]) * (rng.random(5000) < 0.05)
    X[:, 3], X[:, 4] = np.arange(5000) < 3, rng.standard_t(3, 5000)
    assert_allclose(csdr.SoftEnvelopeSDR(1).fit(X, y, W=W).mean_, X.mean(axis=0))


@each(LEARNED)
def test_intervals_do_not_share_the_bias_of_the_prior(estimator):
    X, y, W, _ = uneven(200, np.random.default_rng(0), 10)
    learned, plain = (
        csdr.bootstrap_intervals(fit(estimator, X, y, W, shrinkage=s), X, y, W=W, random_state=0)
        for s in ("learned", 0)
    )
    length = (X @ learned.estimate[0]).std()
    bias = np.linalg.norm(learned.estimate / length - plain.estimate)
    assert np.linalg.norm((learned.replicates / length - plain.replicates).mean(axis=0)) < bias / 3


@pytest.mark.skipif(not (SHARED / "tasks").exists(), reason="the real tasks are absent")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.simulation
def test_it_beats_ridge_on_real_tasks():
    methods = {name: real.METHODS[name] for name in ("Ridge", "Soft")}
    assert tasks.ratios(tasks.regrets(tasks.load(), methods, count=3), "Ridge")["Soft"] < 0.8

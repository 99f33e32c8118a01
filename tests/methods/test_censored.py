import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from accuracy import error
from nonlinear import make_survival
from numpy.testing import assert_allclose
from support import ESTIMATORS, SHARED, assert_same_directions, assert_same_fit, each, fit

import csdr
from csdr._analysis.scoring import concordance
from csdr._data.variables import read_variables

X, Y, BASIS = make_survival(400, 6, 0)
TIED = csdr.censored(np.log(Y["time"]).round(1), Y["event"])
W = np.log(Y["time"]) + np.random.default_rng(1).standard_normal(400)
TAKERS = {"CPSIR": csdr.CPSIR(2), "SoftEnvelopeSDR": csdr.SoftEnvelopeSDR(2)}


def plain_cpsir(X, time, event):
    values, vectors = np.linalg.eigh(np.cov(X.T))
    root = vectors / np.sqrt(values) @ vectors.T
    Z, order = (
        (X - X.mean(axis=0)) @ root,
        np.flatnonzero(event)[time[event].argsort(kind="stable")],
    )
    times, m = time[order], len(order)
    width, kernel = m / 2 * (4 / (3 * len(X))) ** 0.2, 0
    for j, row in enumerate(order, 1):
        at_risk = Z[time >= time[row]].mean(axis=0)
        first, last = times[int(max(1, j - width)) - 1], times[int(min(m, j + width)) - 1]
        near = Z[order][(times >= first) & (times <= last)].mean(axis=0)
        kernel += np.outer(Z[row] - at_risk, near - at_risk)
    _, values, vectors = np.linalg.svd(kernel)
    return values, vectors @ root


@pytest.mark.parametrize("y", [Y, TIED], ids=["distinct", "tied"])
def test_cpsir_against_a_plain_loop(y):
    (values, directions), found = plain_cpsir(X, y["time"], y["event"]), csdr.CPSIR(6).fit(X, y)
    assert_allclose(found.eigenvalues_, values)
    assert_same_directions(found.components_, directions)


def test_cpsir_resamples_as_a_plain_loop_does():
    rng, replicates = np.random.default_rng(0), []
    found = csdr.bootstrap_intervals(csdr.CPSIR(1), X, TIED, n_bootstrap=20, random_state=0)
    for rows in np.sort(rng.integers(400, size=(20, 400))):
        first = plain_cpsir(X[rows], TIED["time"][rows], TIED["event"][rows])[1][0]
        replicates.append(first * (400 / 399) ** 0.5 * np.sign(first @ found.estimate[0]))
    assert_allclose(found.standard_error[0], np.std(replicates, axis=0, ddof=1))


@pytest.mark.skipif(not (SHARED / "references").exists(), reason="the references are absent")
def test_cpsir_against_orthodr():
    known = json.loads((SHARED / "references" / "cpsir_pbc.json").read_text())
    found = csdr.CPSIR(11).fit(known["X"], csdr.censored(known["time"], known["event"]))
    assert_allclose(found.eigenvalues_, known["values"], rtol=0, atol=1e-8)
    assert_same_directions(found.components_, np.transpose(known["vectors"]))


@each(TAKERS)
class TestBoth:
    def test_the_censoring_adds_no_direction(self, estimator):
        X, y, basis = make_survival(2000, 10, 0)
        found = fit(estimator, X, y, np.zeros(2000), n_components="auto")
        assert found.n_components_ == 2
        assert error(found, basis) < 0.4 * error(csdr.SIR(2).fit(X, y["time"]), basis)
        assert np.corrcoef(found.transform(X)[:, 0], np.log(y["time"]))[0, 1] > 0.5

    def test_only_the_order_of_the_times_counts(self, estimator):
        days = pd.to_timedelta(np.exp(TIED["time"]), unit="D")
        renamed = np.array(
            list(zip(TIED["event"], TIED["time"], strict=True)), [("dead", "?"), ("t", "f8")]
        )
        for y in csdr.censored(days, pd.Series(TIED["event"] * 1)), renamed:
            assert_same_fit(fit(estimator, X, y, W), fit(estimator, X, TIED, W))

    def test_weights(self, estimator):
        repeats = np.arange(400) % 4
        repeated = fit(estimator, *(own.repeat(repeats, axis=0) for own in (X, TIED, W)))
        assert_same_fit(fit(estimator, X, TIED, W, repeats, weight_type="frequency"), repeated)
        assert_same_fit(*(fit(estimator, X, TIED, W, k * repeats) for k in (1, 1200.5)))

    @pytest.mark.parametrize("n", [400, 10_400])
    def test_intervals(self, estimator, n):
        rng = np.random.default_rng(0)
        X, W = rng.standard_normal((n, 5)), rng.standard_normal(n)
        time, followed = np.exp([X[:, 0] + W / 2, X[:, 0] / 2 + 1]) * rng.exponential(size=(2, n))
        y = csdr.censored(np.minimum(time, followed), time <= followed)
        fitted = fit(estimator, X, y, W, n_components=1)
        found = csdr.bootstrap_intervals(fitted, X, y, W=W, n_bootstrap=100, random_state=0)
        assert np.abs((found.estimate - np.eye(5)[0]) / found.standard_error).max() < 3.5
        assert 0.7 < found.standard_error[0, 1:].mean() * n**0.5 < 2.5

    def test_no_event(self, estimator):
        with pytest.raises(ValueError, match="no event"):
            fit(estimator, X, csdr.censored(Y["time"], np.zeros(400)), W)


def test_the_soft_envelope_is_no_worse_than_cpsir():
    samples = [make_survival(400, 6, seed) for seed in range(60)]
    cpsir, soft = (
        np.mean([error(fit(own, X, y, np.zeros(400)), basis) for X, y, basis in samples])
        for own in TAKERS.values()
    )
    assert soft <= cpsir


def test_on_dask():
    lazy = da.from_array(X, 90), da.from_array(TIED, 90)
    soft = TAKERS["SoftEnvelopeSDR"]
    assert_same_fit(fit(soft, *lazy, W), fit(soft, X, TIED, W))
    with pytest.raises(ValueError, match="CPSIR needs X in memory"):
        csdr.CPSIR().fit(*lazy)


@each(ESTIMATORS | {"SDRRegressor": csdr.SDRRegressor()})
def test_the_others_refuse_it(estimator):
    if estimator not in (ESTIMATORS["SoftEnvelopeSDR"], ESTIMATORS["ForwardSDR"]):
        with pytest.raises(ValueError, match=r"SoftEnvelopeSDR.*CPSIR"):
            fit(estimator, X, Y, W)
    if hasattr(estimator, "partial_fit") and not hasattr(estimator, "n_w_slices"):
        with pytest.raises(ValueError, match="y is censored"):
            type(estimator)().partial_fit(X, Y)


def test_time_and_event_as_plain_columns_get_a_warning():
    for y in np.column_stack([Y["time"], Y["event"]]), pd.DataFrame(Y):
        with pytest.warns(UserWarning, match=r"csdr\.censored"):
            csdr.SIR().fit(X, y)


@pytest.mark.parametrize("event", [[1, 2, 2], [0, 1, np.nan], ["dead", "alive", "dead"]])
def test_other_codes_of_events_are_refused(event):
    with pytest.raises(ValueError, match="event must be 0 or 1"):
        csdr.censored([1, 2, 3], event)


def test_concordance():
    time, event, risks = TIED["time"], TIED["event"], X[:, 0].round(1)
    weights = 1.0 + np.arange(400) % 3
    earlier = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = np.outer(weights * event, weights) * earlier
    expected = (pairs * (1 + np.sign(risks[:, None] - risks)) / 2).sum() / pairs.sum()
    assert_allclose(concordance(read_variables(TIED, "y", 400)[0].values, risks, weights), expected)
    found = csdr.did_w_help(csdr.SoftEnvelopeSDR(1), X, Y, W=W, n_repeats=1, random_state=0)
    assert found.metric == "concordance"
    assert min(found.score_with, found.score_without) > 0.75

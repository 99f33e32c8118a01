"""Sampling weights and clusters. `calibration.py designs` has the levels in full."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from calibration import WITH_TESTS, design_coverage_trial, design_trial, link
from designs import clustered
from numpy.testing import assert_allclose
from scipy.stats import chi2
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from support import ESTIMATORS, assert_same_fit, each, extras, fit, make_data

import csdr

X, y, W, GIVEN = clustered(60, 5, lambda x: x + x**2, np.random.default_rng(0))
GROUPS, NOISE = GIVEN["groups"], 0.3 * (y - X[:, 0] - X[:, 0] ** 2)


def average(trial, runs):
    rng = np.random.default_rng(0)
    return np.mean([trial(rng) for _ in range(runs)], axis=0)


def p_values(fitted):
    return np.append(fitted.dimension_test().p_value, fitted.coordinate_test().p_value)


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("name", "design"),
    [
        *((name, "50 cases of weight 5.5 in 1,000") for name in ("SIR", "SAVE", "PHD")),
        ("SIR", "Sampled by X"),
        ("PartialSIR", "Sampled by y"),
        ("SIR", "100 subjects of 5 rows"),
        ("SAVE", "100 unequal subjects, weighted"),
    ],
)
def test_levels(name, design):
    estimator = clone(WITH_TESTS[name]).set_params(n_components="auto")
    no_signal, *_, errs = rates = average(partial(design_trial, estimator, design), 300)
    assert abs(no_signal - 0.05) < 0.038  # three standard errors
    assert np.nanmax(rates) < 0.12
    assert errs < 0.07


@pytest.mark.simulation
def test_the_power_of_a_sandwich_test():
    ill = np.arange(500) < 250

    def trial(rng):
        X = rng.standard_normal((500, 6)) + 0.3 * np.outer(ill, np.eye(6)[0])
        gap = X[ill].mean(axis=0) - X[~ill].mean(axis=0)
        wald = gap @ np.linalg.solve((np.cov(X[ill].T) + np.cov(X[~ill].T)) / 250, gap)
        sir = csdr.SIR().fit(X, ill, sample_weight=np.where(ill, 1, 20.5))
        return np.less([chi2.sf(wald, 6), sir.dimension_test().p_value[0]], 0.05)

    sandwich, ours = average(trial, 300)
    assert 0.5 < sandwich < ours + 0.05


@pytest.mark.simulation
def test_coverage_with_few_clusters():
    rates = average(partial(design_coverage_trial, csdr.SIR(1), "40 subjects of 10 rows"), 200)
    assert rates.min() > 0.9
    assert rates[1] < 0.98


@each(WITH_TESTS, but=csdr.PHD)
def test_weights_in_streams_and_on_dask(estimator):
    (X, y, W), stream = make_data(600), clone(estimator).set_params(n_slices=None)
    y, W, weights = np.digitize(y, [-1, 0, 1]), W > 0, np.exp(X[:, 1]) + (y > 1)
    weights[:200] = 2  # a chunk whose weights are all equal
    whole = fit(stream, X, y, W, weights)
    assert not np.allclose(p_values(whole), p_values(fit(stream, X, y, W)))
    lazy = fit(estimator, da.from_array(X, 200), y, W, weights)
    for rows in np.split(np.arange(600), 3):
        stream.partial_fit(X[rows], y[rows], sample_weight=weights[rows], **extras(stream, W[rows]))
    assert_allclose(p_values(lazy), p_values(whole), atol=1e-8)
    assert_allclose(p_values(stream), p_values(whole), atol=1e-8)


@each(
    ESTIMATORS | {"CPSIR": csdr.CPSIR(), "search": csdr.TwoStageSDR(n_bootstrap=9, random_state=0)}
)
def test_copies_of_rows_in_a_cluster_are_no_evidence(estimator):
    def has_signal(rng):
        rows = np.arange(100).repeat(6)
        X, (y, W) = rng.standard_normal((100, 4))[rows], rng.standard_normal((2, 100))[:, rows]
        fresh = clone(estimator).set_params(n_components="auto")
        return fresh.fit(X, y, groups=rows, **extras(estimator, W)).has_signal_

    assert average(has_signal, 12) < 0.3


@each(WITH_TESTS)
def test_clusters_by_any_name_and_in_any_order(estimator):
    rows, y = np.random.default_rng(0).permutation(300), link(estimator, X[:, 0]) + NOISE
    first, second, third = (
        clone(estimator).fit(
            X[order], y[order], groups=groups[order], **extras(estimator, W[order])
        )
        for order, groups in [
            (slice(None), GROUPS),
            (rows, np.char.add("id ", GROUPS.astype(str))),
            (rows, 2**60 + GROUPS),
        ]
    )
    assert_same_fit(first, fit(estimator, X, y, W))
    assert_allclose([p_values(second), p_values(third)], [p_values(first)] * 2, atol=1e-9)
    assert first.coordinate_test().p_value[0] < 0.02


@pytest.mark.parametrize("copies", [5, 120], ids=["rows", "blocks"])
def test_the_bootstrap_draws_whole_clusters(copies):
    (X, y, _), rows = make_data(100), np.arange(100).repeat(copies)
    alone, repeated = (
        csdr.bootstrap_intervals(
            csdr.SIR(1, n_slices=5), X[own], y[own], groups=groups, random_state=0
        )
        for own, groups in [(slice(None), None), (rows, rows)]
    )
    assert_allclose(repeated.standard_error, alone.standard_error, rtol=0.2)


def test_the_prior_counts_clusters_and_not_rows():
    (X, y, W), rows = make_data(60, 20), np.arange(60).repeat(8)
    y, soft = y + 2 * W, csdr.SoftEnvelopeSDR(1)
    alone = clone(soft).fit(X, y, W=np.zeros(60)).shrinkage_
    told, untold = (
        clone(soft).fit(X[rows], y[rows], W=0 * rows, groups=groups).shrinkage_
        for groups in (rows, None)
    )
    assert abs(told - alone) < 0.1 < alone - untold


def test_permutations_move_whole_clusters():
    def p_value(rng):
        X, y, _, given = clustered(40, 6, lambda x: 0 * x, rng)
        options = {"n_permutations": 39, "max_dimension": 0, "random_state": rng}
        return csdr.permutation_test(csdr.SIR(), X, y, **given, **options).p_value[0]

    assert 0.4 < average(p_value, 60) < 0.65


def test_groups_are_routed_like_w():
    pipeline, cv = make_pipeline(csdr.SoftEnvelopeSDR(1), LinearRegression()), GroupKFold(3)
    named = {"softenvelopesdr__W": W, "softenvelopesdr__groups": GROUPS}
    expected = cross_val_score(pipeline, X, y, cv=cv, groups=GROUPS, params=named)
    with config_context(enable_metadata_routing=True):
        found = cross_val_score(pipeline, X, y, cv=cv, params={"W": W, "groups": GROUPS})
    assert_allclose(found, expected)


def test_did_w_help_with_weights_and_groups():
    weights, folds = 1.0 + GROUPS % 3, list(GroupKFold(3).split(X, y, GROUPS))
    soft, options = csdr.SoftEnvelopeSDR(1), {"W": W, "sample_weight": weights, "groups": GROUPS}
    found = csdr.did_w_help(soft, X, y, model=LinearRegression(), cv=folds, **options)
    train, test = folds[0]
    scores = soft.fit(X[train], y[train], **{k: v[train] for k, v in options.items()}).transform(X)
    line = LinearRegression().fit(scores[train], y[train], weights[train])
    assert_allclose(found.fold_scores[0, 0], line.score(scores[test], y[test], weights[test]))
    assert len(csdr.did_w_help(soft, X, y, n_repeats=2, **options).fold_scores) == 10


def test_a_predictor_holds_out_whole_clusters():
    rng, rows = np.random.default_rng(0), np.arange(40).repeat(10)
    X, y = rng.standard_normal((40, 20))[rows] + 0.1 * rng.standard_normal((400, 20)), rows % 2
    new = rng.standard_normal((500, 20))
    told, untold = (
        csdr.SDRClassifier().fit(X, y, groups=g).predict_proba(new) for g in (rows, None)
    )
    assert told[:, 1].std() < 0.15 < untold[:, 1].std()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: csdr.SIR().fit(da.from_array(X), y, groups=GROUPS), "needs X in memory"),
        (lambda: csdr.SIR().fit(X, y > 0, groups=GROUPS).partial_fit(X, y > 0), "had groups"),
        (lambda: csdr.TwoStageSDR(selection="loo").fit(X, y > 0, W=W, groups=GROUPS), "honour"),
        (lambda: csdr.SIR().fit(X, y, groups=GROUPS % 3), "3 cluster"),
        (lambda: csdr.SIR().fit(X, y, groups=np.where(y > 0, GROUPS, np.nan)), "none missing"),
        (lambda: csdr.SIR().fit(pd.DataFrame(X), y, groups=pd.Series(GROUPS)[::-1]), "orders"),
        (lambda: csdr.permutation_test(csdr.SIR(), X, y, groups=np.sqrt(range(300)) // 1), "size"),
        (
            lambda: csdr.did_w_help(csdr.SoftEnvelopeSDR(), X, y, W=W, groups=GROUPS, cv=KFold(7)),
            "parts the rows",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_what_cannot_honour_them_refuses(call, message):
    with pytest.raises(ValueError, match=message):
        call()

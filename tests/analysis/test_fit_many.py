import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import ESTIMATORS, each, extras, make_data

import csdr
from csdr._analysis import many, responses
from csdr._methods import many_soft

X, y, W = make_data()
NOISE = np.random.default_rng(1).standard_normal((300, 40))
Y = np.column_stack(
    [
        y,
        NOISE[:, 0],
        X[:, 0] + np.exp(X[:, 1]) * NOISE[:, 1],
        np.maximum(y, 0.5),
        np.digitize(y, [-1, 0, 1]) * 3 % 4,
        X[:, 2] ** 2,
    ]
)
WIDE = NOISE + np.linspace(0, 0.5, 40) * X[:, :1]
SEARCHING = {
    "adaptive": csdr.TwoStageSDR(search="adaptive"),
    "SIR-auto": csdr.SIR(),
    "SIR-2": csdr.SIR(2, n_slices=6),
    "soft-auto": csdr.SoftEnvelopeSDR(),
}


@each(ESTIMATORS | SEARCHING)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_result_is_the_single_fit(estimator, weighted):
    weights = np.arange(300) % 4 if weighted else None
    fits = csdr.fit_many(estimator, np.exp(X / 2), Y, sample_weight=weights, **extras(estimator, W))
    assert not fits.errors
    for j, single in enumerate(map(fits.__getitem__, range(len(fits)))):
        d = single.n_components_
        assert fits.n_components[j] == d
        assert_allclose(fits.components[j, :d], single.components_, atol=1e-8)
        assert not fits.components[j, d:].any()
        assert_allclose(fits.has_signal[j], np.array(single.has_signal_, float))
        assert_allclose(fits.nu[j], getattr(single, "nu_", np.nan))
        if hasattr(single, "dimension_test"):
            assert_allclose(fits.p_value[j], single.dimension_test().p_value[0], rtol=1e-8)
    assert not hasattr(estimator, "components_")


@pytest.mark.usefixtures("simd_path")
def test_plain_responses_of_sir_need_no_single_fit(monkeypatch):
    dependent = np.column_stack([X, X[:, 0] - X[:, 1], np.ones(300)])
    expected = [csdr.SIR(2).fit(dependent, own).components_ for own in WIDE.T]
    monkeypatch.delattr(responses.Fitter, "_alone")
    monkeypatch.setattr(many, "BLOCK_VALUES", 2000)
    assert_allclose(csdr.fit_many(csdr.SIR(2), dependent, WIDE).components, expected, atol=1e-8)


@pytest.mark.parametrize("rows", [50, 300, 3000])
def test_counts_codes_and_classes_of_sir_need_no_single_fit(monkeypatch, rows):
    X, y, _ = make_data(rows)
    rng, ranks = np.random.default_rng(0), y.argsort().argsort()
    counts = [rng.poisson(mean * np.exp(y / 4)) for mean in (0.5, 3, 8, 40)]
    codes = [ranks * k // rows * 5 % k for k in (3, 14, 24)]
    table = pd.DataFrame(dict(enumerate([y > 0, *counts, *codes])))
    singles = [csdr.SIR().fit(X, own) for _, own in table.items()]
    monkeypatch.delattr(responses.Fitter, "_alone")
    fits = csdr.fit_many(csdr.SIR(), X, table)
    assert_allclose(fits.p_value, [single.dimension_test().p_value[0] for single in singles])
    assert_array_equal(fits.n_components, [single.n_components_ for single in singles])
    for found, single in zip(fits.components, singles, strict=True):
        assert_allclose(found[: single.n_components_], single.components_, atol=1e-8)


@pytest.mark.usefixtures("simd_path")
@pytest.mark.parametrize("n_components", ["auto", 2])
@pytest.mark.parametrize(
    "w",
    [
        None,
        W,
        W.argsort().argsort() // 60,
        pd.DataFrame({"site": np.where(W > 0, "a", "b"), "x": np.where(y > 1, np.nan, W)}),
    ],
    ids=["none", "number", "codes", "mixed"],
)
@pytest.mark.filterwarnings("ignore:.*was given no W")
def test_plain_responses_of_the_soft_envelope_need_no_single_fit(monkeypatch, n_components, w):
    dependent = np.column_stack([X, X[:, 0] - X[:, 1], X[:, 2], np.ones(300)])
    varied = np.column_stack([WIDE[:, ::2], np.exp(y), np.maximum(y, 0.5), *Y.T[:3], y.argsort()])
    estimator = csdr.SoftEnvelopeSDR(n_components)
    singles = [clone(estimator).fit(dependent, own, W=w) for own in varied.T]
    monkeypatch.delattr(responses.Fitter, "_alone")
    for name, value in {"CHUNK_ROWS": 128, "FEATURE_VALUES": 3e4, "MOMENT_VALUES": 2e4}.items():
        monkeypatch.setattr(many_soft, name, int(value))
    fits = csdr.fit_many(estimator, dependent, varied, W=w)
    assert_array_equal(fits.n_components, [single.n_components_ for single in singles])
    assert_allclose(fits.shrinkage, [single.shrinkage_ for single in singles], rtol=1e-10)
    for found, single in zip(fits.components, singles, strict=True):
        assert_allclose(found[: single.n_components_], single.components_, atol=1e-10)


@each({name: ESTIMATORS[name] for name in ("SIR", "SAVE", "SoftEnvelopeSDR")})
def test_a_bad_column_is_reported_in_its_row(estimator):
    bad = WIDE.copy()
    bad[3, 1], bad[:, 2], bad[0, 39] = np.nan, 7, np.inf
    fits, clean = (csdr.fit_many(estimator, X, own, **extras(estimator, W)) for own in (bad, WIDE))
    table, good = fits.to_frame(), np.delete(np.arange(40), [1, 2, 39])
    assert [text.split()[:3] for text in table.error[[1, 2, 39]]] == [
        ["y", "contains", "NaN"],
        ["y", "is", "constant"],
        ["y", "contains", "infinity."],
    ]
    assert table.loc[[1, 2, 39], ["p_value", "false_discovery_rate"]].isna().all(axis=None)
    assert np.isnan(fits.components[1]).all()
    assert_allclose(fits.components[good], clean.components[good], atol=1e-12)
    assert "3 have no fit" in repr(fits)


@each({name: ESTIMATORS[name] for name in ("SIR", "SoftEnvelopeSDR")})
def test_a_wild_value_in_x_is_treated_as_in_a_single_fit(estimator):
    dirty = np.where(X[7, 0] == X, 9999, X)
    with pytest.warns(UserWarning, match="9999 in column 0"):
        fits = csdr.fit_many(estimator, dirty, WIDE, **extras(estimator, W))
    with pytest.warns(UserWarning, match="9999 in column 0"):
        single = fits[-1]
    assert_allclose(fits.p_value[-1], single.dimension_test().p_value[0])
    assert_allclose(fits.components[-1], single.components_, atol=1e-8)


def test_the_responses_share_the_draws_of_clusters():
    options = {"W": W, "groups": np.arange(300) // 3}
    fits = csdr.fit_many(csdr.TwoStageSDR(1, n_bootstrap=20), X, WIDE[:, -8:], **options)
    assert_allclose(fits.components, [single.components_ for single in fits])


def test_the_false_discovery_rate_is_benjamini_and_hochbergs():
    fits = csdr.fit_many(csdr.SIR(), X, WIDE)
    bounds = fits.p_value * 40 / (fits.p_value.argsort().argsort() + 1)
    assert_allclose(
        fits.false_discovery_rate, [bounds[fits.p_value >= p].min() for p in fits.p_value]
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_have_names_and_may_hold_labels(library):
    labels = np.where(y > 0, "<b>high", "low")
    fits = csdr.fit_many(csdr.SIR(), X, library.DataFrame({"size": y, "<i>kind": labels}))
    assert fits.to_frame().response.tolist() == ["size", "<i>kind"]
    assert_allclose(fits["<i>kind"].components_, csdr.SIR().fit(X, labels).components_)
    assert_allclose(fits.components[1], fits[-1].components_)
    assert "<i>" not in fits._repr_html_()
    numbers = library.DataFrame({str(j): own for j, own in enumerate(WIDE.T)})
    assert_allclose(*(csdr.fit_many(csdr.SIR(), X, own).p_value for own in (numbers, WIDE)))


def test_what_is_wrong_with_all_the_responses_is_raised():
    shuffled = pd.DataFrame(Y).sample(frac=1, random_state=0)
    for data, message in (
        ((X, Y[1:]), "Y has 299 rows, but X has 300"),
        ((X, y), "a column for each response"),
        ((np.where(X > 3, np.nan, X), Y), "X contains NaN"),
        ((pd.DataFrame(X), shuffled), "different orders"),
        ((da.from_array(X), Y), "X in memory"),
    ):
        with pytest.raises(ValueError, match=message):
            csdr.fit_many(csdr.SAVE(), *data)
    with pytest.raises(TypeError, match="takes no W"):
        csdr.fit_many(csdr.SIR(), X, Y, W=W)


@pytest.mark.processes
def test_threads_processes_and_a_cluster_agree(monkeypatch, capsys):
    estimator = csdr.TwoStageSDR(search="adaptive", random_state=0)

    def components(Y, n_jobs, **options):
        return csdr.fit_many(
            clone(estimator).set_params(n_jobs=n_jobs), X, Y, W=W, **options
        ).components

    expected = components(WIDE, 1)
    assert not capsys.readouterr().err
    assert_array_equal(components(WIDE, 2, verbose=True), expected)
    assert "40/40" in capsys.readouterr().err
    monkeypatch.setattr(many, "MANY_RESPONSES", 10)
    assert_array_equal(components(WIDE, 2), expected)
    lazy = da.from_array(WIDE, (100, 15))
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster),
    ):
        assert_array_equal(components(lazy, None), expected)
        assert_allclose(csdr.fit_many(estimator, X, lazy, W=W)[20].components_[0], expected[20, 0])


@pytest.mark.simulation
@pytest.mark.parametrize("law", ["standard_normal", "exponential", "lognormal"])
def test_p_values_hold_far_into_the_tail(law):
    rng = np.random.default_rng(0)
    X = getattr(rng, law)(size=(200, 10))
    p_values = np.concatenate(
        [csdr.fit_many(csdr.SIR(1), X, rng.random((200, 50_000))).p_value for _ in range(4)]
    )
    assert 0.005 < np.mean(p_values < 0.01) < 0.011  # heavy tails make the test conservative
    assert np.sum(p_values < 1e-4) <= 34  # 20 are expected, and 35 by chance once in 700

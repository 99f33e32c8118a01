import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support import SLICED, WITH_W, assert_same_fit, each, extras, fit, make_data

import csdr
from csdr._methods.direct import Direct
from csdr._moments import backlog

X, y, W = make_data(900)
CHUNKS = np.array_split(np.argsort(y), 7)


def with_edges(estimator):
    edges = {"w_slice_edges": [-0.7, 0.7]} if isinstance(estimator, WITH_W) else {}
    return clone(estimator).set_params(slice_edges=np.linspace(-1.2, 1.2, 7), **edges)


def feed(estimator, chunks, X=X, y=y, W=W):
    for rows in chunks:
        estimator.partial_fit(X[rows], y[rows], **extras(estimator, W[rows]))
    return estimator


@each(SLICED)
class TestEverySlicedEstimator:
    @pytest.mark.parametrize("n_components", [2, "auto", "bic"])
    def test_sorted_chunks_in_any_order(self, estimator, n_components):
        estimator = with_edges(estimator).set_params(n_components=n_components)
        for order in range(7), [6, 0, 3, 5, 1, 4, 2]:
            stream = feed(clone(estimator), [CHUNKS[i] for i in order])
            assert_same_fit(stream, fit(estimator, X, y, W))

    def test_labels_that_arrive_late(self, estimator):
        words = np.array(["d", "b", "a", "c"])[np.digitize(y, [-1, 0, 1])]
        groups = np.where(y < -1, None, np.where(W > 0, "high", "low"))
        stream = feed(clone(estimator), CHUNKS, X, words, groups)
        assert_same_fit(stream, fit(estimator, X, words, groups))

    def test_merge(self, estimator):
        estimator = with_edges(estimator)
        first, second = (
            fit(estimator, X[rows], y[rows], W[rows]) for rows in np.split(np.arange(900), [250])
        )
        before = pickle.dumps(second)
        assert_same_fit(first.merge(second), fit(estimator, X, y, W))
        assert pickle.dumps(second) == before

    def test_it_goes_on_after_fit_and_after_pickling(self, estimator):
        estimator = with_edges(estimator)
        resumed = pickle.loads(pickle.dumps(fit(estimator, X[:500], y[:500], W[:500])))
        assert_same_fit(feed(resumed, [slice(500, None)]), fit(estimator, X, y, W))

    def test_edges_are_never_guessed(self, estimator):
        with pytest.raises(ValueError, match=r"y is continuous.*slice_edges"):
            feed(clone(estimator), CHUNKS[:1])
        with pytest.raises(ValueError, match="cut from the data given to `fit`"):
            feed(fit(estimator, X, y, W), CHUNKS[:1])

    def test_a_bad_chunk_changes_nothing(self, estimator):
        stream = feed(with_edges(estimator), CHUNKS[:4])
        before = pickle.dumps(stream)
        for bad, message in [
            ({"X": X * [1, np.nan, 1, 1, 1]}, "NaN in column 1"),
            ({"X": X[:, :4]}, "4 features"),
            ({"y": y + np.inf}, "infinity"),
            ({"y": np.where(y > 0, "a", "b")}, "numbers in one chunk and labels in another"),
            ({"y": X[:, :2]}, "same columns in every chunk"),
        ]:
            with pytest.raises(ValueError, match=message):
                feed(stream, CHUNKS[4:5], **bad)
            assert pickle.dumps(stream) == before


def test_a_stream_waits_until_it_can_fit():
    stream = csdr.SIR(1).partial_fit(X[:50], np.zeros(50))
    with pytest.raises(NotFittedError, match="y is constant"):
        stream.transform(X)
    assert stream.partial_fit(X[50:], 1.0 * (y[50:] > 0)).transform(X).shape == (900, 1)


def test_parts_that_cannot_be_fitted_alone():
    ring = X[:, 0] ** 2 + X[:, 1] ** 2 > 1.4
    inside, outside = (csdr.SAVE().partial_fit(X[rows], ring[rows]) for rows in (ring, ~ring))
    assert_same_fit(inside.merge(outside), csdr.SAVE().fit(X, ring))
    assert inside.dimension_test().p_value[1] < 1e-6


def test_an_empty_chunk_changes_nothing():
    assert_same_fit(feed(csdr.SIR(), [slice(None), slice(0)], y=y > 0), csdr.SIR().fit(X, y > 0))


def test_dates_in_other_units():
    days = np.datetime64("2020-01-01") + np.round(10 * y).astype(int).astype("m8[D]")
    stream = csdr.SIR(slice_edges=[pd.Timestamp("2019-12-27"), pd.Timestamp("2020-01-06")])
    stream.partial_fit(X[:400], days[:400]).partial_fit(X[400:], days[400:].astype("M8[ns]"))
    assert_same_fit(stream, csdr.SIR(slice_edges=[-5, 5]).fit(X, np.round(10 * y)))


def test_continuous_w_needs_edges():
    with pytest.raises(ValueError, match=r"W is continuous.*w_slice_edges"):
        csdr.PartialSIR().partial_fit(X, y > 0, W=W)


def test_ordered_categories_keep_their_order():
    grades = pd.Categorical.from_codes(np.digitize(y, [-0.5, 0.5]), ["low", "mid", "high"], True)
    assert_same_fit(feed(csdr.CUME(2), CHUNKS[::-1], y=grades), csdr.CUME(2).fit(X, grades))


@pytest.mark.parametrize("n", [3000, 33_000], ids=["rows", "blocks"])
def test_the_bootstrap_of_a_stream(n):
    X, y, W = make_data(n)
    sdr = with_edges(csdr.TwoStageSDR(1, nu=[2, 3, 5], xi=[0.2, 0.8], random_state=0))
    chunks = np.array_split(np.argsort(y), 3)
    forwards, backwards = (feed(clone(sdr), order, X, y, W) for order in (chunks, chunks[::-1]))
    merged = feed(clone(sdr), chunks[:1], X, y, W).merge(feed(clone(sdr), chunks[1:], X, y, W))
    assert_allclose(backwards.variability_, forwards.variability_, rtol=1e-7)
    assert_allclose(merged.variability_, forwards.variability_, rtol=1e-7)
    assert_allclose(forwards.variability_, fit(sdr, X, y, W).variability_, rtol=0.25)
    assert_same_fit(forwards, fit(sdr, X, y, W, nu=forwards.nu_, xi=forwards.xi_))


@pytest.mark.parametrize("estimator", [csdr.SIR(1), csdr.SAVE(1)], ids=repr)
def test_tests_of_a_stream(estimator):
    estimator = with_edges(estimator)
    streamed = feed(clone(estimator), np.array_split(np.arange(900), 3)).dimension_test()
    whole = fit(estimator, X, y, W).dimension_test()
    assert_allclose(streamed.statistic, whole.statistic)
    # SAVE's fourth moments are averaged over the chunks, so they are near but not equal.
    assert_allclose(
        streamed.p_value, whole.p_value, atol=0.05 if isinstance(estimator, csdr.SAVE) else 1e-9
    )


def test_a_bootstrap_fit_goes_on_only_if_its_slices_were_given():
    sdr = csdr.TwoStageSDR(1, nu=[2, 5], xi=[0.5], random_state=0)
    given = feed(fit(with_edges(sdr), X[:500], y[:500], W[:500]), [slice(500, None)])
    assert_allclose(given.variability_, fit(with_edges(sdr), X, y, W).variability_, rtol=0.25)
    with pytest.raises(ValueError, match="kept no resamples"):
        fit(sdr, X, y > 0, W > 0).partial_fit(X, y > 0, W=W > 0)
    with pytest.raises(ValueError, match="n_bootstrap has changed"):
        feed(given.set_params(n_bootstrap=7), CHUNKS[:1])


def test_what_cannot_be_merged():
    binary = csdr.SIR(1).fit(X, y > 0)
    for other, message in [
        (csdr.SAVE(1).fit(X, y > 0), "cannot merge a SAVE"),
        (csdr.SIR(1).fit(X[:, :3], y > 0), "n_features_in_ differ"),
        (csdr.SIR(1, slice_edges=[0]).fit(X, y), "slice y or W differently"),
        (csdr.SIR(1), "must have seen rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            binary.merge(other)


def test_chunks_are_solved_only_when_the_fit_is_used(monkeypatch):
    X, y, _ = make_data(600)
    expected, solves = csdr.SIR(2).fit(X, np.sign(y) + (y > 1)), []
    solve = Direct.solve
    monkeypatch.setattr(Direct, "solve", lambda *given: solves.append(1) or solve(*given))
    uses = (
        lambda own: own.transform(X),
        lambda own: own.eigenvalues_,
        lambda own: own.dimension_test(),
        pickle.dumps,
    )
    for use in uses:
        stream = csdr.SIR(2)
        for rows in np.split(np.arange(600), 6):
            stream.partial_fit(X[rows], np.sign(y[rows]) + (y[rows] > 1))
        use(stream.set_params(n_components=1))  # too late to count
        assert "components_" in vars(stream)
        assert_same_fit(stream, expected)
    assert len(solves) == 2 * len(uses)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("most", [1 << 21, 5000])
def test_chunks_that_are_held_back_give_what_they_would_have_at_once(weighted, most, monkeypatch):
    X, y, W = make_data(1000)
    y, W = np.digitize(y, [-1, 0, 1]), np.where(np.arange(1000) < 700, W > 0, np.sign(W) + 1)
    weights = np.random.default_rng(0).uniform(0, 2, 1000) if weighted else np.ones(1000)

    def streamed():
        stream, buffer = csdr.TwoStageSDR(1, n_bootstrap=20, random_state=0), np.empty((50, 5))
        for rows in np.split(np.arange(1000), 20):
            buffer[:] = X[rows]  # as a reader that reuses its memory would
            stream.partial_fit(buffer, y[rows], W=W[rows], sample_weight=weights[rows])
        with pytest.raises(ValueError, match="X contains NaN"):
            stream.partial_fit(np.nan * buffer, y[rows], W=W[rows])
        return stream

    monkeypatch.setattr(backlog, "MOST_NUMBERS", most)
    held = streamed()
    assert most == 5000 or len(vars(held)["_backlog"]) > 1
    monkeypatch.setattr(backlog, "MOST_ROWS", 0)
    assert_same_fit(streamed().merge(held), streamed().merge(streamed()))
    assert_allclose(held.variability_, streamed().variability_)
    assert_allclose(held.dimension_test().p_value, streamed().dimension_test().p_value)

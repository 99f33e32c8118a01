import os
import sys
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from support import ESTIMATORS, assert_same_fit, each, fit, make_data

import csdr

X, y, W = make_data(1200)
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(y=y, w=W, label=np.where(y > 0, "up", "down"))
FEATURES = list("abcde")


@each(ESTIMATORS)
def test_arrays_and_frames(estimator):
    weights = np.random.default_rng(0).integers(3, size=1200)
    expected = fit(estimator, X, y, W, weights, n_components="auto")
    lazy = (
        da.from_array(X, ((500, 0, 1, 699), 3)),
        da.from_array(y, 170),
        W,
        da.from_array(weights, 600),
    )
    assert_same_fit(fit(estimator, *lazy, n_components="auto"), expected)

    frame = dd.from_pandas(FRAME, npartitions=5)
    frame = frame[frame.b < 1]  # so that the partitions' lengths are unknown
    found = fit(estimator, frame[FEATURES], frame.label, frame[["w"]])
    kept = FRAME[FRAME.b < 1]
    assert_same_fit(found, fit(estimator, kept[FEATURES], kept.label, kept[["w"]]))
    assert list(found.feature_names_in_) == FEATURES
    assert_allclose(found.transform(frame[FEATURES]).compute(), found.transform(kept[FEATURES]))


@pytest.mark.parametrize("n", [1200, 12_000], ids=["rows", "blocks"])
def test_the_bootstrap_draws_what_it_would_in_memory(n):
    X, y, W = make_data(n)
    sdr = csdr.TwoStageSDR(n_bootstrap=20, random_state=0)
    found, expected = fit(sdr, da.from_array(X, (n // 3, 5)), y, W), fit(sdr, X, y, W)
    assert_allclose(found.variability_, expected.variability_, rtol=1e-6)
    assert_same_fit(found, expected)


READS = Counter()


def read_chunk(values, number):
    READS[number] += 1
    return values[300 * number : 300 * (number + 1)]


def counted_chunks(values):
    READS.clear()
    return [dask.delayed(read_chunk)(values, number) for number in range(4)]


@each(ESTIMATORS | {"bootstrap": csdr.TwoStageSDR(n_bootstrap=5)}, but=csdr.ForwardSDR)
def test_x_is_read_once_and_transform_is_lazy(estimator):
    lazy = da.concatenate([da.from_delayed(chunk, (300, 5), float) for chunk in counted_chunks(X)])
    found = fit(estimator, lazy, da.from_array(y, 400), W)
    scores = found.transform(lazy)
    passes = (
        1 + (getattr(estimator, "response", "") == "residual") + 2 * isinstance(estimator, csdr.IRE)
    )
    assert list(READS.values()) == [passes] * 4
    assert_allclose(scores.compute(), found.transform(X))


@pytest.mark.parametrize("estimator", [csdr.SIR, csdr.SAVE])
def test_with_given_edges_y_comes_in_the_same_pass(estimator):
    frame = dd.from_delayed(counted_chunks(FRAME), meta=FRAME[:0])
    estimator = estimator(slice_edges=[-1, 0, 1])
    assert_same_fit(fit(estimator, frame[FEATURES], frame.y, None), fit(estimator, X, y, None))
    assert list(READS.values()) == [1] * 4


def test_errors_reach_the_caller():
    lazy = da.from_array(X, (400, 5))
    with pytest.raises(ValueError, match="NaN in column 2"):
        csdr.SIR().fit(lazy * np.array([1, 1, np.nan, 1, 1]), y)
    with pytest.raises(ValueError, match="y has 1199 rows, but X has 1200"):
        csdr.SIR().fit(lazy, y[1:])
    with pytest.raises(ValueError, match="needs all the rows in memory"):
        csdr.TwoStageSDR(selection="loo").fit(lazy, y > 0, W=W)


@pytest.fixture
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.processes
def test_on_a_cluster(client):
    frame = dd.from_pandas(FRAME, npartitions=4)
    for estimator in *ESTIMATORS.values(), csdr.SAVE(slice_edges=[-1, 0, 1]):
        found = fit(estimator, frame[FEATURES], frame.y, frame.w)
        assert_same_fit(found, fit(estimator, X, y, W))
    assert all(client.run(lambda: "csdr._moments.distributed" in sys.modules).values())


@pytest.mark.processes
@pytest.mark.parametrize(
    "estimator", [csdr.SoftEnvelopeSDR(), csdr.TwoStageSDR(random_state=0)], ids=repr
)
def test_a_worker_killed_mid_fit(estimator, client, tmp_path):
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (150, 5)).map_blocks(die_once, meta=X[:0])
    found = fit(estimator, lazy, da.from_array(y, 150), da.from_array(W, 150))
    assert marker.exists()
    assert_same_fit(found, fit(estimator, X, y, W))


def joined():
    left = dd.from_pandas(FRAME[FEATURES].assign(key=FRAME.index), 4)
    right = FRAME[["y", "w"]].assign(key=FRAME.index, k=WEIGHTS).sample(frac=1, random_state=0)
    return left.merge(dd.from_pandas(right.reset_index(drop=True), 4), on="key")


def whole():
    return dd.from_pandas(FRAME.assign(k=WEIGHTS, key=np.arange(1200) % 17), 4)


def in_any_order(part):
    return part.take(np.random.default_rng().permutation(len(part)), axis=0)


WEIGHTS = np.random.default_rng(0).integers(3, size=1200)
EDGES = csdr.PartialSIR(1, slice_edges=[-1, 0, 1], w_slice_edges=[0])
REORDERED = {
    "join": joined,
    "shuffle": lambda: whole().shuffle("key"),
    "set_index": lambda: whole().set_index("key"),
    "sort": lambda: whole().sort_values("key"),
    "never the same order": lambda: whole().map_partitions(in_any_order),
}


def assert_rows_meet_their_targets(estimator, frame):
    found = fit(estimator, frame[FEATURES], 2 * frame.y / 2, frame[["w"]], frame.k)
    assert_same_fit(found, fit(estimator, X, y, W, WEIGHTS))


@each({"edges": EDGES} | {k: ESTIMATORS[k] for k in ("SAVE", "PHD-residual", "SoftEnvelopeSDR")})
@pytest.mark.parametrize("how", REORDERED)
def test_rows_in_no_fixed_order(estimator, how):
    assert_rows_meet_their_targets(estimator, REORDERED[how]())


@pytest.mark.processes
def test_rows_in_no_fixed_order_on_a_cluster(client):
    for make in REORDERED.values():
        for estimator in EDGES, ESTIMATORS["TwoStageSDR"]:
            assert_rows_meet_their_targets(estimator, make())


def test_an_array_whose_rows_never_come_in_the_same_order():
    rows = da.from_array(np.column_stack([X, y]), (300, -1)).map_blocks(in_any_order, meta=X[:0])
    assert_same_fit(csdr.SIR(1).fit(rows[:, :5], rows[:, 5]), csdr.SIR(1).fit(X, y))
    with pytest.raises(ValueError, match="held apart"):
        csdr.PartialSIR().fit(rows[:, :5], rows[:, 5], W=W)


def test_rows_that_cannot_be_matched_are_refused():
    frame = joined()
    features, response = frame[FEATURES], frame.y
    for data in (
        (features, response.compute()),
        (features.compute(), response),
        (features, response.repartition(npartitions=2)),
        (features.to_dask_array(lengths=True), response.to_dask_array(lengths=True)),
    ):
        with pytest.raises(ValueError, match="in no fixed order"):
            csdr.SIR().fit(*data)
    noisy = whole().map_partitions(
        lambda part: part.assign(y=np.random.default_rng().random(len(part)))
    )
    with pytest.raises(ValueError, match="other rows when it was read again"):
        csdr.SIR().fit(noisy[FEATURES], noisy.y)


def test_an_index_that_dask_has_sorted():
    mixed = FRAME.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="same labels in different orders"):
        csdr.SIR().fit(dd.from_pandas(mixed[FEATURES], 3), mixed.y)


def test_parquet_with_many_other_columns(tmp_path):
    dd.from_pandas(FRAME, 8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    assert_same_fit(csdr.SIR(1).fit(frame[FEATURES], frame.y), csdr.SIR(1).fit(X, y))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(library):
    sir = csdr.SIR(1).set_output(transform=library).fit(FRAME[FEATURES], y)
    expected = sir.transform(FRAME[FEATURES])
    found = sir.transform(dd.from_pandas(FRAME, 3)[FEATURES])
    assert type(found) is type(expected)
    assert list(found.columns) == ["sir0"]
    assert_allclose(found.to_numpy(), expected.to_numpy())
    assert type(clone(sir).fit_transform(da.from_array(X, 500), y)) is type(expected)


def test_scores_keep_the_index_of_a_shuffled_frame():
    sir = csdr.SIR(1).set_output(transform="pandas").fit(FRAME[FEATURES], y)
    found = sir.transform(whole().shuffle("key")[FEATURES])
    pd.testing.assert_frame_equal(found.sort_index(), sir.transform(FRAME[FEATURES]))


def test_frames_with_a_fixed_order_need_no_common_source():
    keyed = FRAME.assign(key=FRAME.index, tied=FRAME.index // 2)
    first, second = (
        dd.from_pandas(keyed.sample(frac=1, random_state=k).reset_index(drop=True), 3)
        for k in (0, 1)
    )
    expected = csdr.SIR(1).fit(X, y)
    assert_same_fit(
        csdr.SIR(1).fit(first.set_index("key")[FEATURES], second.set_index("key").y), expected
    )
    persisted = whole().shuffle("key").persist()
    assert_same_fit(csdr.SIR(1).fit(persisted[FEATURES], persisted.y.compute()), expected)
    with pytest.raises(ValueError, match="in no fixed order"):
        csdr.SIR().fit(first.set_index("tied")[FEATURES], second.set_index("tied").y)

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


@each(ESTIMATORS | {"bootstrap": csdr.TwoStageSDR(n_bootstrap=5)})
def test_x_is_read_once_and_transform_is_lazy(estimator):
    lazy = da.concatenate([da.from_delayed(chunk, (300, 5), float) for chunk in counted_chunks(X)])
    found = fit(estimator, lazy, da.from_array(y, 400), W)
    scores = found.transform(lazy)
    passes = 2 if getattr(estimator, "response", "") == "residual" else 1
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
    assert all(client.run(lambda: "csdr._dask" in sys.modules).values())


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

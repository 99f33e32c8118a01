"""Bad input gets a ValueError that names the argument and the cause, and loses nothing."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import ESTIMATORS, WITH_W, each, extras, fit, make_data

import csdr

X, y, W = make_data()
FRAME = pd.DataFrame(X, columns=list("abcde"))


def spoil(values, bad, place=(17, 3)):
    values = np.array(values, dtype=object if bad is None else None)
    values[place[: values.ndim]] = bad
    return values


BAD = {
    "NaN in X": ({"X": spoil(X, np.nan)}, "X contains NaN in column 3"),
    "NaN in X's first row": ({"X": spoil(X, np.nan, (0, 3))}, "X contains NaN in column 3"),
    "None in X": ({"X": spoil(X, None)}, "X contains NaN in column 3"),
    "masked X": ({"X": np.ma.masked_invalid(spoil(X, np.inf))}, "X contains NaN in column 3"),
    "NA in a frame": ({"X": FRAME.where(spoil(X, 0) != 0).astype("Float64")}, "NaN in column 'd'"),
    "null in polars": ({"X": pl.from_pandas(FRAME.where(spoil(X, 0) != 0))}, "NaN in column 'd'"),
    "infinity in X": ({"X": spoil(X, -np.inf)}, "X contains infinity in column 3"),
    "overflow": ({"X": spoil(X, 1e200)}, "X contains values whose squares overflow in column 3"),
    "underflow": (
        {"X": X * [1, 1, 1e-170, 1, 1]},
        "X has values whose squares underflow in column 2",
    ),
    "text in X": ({"X": FRAME.assign(c="word")}, "Column 'c' of X holds text"),
    "numbers as text": ({"X": X.astype(str)}, "X holds text"),
    "dates in X": ({"X": FRAME.assign(c=pd.Timestamp(0))}, "Column 'c' of X holds dates"),
    "zoned dates": (
        {"X": FRAME.assign(c=pd.Timestamp(0, tz="UTC"))},
        "Column 'c' of X holds dates",
    ),
    "complex X": ({"X": X * 1j}, "X must be real"),
    "constant X": ({"X": 0 * X}, "Every column of X is constant"),
    "NaN in y": ({"y": spoil(y, np.nan)}, "y contains NaN"),
    "NaN in a second y": ({"y": spoil(X[:, :2], np.nan, (4, 1))}, "Column 1 of y contains NaN"),
    "None in labels": ({"y": spoil(np.where(y > 0, "a", "b"), None)}, "y contains NaN or None"),
    "NaN in a list of labels": ({"y": ["a", "b", np.nan] * 100}, "y contains NaN or None"),
    "infinity in y": ({"y": spoil(y, np.inf)}, "y contains infinity"),
    "short y": ({"y": y[1:]}, "y has 299 rows, but X has 300"),
    "constant y": ({"y": 0 * y}, "y is constant"),
    "y constant where it counts": ({"y": y > 0, "sample_weight": y > 0}, "y is constant"),
    "ID as y": ({"y": np.arange(300).astype(str)}, "y has a level for every row"),
    "one row": ({"X": X[:1], "y": y[:1], "W": W[:1]}, "X has 1 sample"),
    "short weights": ({"sample_weight": np.ones(7)}, "sample_weight has 7 rows, but X has 300"),
    "zero weights": ({"sample_weight": 0 * y}, "sample_weight is zero for every row"),
    "negative weight": (
        {"sample_weight": spoil(1 + 0 * y, -2)},
        "sample_weight contains a negative",
    ),
    "NaN weight": ({"sample_weight": spoil(1 + 0 * y, np.nan)}, "sample_weight contains NaN"),
}
BAD_W = {
    "infinity": (spoil(X[:, :4], np.inf), "Column 3 of W contains infinity"),
    "short": (W[:200], "W has 200 rows, but X has 300"),
    "dict": ({"w": W}, "W must be .* not a dict"),
    "ID": (
        FRAME.assign(id=[f"r{i}" for i in range(300)]),
        "Column 'id' of W has a level for every row",
    ),
    "a stray word": ([*W[1:], "?"], r"W mixes numbers with labels such as '\?'"),
    "numbers as text": (W.round(3).astype(str), "W has a level for every row, or nearly"),
    "three axes": (X[:, :, None], "W must have one or two axes"),
    "lists in cells": (pd.Series([[1]] * 300), "W must hold numbers or labels"),
}


def assert_refused_and_unchanged(estimator, message, **changes):
    fitted = fit(estimator, X, y, W)
    before = pickle.dumps(fitted)
    data = {"X": X, "y": y, "W": W} | changes
    with pytest.raises(ValueError, match=message):
        fitted.fit(data.pop("X"), data.pop("y"), **extras(estimator, data.pop("W")), **data)
    assert pickle.dumps(fitted) == before


@each(ESTIMATORS)
@pytest.mark.parametrize("case", BAD)
def test_bad_data(estimator, case):
    changes, message = BAD[case]
    assert_refused_and_unchanged(estimator, message, **changes)


@each(ESTIMATORS, only=WITH_W)
@pytest.mark.parametrize("case", BAD_W)
def test_bad_w(estimator, case):
    assert_refused_and_unchanged(estimator, BAD_W[case][1], W=BAD_W[case][0])


@each(ESTIMATORS)
def test_bad_transform(estimator):
    fitted = fit(estimator, FRAME, y, W)
    for bad, message in [
        (FRAME[list("bacde")], "same order"),
        (FRAME.rename(columns={"e": "f"}), "unseen at fit time"),
        (FRAME.where(spoil(X, 0) != 0), "NaN in column 'd'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.transform(bad)
    with pytest.raises(ValueError, match=r"X has 4 features, but .* is expecting 5"):
        fit(estimator, X, y, W).transform(X[:, 1:])


@each(ESTIMATORS)
def test_more_components_than_features(estimator):
    with pytest.raises(ValueError, match=r"n_components=6 is more than X's 5|nu must"):
        fit(estimator, X, y, W, n_components=6)


@pytest.mark.parametrize("name", ["SIR", "CUME", "TwoStageSDR", "SoftEnvelopeSDR", "SparseSIR"])
def test_more_components_than_the_kernel_has(name):
    with pytest.raises(ValueError, match=r"n_components=2.* at most 1 component.*SAVE"):
        fit(ESTIMATORS[name], X, y > 0, W, n_components=2)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"nu": 1}, r"nu must .* range \[2, 5\]"),
        ({"nu": 0}, r"nu must .* range \[2, 5\]"),
        ({"nu": [2, 6]}, r"nu must .* range \[2, 5\]"),
        ({"nu": [2.5]}, "nu must hold whole numbers"),
        ({"nu": []}, "nu must be a number or a flat list"),
        ({"xi": 1.5}, r"'xi' .* range \[0.0, 1.0\]"),
        ({"xi": [0.5, np.nan]}, r"xi must .* range \[0, 1\]"),
        ({"n_slices": 1}, r"'n_slices' .* range \[2, inf\)"),
        ({"n_w_slices": 1}, r"'n_w_slices' .* range \[2, inf\)"),
        ({"slice_edges": [1, 0]}, "slice_edges must be increasing"),
        ({"w_slice_edges": [[0], [1]]}, "w_slice_edges has 2 entries for 1 columns"),
        ({"selection": "loo"}, "classifies, but y has more than n_slices=10"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        csdr.TwoStageSDR(2, **params).fit(X, y, W=W)


def test_numbers_taken_as_levels_may_not_be_an_id():
    with pytest.raises(ValueError, match="y has a level for every row"):
        csdr.SIR(n_slices=None).fit(X, y)
    with pytest.raises(ValueError, match="W has a level for every row"):
        csdr.TwoStageSDR(n_w_slices=None).fit(X, y, W=W)


def test_a_valid_setting_does_not_excuse_an_equal_invalid_one():
    csdr.SIR(1).fit(X, y)
    with pytest.raises(ValueError, match="n_components"):
        csdr.SIR(1.0).fit(X, y)


OVERSIZED = """
import resource
import numpy as np
import csdr

rng = np.random.default_rng(0)
wide, tall = rng.standard_normal((40, 100_000)), rng.standard_normal((3000, 900))
small, y, levels = tall[:300, :5], tall[:300, 0], np.arange(3000) // 2
jobs = [
    lambda: csdr.SIR().fit(wide, wide[:, 0]),
    lambda: csdr.PHD().fit(wide, wide[:, 0]),
    lambda: csdr.SoftEnvelopeSDR().fit(wide, wide[:, 0], W=wide[:, 1]),
    lambda: csdr.SIR().partial_fit(wide, wide[:, 0] > 0),
    lambda: csdr.SAVE(n_slices=None).fit(tall, levels),
    lambda: csdr.TwoStageSDR(n_bootstrap=10**9).fit(small, y, W=y),
    lambda: csdr.TwoStageSDR(xi=np.zeros(10**6), nu=[4] * 10**4).fit(small, y, W=y),
    lambda: csdr.TwoStageSDR(xi=np.zeros(10**7)).fit(small, y, W=y),
    lambda: csdr.SoftEnvelopeSDR().fit(small[:40], y[:40], W=wide[:, :20_000]),
    lambda: csdr.bootstrap_intervals(csdr.SIR(), small, y, n_bootstrap=10**9),
    lambda: csdr.permutation_test(csdr.SIR(weight_type="frequency"), small, y, sample_weight=10**9),
]
csdr.SparseSIR().fit(small, y)
with open("/proc/self/statm") as status:
    cap = int(status.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for job in jobs:
    try:
        job()
    except ValueError as error:
        print(error)
"""


@pytest.mark.processes
@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set as Linux does it")
def test_oversized_jobs_are_refused_under_a_memory_cap():
    result = subprocess.run([sys.executable, "-c", OVERSIZED], capture_output=True, text=True)
    assert result.stdout.count("GiB of working memory, past the limit of 8 GiB") == 11, (
        result.stderr
    )


def test_the_memory_limit_can_be_set(monkeypatch):
    monkeypatch.setenv("CSDR_MEMORY_LIMIT_GIB", "0.02")
    wide, response, _ = make_data(50, 700)
    with pytest.raises(ValueError, match=r"would need 0\.03 GiB"):
        csdr.SIR().fit(wide, response)


def test_more_columns_than_lapack_can_count(monkeypatch):
    monkeypatch.setenv("CSDR_MEMORY_LIMIT_GIB", "1000")
    with pytest.raises(ValueError, match="32,751 columns, past the limit of 32,750"):
        csdr.SIR().fit(np.eye(4, 32_751), [0, 0, 1, 1])

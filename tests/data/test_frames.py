"""Labels of rows and columns, and the types that only data frames have."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import ESTIMATORS, WITH_W, assert_same_fit, each, fit, make_data

import csdr
from csdr import plot

X, y, W = make_data()
FRAME = pd.DataFrame(X, columns=list("abcde"), index=[f"id{i}" for i in range(300)])
RESPONSE, EXTRA = (pd.Series(values, FRAME.index) for values in (y, W))
LABELS = {
    "numbers": range(5),
    "wavelengths": 850 + 2.5 * np.arange(5),
    "tuples": pd.MultiIndex.from_product([["a"], range(5)]),
    "dates": pd.date_range("2020-01-01", periods=5),
}
GRADES, CODES = ["low", "mid", "high"], np.digitize(y, [-0.5, 0.5])


@each(ESTIMATORS)
def test_indexes_in_other_orders(estimator):
    backwards = {"y": RESPONSE[::-1], "sample_weight": EXTRA.abs()[::-1]}
    for name, values in (
        backwards | {"W": EXTRA[::-1]} if isinstance(estimator, WITH_W) else backwards
    ).items():
        with pytest.raises(ValueError, match=rf"X and {name} hold .*{name}\.loc\[X\.index\]"):
            fit(estimator, **{"X": FRAME, "y": RESPONSE, "W": EXTRA, name: values})
    assert_same_fit(fit(estimator, FRAME, pd.Series(y), EXTRA), fit(estimator, X, y, W))


def test_indexes_are_checked_wherever_rows_are_matched():
    sir, other = csdr.SIR(1).fit(FRAME, RESPONSE), RESPONSE.sort_values()
    for call in (
        lambda: csdr.PartialSIR().fit(X, other, W=EXTRA),
        lambda: csdr.SIR().partial_fit(FRAME, other > 0),
        lambda: csdr.bootstrap_intervals(sir, FRAME, other),
        lambda: csdr.ladle(sir, FRAME, other),
        lambda: csdr.permutation_test(sir, FRAME, other),
        lambda: csdr.did_w_help(csdr.SoftEnvelopeSDR(), FRAME, other, W=W),
        lambda: plot.scores(sir, FRAME, other),
    ):
        with pytest.raises(ValueError, match="same labels in different orders"):
            call()


@pytest.mark.parametrize("kind", LABELS)
def test_column_names_that_are_not_text(kind):
    frame = pd.DataFrame(X, columns=LABELS[kind])
    stream = csdr.SIR().partial_fit(frame, y > 0)
    assert stream.transform(frame).shape == stream.transform(X).shape
    renamed = frame.set_axis([9, 8, 7, 6, 5], axis=1)
    for other, message in (frame.iloc[:, ::-1], "not in the same order"), (renamed, "other names"):
        with pytest.raises(ValueError, match=message):
            stream.transform(other)
        with pytest.raises(ValueError, match=message):
            stream.partial_fit(other, y > 0)
        with pytest.raises(ValueError, match=message):
            stream.merge(csdr.SIR().fit(other, y > 0))


def test_text_names_do_not_match_other_names():
    waves = pd.DataFrame(X, columns=LABELS["wavelengths"])
    for fitted, other in (FRAME, waves), (waves, FRAME):
        with pytest.raises(ValueError, match="other names"):
            csdr.SIR().fit(fitted, y).transform(other)


def dictionaries(codes, levels, ordered=False):
    array = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels, ordered=ordered)
    chunked = pa.chunked_array([array[:100], array[100:]])
    return (
        array,
        chunked,
        pa.table({"v": chunked}),
        pd.Series(pd.arrays.ArrowExtensionArray(chunked)),
    )


def test_arrow_dictionaries_keep_their_nulls():
    codes = np.where(np.arange(300) < 50, -1, W > 0)
    for levels in ["no", "yes"], [10, 20]:
        expected = csdr.PartialSIR(1).fit(X, y, W=codes)
        for held in dictionaries(codes, levels):
            assert_same_fit(csdr.PartialSIR(1).fit(X, y, W=held), expected)
            with pytest.raises(ValueError, match="y contains NaN or None"):
                csdr.SIR().fit(X, held)


def test_arrow_dictionaries_keep_their_order():
    for held in dictionaries(CODES, GRADES, ordered=True):
        assert_same_fit(csdr.CUME(2).fit(X, held), csdr.CUME(2).fit(X, CODES))


def test_arrow_tables_and_chunks_with_their_own_dictionaries():
    words = np.array(["a", "b", "c"])[CODES]
    chunks = pa.chunked_array([pa.array(part).dictionary_encode() for part in np.split(words, 6)])
    expected = csdr.SIR(2).fit(FRAME, words)
    for labels in chunks, pa.array(words), pa.array(CODES):
        found = csdr.SIR(2).fit(pa.Table.from_pandas(FRAME, preserve_index=False), labels)
        assert_same_fit(found, expected)
        assert list(found.feature_names_in_) == list("abcde")


def test_nested_types():
    pairs = pl.DataFrame({"u": y > 0, "v": W > 0}).to_struct("pair")
    for nested in pairs, pairs.to_frame(), pairs.to_arrow(), pl.Series([[1, 2]] * 300):
        with pytest.raises(ValueError, match=r"y must hold numbers or labels.*Unnest"):
            csdr.SIR().fit(X, nested)
    with pytest.raises(ValueError, match=r"'pair' of X .*Unnest"):
        csdr.SIR().fit(pl.DataFrame(X).with_columns(pairs), y)


def test_categories_in_x_are_not_numbers():
    arrow = dictionaries(CODES, [1, 2, 3])[1]
    for table in FRAME.assign(c=pd.Categorical(CODES)), pa.table({"a": y, "c": arrow}):
        with pytest.raises(ValueError, match="Column 'c' of X is categorical"):
            csdr.SIR().fit(table, y)


def test_lazy_frames():
    lazy, sir = pl.DataFrame(X).lazy(), csdr.SIR().fit(X, y)
    for call, name in [
        (lambda: csdr.SIR().fit(lazy, y), "X"),
        (lambda: sir.transform(lazy), "X"),
        (lambda: csdr.SIR().partial_fit(X, y > 0).partial_fit(lazy, y > 0), "X"),
        (lambda: csdr.SIR().fit(X, lazy), "y"),
        (lambda: csdr.PartialSIR().fit(X, y, W=lazy), "W"),
    ]:
        with pytest.raises(ValueError, match=rf"{name}\.collect\(\)"):
            call()

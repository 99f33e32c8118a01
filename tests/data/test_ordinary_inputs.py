"""Data as users hold it gives the result of clean data, for every estimator."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import (
    ESTIMATORS,
    SLICED,
    WITH_W,
    assert_same_fit,
    each,
    extras,
    fit,
    make_data,
    scores,
)

import csdr

X, y, W = make_data()
WHOLE = np.round(8 * X)
NAMES = list("abcde")


def unaligned(values):
    buffer = np.zeros(values.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(values.shape)
    buffer[:] = values
    return buffer


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


CONTAINERS = {
    **{
        code: lambda a, code=code: a.astype(code)
        for code in ("f4", "f2", "g", "i8", "i4", "i1", ">f8", ">i2", "O")
    },
    "list": lambda a: a.tolist(),
    "Fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "masked": np.ma.masked_invalid,
    "pandas": lambda a: pd.DataFrame(a, columns=NAMES, index=np.arange(300)[::-1]),
    "mixed": lambda a: pd.DataFrame(a).astype({0: "i2", 1: "f4", 2: "Int64"}),
    "nullable": lambda a: pd.DataFrame(a).astype("Float64"),
    "Arrow": lambda a: pd.DataFrame(a).astype("double[pyarrow]"),
    "Decimal": lambda a: pd.DataFrame(a).map(Decimal),
    "polars": lambda a: pl.DataFrame(a, schema=NAMES).cast({"a": pl.Int16, "b": pl.Float32}),
}
CLASSES = np.digitize(y, [-0.5, 0.5])
WORDS = np.array(["ant", "bee", "cat"])
LABELS = {
    "strings": lambda c: WORDS[c],
    "bytes": lambda c: WORDS[c].astype("S"),
    "NumPy strings": lambda c: WORDS[c].astype("T"),
    "objects": lambda c: WORDS[c].astype(object),
    "list": lambda c: WORDS[c].tolist(),
    "column": lambda c: WORDS[c][:, None],
    "numeric column": lambda c: c[:, None],
    "frame": lambda c: pd.DataFrame({"y": WORDS[c]}),
    "pandas strings": lambda c: pd.Series(WORDS[c], dtype="string"),
    "Arrow strings": lambda c: pd.Series(WORDS[c], dtype="string[pyarrow]"),
    "nullable": lambda c: pd.Series(c, dtype="Int8"),
    "unused category": lambda c: pd.Categorical(WORDS[c], ["zebra", "cat", "ant", "bee"]),
    "ordered": lambda c: pd.Series(pd.Categorical.from_codes(c, ["low", "mid", "high"], True)),
    "polars strings": lambda c: pl.Series(WORDS[c]),
    "polars categorical": lambda c: pl.Series(WORDS[c]).cast(pl.Categorical),
    "polars enum": lambda c: pl.Series(WORDS[::-1][c]).cast(pl.Enum(WORDS[::-1].tolist())),
    "dates": lambda c: np.datetime64("2020-01-01") + c.astype("m8[D]"),
}


def assert_same_scores(first, second, tolerance=1e-8):
    assert_allclose(first, second, rtol=0, atol=tolerance)


@each(ESTIMATORS)
class TestEveryEstimator:
    def test_containers_of_x(self, estimator):
        expected = scores(estimator, WHOLE, y, W)
        for name, convert in CONTAINERS.items():
            assert_allclose(
                scores(estimator, convert(WHOLE), y, W), expected, atol=1e-8, err_msg=name
            )

    def test_booleans(self, estimator):
        expected = scores(estimator, 1.0 * (X > 0), y, W)
        for held in (
            X > 0,
            pd.DataFrame(X > 0),
            pd.DataFrame(X > 0).astype("boolean"),
            pl.DataFrame(X > 0),
        ):
            assert_same_scores(scores(estimator, held, y, W), expected)

    def test_a_read_only_memmap_and_unchanged_inputs(self, estimator, tmp_path):
        np.save(tmp_path / "X.npy", X)
        mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
        found = scores(
            estimator, mapped, read_only(y), read_only(W), sample_weight=read_only(1 + 0 * y)
        )
        copies = X.copy(), y.copy(), W.copy()
        assert_same_scores(found, scores(estimator, *copies))
        for copy, original in zip(copies, (X, y, W), strict=True):
            assert_array_equal(copy, original)

    def test_row_order(self, estimator):
        expected = fit(estimator, X, y, W, n_components=2)
        for rows in np.random.default_rng(0).permutation(300), y.argsort(), (-X[:, 2]).argsort():
            assert_same_fit(fit(estimator, X[rows], y[rows], W[rows], n_components=2), expected)

    def test_offsets_and_units(self, estimator):
        expected = scores(estimator, WHOLE, y, W)
        assert_same_scores(scores(estimator, WHOLE + 1e9, y, W), expected, 1e-7)
        assert_same_scores(scores(estimator, (WHOLE + 1e5).astype("f4"), y, W), expected)
        assert_same_scores(
            scores(estimator, WHOLE * [1e-8, 1e8, 1, 1e-100, -1e100], y, W), expected
        )
        assert_same_scores(scores(estimator, WHOLE, 1e-9 * y, 1e12 * W + 1e13), expected)

    @pytest.mark.parametrize("value", [0, 1, 0.1, 1e9 + 0.1])
    def test_a_constant_column(self, estimator, value):
        padded = np.insert(X, 2, value, axis=1)
        found = fit(estimator, padded, y, W)
        assert_array_equal(found.components_[:, 2], 0)
        assert_same_scores(found.transform(padded), scores(estimator, X, y, W))

    def test_constant_columns_in_y(self, estimator):
        padded = pd.DataFrame({"zero": 0.0, "y": y, "word": "same"})
        expected = fit(estimator, X, y, W, n_components="auto")
        assert_same_fit(fit(estimator, X, padded, W, n_components="auto"), expected)

    def test_dependent_columns(self, estimator):
        one_hot = np.eye(3)[np.arange(300) % 3]
        clean = np.column_stack([X, one_hot[:, :2]])
        padded = np.column_stack([X[:, 0], X, X[:, 3] + X[:, 4], one_hot])
        found = fit(estimator, padded, y, W)
        assert_same_scores(found.transform(padded), scores(estimator, clean, y, W))
        assert found.rank_ == getattr(found, "support_", np.ones(7)).sum()

    def test_kinds_of_labels(self, estimator):
        classes = np.minimum(CLASSES, 1) if isinstance(estimator, csdr.PHD) else CLASSES
        groups = np.digitize(W, [-1, 1])
        expected = scores(estimator, X, classes, groups)
        for name, convert in LABELS.items():
            found = scores(estimator, X, convert(classes), convert(groups))
            assert_allclose(found, expected, atol=1e-8, err_msg=name)
        assert_same_scores(
            scores(estimator, X, y > 0, W > 0), scores(estimator, X, 1 * (y > 0), 1 * (W > 0))
        )

    @pytest.mark.parametrize(
        "tied", [np.maximum(y, np.quantile(y, 0.7)), np.minimum(y, np.quantile(y, 0.05))]
    )
    def test_heavy_ties(self, estimator, tied):
        found = fit(estimator, X, tied, W)
        assert np.isfinite(found.components_).all()
        if "y" in found.slice_weights_:
            assert len(found.slice_weights_["y"]) >= 2
            assert found.slice_weights_["y"].max() >= 210

    @pytest.mark.parametrize("n_components", [2, "auto"])
    def test_weights_are_repeats(self, estimator, n_components):
        weights = np.random.default_rng(0).integers(4, size=300)
        repeated = (a.repeat(weights, axis=0) for a in (X, y, W))
        found = fit(estimator, X, y, W, weights, n_components=n_components, weight_type="frequency")
        assert_same_fit(found, fit(estimator, *repeated, n_components=n_components))

    def test_a_level_without_weight_does_not_count(self, estimator):
        labels, weights = (
            np.where(np.arange(300) < 9, "rare", WORDS[1 * (y > 0)]),
            np.arange(300) >= 9,
        )
        assert_same_fit(
            fit(estimator, X, labels, W, weights), fit(estimator, X[9:], labels[9:], W[9:])
        )

    @pytest.mark.parametrize("n", [2, 3, 5, 12])
    @pytest.mark.parametrize("n_components", [1, "auto", "bic"])
    def test_few_rows(self, estimator, n, n_components):
        if isinstance(estimator, csdr.ForwardSDR) and n_components == "bic":
            pytest.skip("it has no kernel whose eigenvalues the criterion could weigh")
        found = scores(estimator, X[:n], y[:n], W[:n] * (n > 3), n_components=n_components)
        assert np.isfinite(found).all()
        assert found.std() > 0

    def test_a_class_with_one_row(self, estimator):
        classes = np.where(np.arange(300) == 7, 2, y > 0)
        assert np.isfinite(scores(estimator, X, classes, W, n_components="auto")).all()

    @pytest.mark.parametrize("weights", [None, np.full(30, 10)])
    def test_more_columns_than_rows(self, estimator, weights):
        wide, _, noise = make_data(30, 50)
        found = fit(
            estimator,
            wide,
            np.random.default_rng(1).random(30),
            noise,
            weights,
            weight_type="frequency",
        )
        assert np.isfinite(found.transform(wide)).all()
        if not isinstance(estimator, csdr.SparseSIR):
            assert 0 < found.shrinkage_ <= 1
            assert found._method().rules.kernel.name != "sir" or found.eigenvalues_[0] < 0.95

    def test_one_row_and_fit_transform(self, estimator):
        found = fit(estimator, X, y, W)
        assert_array_equal(
            clone(estimator).fit_transform(X, y, **extras(estimator, W)), found.transform(X)
        )
        assert found.transform(X[:1]).shape == (1, 1)
        assert_same_scores(found.transform(X[:1]), found.transform(X)[:1])


@each(SLICED)
def test_an_increasing_function_of_y(estimator):
    assert_same_fit(fit(estimator, X, np.exp(3 * y), W), fit(estimator, X, y, W))


@each(ESTIMATORS | {"bootstrap": csdr.TwoStageSDR(n_bootstrap=20, random_state=0)}, only=WITH_W)
class TestW:
    def test_a_frame_of_mixed_types(self, estimator):
        frame = pd.DataFrame({"number": W, "word": WORDS[np.arange(300) % 3], "flag": X[:, 2] > 0})
        expected = scores(estimator, X, y, np.column_stack([W, np.arange(300) % 3, X[:, 2] > 0]))
        for held in frame, frame.to_numpy(), frame.to_numpy().tolist(), pl.from_pandas(frame):
            assert_same_scores(scores(estimator, X, y, held), expected)

    def test_a_constant_column_changes_nothing(self, estimator):
        padded = np.column_stack([np.ones(300), W, np.full(300, np.nan)])
        assert (
            csdr.trace_correlation(scores(estimator, X, y, padded), scores(estimator, X, y, W))
            > 0.999
        )

    @pytest.mark.parametrize(
        "awkward",
        [
            np.ones(300),
            np.random.default_rng(1).standard_normal((300, 20)),
            y,
            X[:, 3],
            np.full(300, None),
        ],
        ids=["constant", "20 columns", "y", "a column of X", "all missing"],
    )
    def test_awkward_w(self, estimator, awkward):
        found = fit(estimator, X, y, awkward)
        assert np.isfinite(found.components_).all()
        fixes_y = awkward is y and isinstance(estimator, csdr.PartialSIR)
        if not (fixes_y or isinstance(estimator, csdr.PartialSAVE)):
            assert csdr.trace_correlation(found.components_[0], np.eye(5)[0]) > 0.9

    def test_w_that_fixes_a_column_of_x(self, estimator):
        padded = np.column_stack([X, W > 0])
        found = fit(estimator, padded, y, W > 0, n_components="auto")
        assert (
            max(abs(np.corrcoef(score, X[:, 0])[0, 1]) for score in found.transform(padded).T) > 0.9
        )

    def test_missing_is_a_level(self, estimator):
        gaps, words = np.arange(300) % 4 == 0, WORDS[1 * (W > 0)]
        expected = fit(estimator, X, y, np.where(gaps, "missing", words))
        with_none = np.where(gaps, None, words)
        spellings = (
            with_none,
            [np.nan if word is None else word for word in with_none],
            pd.Series(with_none, dtype="string"),
            pd.Series(with_none, dtype="category"),
            pd.Series(np.where(gaps, None, W > 0), dtype="boolean"),
            pl.Series(with_none.tolist()),
            np.where(gaps, np.nan, W > 0),
            np.ma.masked_array(1 * (W > 0), gaps),
        )
        for spelling in spellings:
            assert_same_fit(fit(estimator, X, y, spelling), expected)
        assert fit(estimator, X, y, np.where(gaps, np.nan, W)).n_samples_ == 300


@pytest.mark.parametrize("order", ["C", "F"])
def test_large_frames_are_read_by_column(order):
    large, response, _ = make_data(20_001, 19)
    expected = csdr.SAVE(2).fit(large, response)
    frame = pd.DataFrame(np.asarray(large, order=order), copy=False)
    assert_same_fit(csdr.SAVE(2).fit(frame, response), expected, 1e-12)
    assert_same_scores(expected.transform(frame), expected.transform(large), 1e-12)


def test_labels_whose_gaps_are_distinct_objects():
    labels = np.array([float("nan") if w > 0.5 else "ab"[int(w > -0.5)] for w in W], object)
    expected = np.where(W > 0.5, None, labels)
    partial = csdr.PartialSIR(1)
    assert_same_scores(scores(partial, X, y, labels), scores(partial, X, y, expected))

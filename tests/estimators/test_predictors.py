import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from support import ESTIMATORS, each, make_data

import csdr
from csdr import SDRClassifier, SDRRegressor

PREDICTORS = SDRRegressor, SDRClassifier


def make_table(n=300, seed=0):
    rng = np.random.default_rng(seed)
    dose, age, noise, marker = rng.standard_normal((4, n))
    site = rng.integers(3, size=n)
    table = pd.DataFrame(
        {
            "dose": dose,
            "marker": marker,
            "age": np.where(rng.random(n) < 0.1, np.nan, age),
            "site": np.array(["north", "south", "west"])[site],
            "stage": np.where(marker > 0, "late", "early"),
            "smokes": rng.random(n) < 0.3,
        }
    )
    return table, dose + 2 * (site == 1) + marker + 0.3 * noise


TABLE, Y = make_table()
WITHHELD = ["marker", "stage"]
CHEAP = TABLE.drop(columns=WITHHELD)
MODEL = SDRRegressor(training_only=WITHHELD).fit(TABLE, Y)


@estimator_checks.parametrize_with_checks([cls(weight_type="frequency") for cls in PREDICTORS])
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("cls", PREDICTORS)
def test_further_checks(cls):
    estimator_checks.check_param_validation(cls.__name__, cls())
    estimator_checks.check_dataframe_column_names_consistency(cls.__name__, cls())


def test_training_only_columns_serve_as_w_and_never_predict():
    expected = SDRRegressor().fit(CHEAP, Y, W=TABLE[WITHHELD]).predict(CHEAP)
    assert not np.allclose(expected, SDRRegressor().fit(CHEAP, Y).predict(CHEAP))
    changed = TABLE.assign(marker=np.inf, stage=None)
    for rows in TABLE, CHEAP, changed, TABLE.drop(columns="stage"):
        assert_allclose(MODEL.predict(rows), expected)
    both = SDRRegressor(training_only="marker").fit(TABLE.drop(columns="stage"), Y, W=TABLE.stage)
    assert_allclose(both.predict(CHEAP), expected)
    importances = dict(zip(TABLE, MODEL.feature_importances_, strict=True))
    assert importances["marker"] == 0
    assert min(importances["dose"], importances["site"]) > 0.3
    assert "site=south" in MODEL.reducer_.summary()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda table: table.astype({"site": "category"}),
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(object),
        lambda table: table.assign(dose=1000 * table.dose + 5),
        lambda table: table.to_numpy(object),
        lambda table: table.to_numpy(object).tolist(),
    ],
)
def test_tables_as_users_hold_them(convert):
    held = convert(TABLE)
    assert_allclose(
        SDRRegressor(training_only=[1, -2]).fit(held, Y).predict(held), MODEL.predict(TABLE), 1e-6
    )


def test_row_order_changes_nothing():
    rows = np.random.default_rng(0).permutation(len(Y))
    assert_allclose(
        clone(MODEL).fit(TABLE.iloc[rows], Y[rows]).predict(TABLE), MODEL.predict(TABLE)
    )


def test_new_levels_and_gaps_get_the_average():
    shares = TABLE.site.value_counts(normalize=True)
    average = sum(share * MODEL.reduce(CHEAP.assign(site=site)) for site, share in shares.items())
    for site in "east", None, np.nan:
        assert_allclose(MODEL.reduce(CHEAP.assign(site=site)), average)
    assert_allclose(
        MODEL.predict(CHEAP.assign(dose=np.nan)),
        MODEL.predict(CHEAP.assign(dose=TABLE.dose.median())),
    )
    assert_allclose(MODEL.predict(TABLE[:1]), MODEL.predict(TABLE)[:1])


def test_a_gap_can_be_the_signal():
    for column in "age", "site":
        gaps = TABLE[["dose", column]].assign(**{column: TABLE[column].where(Y < 2)})
        assert SDRClassifier().fit(gaps, Y >= 2).score(gaps, Y >= 2) > 0.85


def test_an_id_column_changes_nothing():
    named = TABLE.assign(id=[f"patient {k}" for k in range(len(Y))])
    assert_allclose(clone(MODEL).fit(named, Y).predict(named), MODEL.predict(TABLE))


def test_wild_values_are_missing_in_predictions_too():
    dirty = TABLE.assign(dose=TABLE.dose.where(np.arange(300) % 60 > 0, 9999))
    with pytest.warns(UserWarning, match="9999 in column 'dose'"):
        model = clone(MODEL).fit(dirty, Y)
    assert model.score(dirty, Y) > MODEL.score(TABLE, Y) - 0.03


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.predict(CHEAP.drop(columns="age")), "age"),
        (lambda: MODEL.predict(TABLE.iloc[:, ::-1]), "same order"),
        (lambda: MODEL.predict(CHEAP.assign(dose="high")), "'dose' of X held numbers"),
        (lambda: MODEL.predict(CHEAP.assign(site=1)), "'site' of X held text"),
        (lambda: MODEL.predict(CHEAP.assign(age=np.inf)), "'age' of X contains infinity"),
        (lambda: SDRRegressor(training_only=["markr"]).fit(TABLE, Y), "'markr', but X has no"),
        (lambda: SDRRegressor(training_only=list(TABLE)).fit(TABLE, Y), "every column"),
        (lambda: SDRRegressor(training_only=[True, False]).fit(TABLE, Y), "not a mask"),
        (lambda: SDRRegressor().fit(CHEAP, TABLE.stage), "use SDRClassifier"),
        (lambda: SDRRegressor().fit(CHEAP, pd.Series(Y)[::-1]), "different orders"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_link_is_as_plain_as_the_rows_demand():
    X, new = np.random.default_rng(0).standard_normal((2, 400, 4))
    noise = 0.3 * np.random.default_rng(1).standard_normal(400)
    straight = SDRRegressor().fit(X, X[:, 0] + noise)
    scores, predicted = straight.reduce(new), straight.predict(new)
    assert LinearRegression().fit(scores, predicted).score(scores, predicted) > 0.999
    for link in lambda x: np.tanh(3 * x[:, 0]), lambda x: x[:, 0] * (1 + np.tanh(x[:, 1])):
        assert SDRRegressor().fit(X, link(X) + noise).score(new, link(new)) > 0.93


@pytest.mark.parametrize(("n", "p", "classes"), [(60, 30, 2), (150, 30, 4), (1000, 5, 6)])
@pytest.mark.simulation
def test_probabilities_are_calibrated(n, p, classes):
    """The likeliest class is right as often as the model says, even where the fit overfits."""
    rng, gaps = np.random.default_rng(0), []
    for _ in range(8):
        X = rng.standard_normal((n + 2000, p))
        odds = (
            1.5 * X[:, :2] @ [np.cos(angles := np.linspace(0, 6, classes + 1)[1:]), np.sin(angles)]
        )
        y = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
        chances = SDRClassifier().fit(X[:n], y[:n]).predict_proba(X[n:])
        gaps.append(chances.max(axis=1).mean() - np.mean(chances.argmax(axis=1) == y[n:]))
    assert abs(np.mean(gaps)) < 0.04
    # Maximum likelihood under the true model loses half a nat for each parameter.
    assert log_loss(y[n:], chances) < log_loss(y[n:], softmax(odds[n:], axis=1)) + classes * p / n


def test_classes_in_a_ring():
    X = np.random.default_rng(0).standard_normal((1600, 4))
    inside = np.random.default_rng(1).random(1600) < expit(6 - 4 * (X[:, :2] ** 2).sum(axis=1))
    model = SDRClassifier(csdr.SAVE(2)).fit(X[:600], inside[:600])
    assert model.score(X[600:], inside[600:]) > 0.85


def test_classes_keep_their_labels_and_numpys_order():
    labels = np.array(["9", "10", "2"])[np.digitize(Y, [0, 1.5])]
    expected = SDRClassifier().fit(TABLE, labels).predict_proba(TABLE)
    for held in pd.Categorical(labels, ["9", "2", "10", "7"], ordered=True), pl.Series(labels):
        model = SDRClassifier().fit(TABLE, held)
        assert_array_equal(model.classes_, ["10", "2", "9"])
        assert_allclose(model.predict_proba(TABLE), expected)
        assert model.score(TABLE, labels) > 0.8


def test_a_class_of_one_row():
    labels = np.append((Y[1:] > 0).astype(int), 2)
    assert SDRClassifier(csdr.SIR(2)).fit(TABLE, labels).predict_proba(TABLE).shape == (300, 3)


@each(ESTIMATORS)
def test_any_reducer(estimator):
    X, y, W = make_data()
    y = y + 0.5 * X[:, 0] ** 2
    assert SDRRegressor(estimator).fit(X, y, W=W).score(X, y) > 0.85
    assert not hasattr(estimator, "components_")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_search_over_reducers_needs_no_routing():
    reducers = [None, csdr.SIR(1), csdr.TwoStageSDR(1, n_bootstrap=8, random_state=0)]
    grid = {"reducer": reducers}
    by_name = GridSearchCV(MODEL, grid, cv=3, error_score="raise").fit(TABLE, Y)
    apart = GridSearchCV(SDRRegressor(), grid, cv=3).fit(CHEAP, Y, W=TABLE[WITHHELD])
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (by_name, apart)))


def test_weights():
    weights = np.arange(300) % 3
    dirty = TABLE.assign(dose=TABLE.dose.where(weights > 0, np.inf))
    expected = clone(MODEL).fit(
        TABLE[weights > 0], Y[weights > 0], sample_weight=weights[weights > 0]
    )
    found = clone(MODEL).fit(dirty, Y, sample_weight=1200 * weights)
    assert_allclose(found.predict(TABLE), expected.predict(TABLE))


def test_a_pickle_is_whole_and_does_not_grow_with_the_rows():
    data = pickle.dumps(MODEL)
    assert_array_equal(pickle.loads(data).predict(CHEAP), MODEL.predict(CHEAP))
    assert b"sklearn." not in data
    assert b"csdr._" not in data
    assert len(pickle.dumps(clone(MODEL).fit(*make_table(3000)))) < len(data) + 1000


def test_the_analyses_see_the_reducer_inside():
    X, y, W = make_data()
    table, options = np.column_stack([X, W]), {"random_state": 0}
    soft, scaled = csdr.SoftEnvelopeSDR(1), StandardScaler().fit_transform(X)
    predictor = SDRRegressor(soft, training_only=5)
    pipeline = make_pipeline(StandardScaler(), soft, LinearRegression())
    for function, name in [
        (csdr.bootstrap_intervals, "lower"),
        (csdr.ladle, "curve"),
        (csdr.permutation_test, "statistic"),
    ]:
        for bare, wrapped, rows, extras in [
            (X, predictor, table, None),
            (X, clone(predictor).fit(table, y), table, None),
            (scaled, pipeline, X, W),
            (scaled, clone(pipeline).fit(X, y, softenvelopesdr__W=W), X, W),
        ]:
            expected = getattr(function(soft, bare, y, W=W, **options), name)
            assert_allclose(
                getattr(function(wrapped, rows, y, W=extras, **options), name), expected
            )
    assert_allclose(
        csdr.did_w_help(pipeline, X, y, W=W, n_repeats=1, **options).fold_scores,
        csdr.did_w_help(
            soft, X, y, W=W, model=LinearRegression(), n_repeats=1, **options
        ).fold_scores,
    )


@pytest.mark.parametrize("reducer", [None, csdr.TwoStageSDR(1, nu=3, xi=0.4)])
def test_did_w_help_a_predictor(reducer):
    labels, folds = pd.Series(np.where(Y > 1, "ill", "well")), [np.split(np.arange(300), [200])] * 2
    model = SDRClassifier(reducer, training_only=WITHHELD)
    found = csdr.did_w_help(model, TABLE, labels, cv=folds)
    blind = SDRClassifier(reducer and csdr.SIR(1))
    for score, (own, rows) in zip(
        found.fold_scores[0], [(model, TABLE), (blind, CHEAP)], strict=True
    ):
        chances = clone(own).fit(rows[:200], labels[:200]).predict_proba(rows[200:])
        assert_allclose(score, -log_loss(labels[200:], chances))


def test_few_distinct_rows_of_noise_predict_nothing():
    rng = np.random.default_rng(0)
    table, y = pd.DataFrame({"site": rng.choice(["a", "b", "c"], 400)}), rng.standard_normal(400)
    assert_allclose(SDRClassifier().fit(table, y > 0).predict_proba(table), 0.5, atol=0.12)
    assert_allclose(SDRRegressor().fit(table, y).predict(table), 0, atol=0.3)

import pickle
from pathlib import Path

import dask.array as da
import nonlinear
import numpy as np
import pandas as pd
import pytest
from nonlinear import COMPARED, error, make, make_survival, with_true_link
from numpy.testing import assert_allclose
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from support import assert_same_directions

import csdr
from csdr import ForwardSDR
from csdr._forward import model, rows, search, whole
from csdr.datasets import make_paper_model

X, y, B = make("ratio", 500, 10, 0)


def mean_error(name, n, runs, **params):
    samples = (make(name, n, 10, seed) for seed in range(runs))
    return np.mean(
        [error(ForwardSDR(B.shape[1], **params).fit(X, y).components_, B, X) for X, y, B in samples]
    )


@pytest.mark.simulation
def test_it_has_a_third_of_maves_error_without_its_prior():
    table = pd.read_csv(Path(nonlinear.__file__).with_name("mave.csv"))
    mave = table.query("n == 200 and method == 'csMAVE'").groupby("model").error.mean()
    ratios = [mean_error(name, 200, 5, shrinkage=0) / mave[name] for name in COMPARED]
    assert gmean(ratios) < 1 / 3
    assert max(ratios) < 1


@pytest.mark.parametrize("name", nonlinear.MODELS)
def test_the_dimension_and_the_directions_are_found(name):
    X, y, B = make(name, 1500, 10, 0, rotated=True)
    found = ForwardSDR().fit(X, y)
    assert (found.n_components_, found.has_signal_) == (B.shape[1], True)
    assert error(found.components_, B, X) < 0.04
    assert_allclose(
        np.atleast_2d(np.cov(found.transform(X).T, bias=True)), np.eye(B.shape[1]), atol=1e-8
    )
    assert (np.diff(found.eigenvalues_) <= 0).all()


def test_a_product_that_shows_only_whole_is_found():
    samples = (make("xia4", 200, 10, seed) for seed in range(4))
    assert [ForwardSDR().fit(X, y).n_components_ for X, y, _ in samples] == [4] * 4


def test_with_a_known_link_it_could_do_little_better():
    X, y, B = make("product", 5000, 10, 0)
    found = ForwardSDR(2, shrinkage=0).fit(X, y).components_
    limit = with_true_link("product", X, y, B)
    assert error(found, limit.T, X) < error(limit, B, X) / 10


def test_irrelevant_columns_cost_little():
    assert mean_error("symmetric", 300, 5) < mean_error("symmetric", 300, 5, shrinkage=0) / 1.5
    X, y, B = make("mixed", 1500, 150, 0)
    assert error(ForwardSDR(2).fit(X, y).components_, B, X) < 0.01


def test_the_spread_does_not_run_away_with_many_columns():
    X, y, B = make("variance", 1000, 100, 0)
    assert error(ForwardSDR(2).fit(X, y).components_, B, X) < 0.03


def test_without_its_prior_it_is_affine_equivariant():
    mixing = np.random.default_rng(0).standard_normal((10, 10))
    plain, mixed = (ForwardSDR(shrinkage=0).fit(own, y) for own in (X, X @ mixing + 5))
    assert_allclose(mixed.transform(X @ mixing + 5), plain.transform(X), atol=1e-6)


def test_the_units_of_y_change_nothing():
    assert_same_directions(
        *(ForwardSDR().fit(X, own).components_ for own in (y, 1e9 + 1e6 * y)), 1e-6
    )


def test_the_mean_ignores_the_spread_but_is_weighted_by_it():
    X, y, B = make("variance", 1000, 10, 0)
    found = ForwardSDR(target="mean", shrinkage=0).fit(X, y)
    least_squares = np.linalg.lstsq(X - X.mean(axis=0), y)[0][np.newaxis]
    assert found.n_components_ == 1
    assert error(found.components_, B[:, :1], X) < error(least_squares, B[:, :1], X) / 2


def test_the_mean_is_not_the_median():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 5))
    y = X[:, 0] + np.exp(X[:, 1] / 2) * (rng.exponential(size=3000) - 1)
    assert ForwardSDR().fit(X, y).n_components_ == 2
    assert ForwardSDR(target="mean").fit(X, y).n_components_ == 1


def test_a_censored_y():
    X, y, B = make_survival(400, 6, 0)
    found = ForwardSDR(shrinkage=0).fit(X, y)
    assert found.n_components_ == 2
    assert error(found.components_, B, X) < 0.007
    assert np.corrcoef(found.transform(X)[:, 0], np.log(y["time"]))[0, 1] > 0
    with pytest.raises(ValueError, match="no known mean"):
        ForwardSDR(target="mean").fit(X, y)


def test_each_column_of_y_has_its_own_law():
    rng = np.random.default_rng(0)
    labels = np.where(X[:, 2] ** 2 + rng.standard_normal(500) / 2 > 1, "far", "near")
    both = pd.DataFrame({"size": np.exp(X[:, 5] + rng.standard_normal(500) / 3), "kind": labels})
    assert error(ForwardSDR().fit(X, both).components_, np.eye(10)[:, [2, 5]], X) < 0.02


def test_codes_are_classes_and_ratings_are_numbers():
    rng = np.random.default_rng(0)
    ratings = np.digitize(X[:, 0] + rng.standard_normal(500) / 2, np.linspace(-1.2, 1.2, 7))
    codes, letters = np.array([5, 0, 7, 2, 4, 1, 6, 3])[ratings], np.array(list("abcdefgh"))

    def directions(y):
        return ForwardSDR(1, shrinkage=0).fit(X, y).components_

    assert_allclose(directions(codes), directions(letters[codes]))
    assert np.abs(directions(ratings) - directions(letters[ratings])).max() > 1e-3


def test_the_first_score_is_the_trend():
    y = X[:, 0] + 2 * X[:, 1] ** 2 + np.random.default_rng(0).standard_normal(500) / 4
    assert ForwardSDR().fit(X, y).components_[0, 0] > 0.9
    too_few = ForwardSDR(1).fit(X, y)
    assert too_few.components_[0, 0] > 0.8
    with pytest.raises(ValueError, match="none to be missing"):
        too_few.coordinate_test()


@pytest.mark.simulation
@pytest.mark.parametrize(("model", "most"), [(1, 0.7), (2, 0.3)])
def test_w_takes_noise_out_of_y(model, most):
    errors = []
    for seed in range(10):
        X, y, W, B = make_paper_model(model, 250, 15, a=2, random_state=seed)
        errors.append(
            [error(ForwardSDR(model).fit(X, y, W=w).components_, B, X) for w in (W, None)]
        )
    with_w, without = np.mean(errors, axis=0)
    assert with_w < most * without


@pytest.mark.parametrize("effect", ["curve", "spread", "none"])
def test_w_neither_hides_a_direction_nor_adds_one(effect):
    first, second = np.random.default_rng(1).standard_normal((2, 500))
    W = X[:, 1] ** 2 + first if effect == "curve" else np.exp(X[:, 1] / 1.5) * first
    y = X[:, 0] + second / 3 + (W if effect != "none" else first)
    truth, found = np.eye(10)[:, : 1 + (effect != "none")], ForwardSDR().fit(X, y, W=W)
    assert found.n_components_ == truth.shape[1]
    for own in found, ForwardSDR(truth.shape[1]).fit(X, y, W=W):
        assert error(own.components_, truth, X) < 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["curved", "variance", "checkers", "counts", "censored", "rare"])
def test_whole_passes_finish_what_a_sample_began(name, monkeypatch):
    if name == "censored":
        X, y, B = make_survival(8000, 10, 0)
    elif name == "rare":
        X, y, B = make("symmetric", 8000, 10, 0)
        y = y + np.random.default_rng(0).standard_normal(8000) > 6
    else:
        X, y, B = make(name, 8000, 10, 0)
    estimator = ForwardSDR(B.shape[1], shrinkage=0)
    exact = estimator.fit(X, y).components_
    monkeypatch.setattr(rows, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(rows, "CHUNK_ROWS", 300)
    monkeypatch.setattr(whole, "MOST_PASSES", 3 if name in ("curved", "rare") else 6)
    finished, order = estimator.fit(X, y).components_, np.random.default_rng(0).permutation(8000)
    assert error(finished, exact.T, X) < error(exact, B, X) / 2
    assert_allclose(estimator.fit(X[order], y[order]).components_, finished, atol=1e-7)
    lazy = estimator.fit(da.from_array(X, (1700, 10)), y).components_
    assert error(lazy, exact.T, X) < error(exact, B, X) / 2


def test_it_warns_if_it_does_not_converge(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(search, "MOST_STEPS", 1)
        with pytest.warns(ConvergenceWarning):
            ForwardSDR(2).fit(*make("variance", 500, 10, 0)[:2])
    monkeypatch.setattr(rows, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(whole, "MOST_PASSES", 1)
    with pytest.warns(ConvergenceWarning):
        ForwardSDR(2).fit(*make("ratio", 5000, 10, 0)[:2])


@pytest.mark.filterwarnings("error")
def test_steps_end_when_the_evidence_stops_rising(monkeypatch):
    descend, expected = model.descend, ForwardSDR(2).fit(X, y).components_
    monkeypatch.setattr(model, "descend", lambda *given: (*descend(*given)[:3], np.inf))
    found = ForwardSDR(2).fit(X, y).components_  # each step claims a gain, and none may warn
    assert error(found, B, X) < 1.5 * error(expected, B, X)


def test_progress_is_shown_only_if_asked_for(capsys):
    ForwardSDR().fit(X, y)
    assert not capsys.readouterr().err
    ForwardSDR(verbose=True).fit(X, y)
    assert "step" in capsys.readouterr().err


def test_it_keeps_no_rows():
    few, many = (
        pickle.dumps(ForwardSDR(2).fit(*make("product", n, 10, 0)[:2])) for n in (300, 6000)
    )
    assert len(few) == len(many)


def test_with_more_columns_than_rows_it_is_the_soft_envelope():
    X, y, _ = make("linear", 40, 80, 0)
    forward, soft = (
        cls(1).fit(X, y, W=y).components_ for cls in (ForwardSDR, csdr.SoftEnvelopeSDR)
    )
    assert_allclose(forward, soft)


@pytest.mark.parametrize("name", ["wave product", "disc"])
def test_the_predictors_use_it_and_its_link(name):
    X, y, _ = make(name, 2500, 10, 0)
    cls = csdr.SDRClassifier if y.dtype == bool else csdr.SDRRegressor
    model = pickle.loads(pickle.dumps(cls(ForwardSDR()).fit(X[:500], y[:500])))
    assert model.score(X[500:], y[500:]) > 0.8


def test_did_w_help_takes_it():
    X, y, W, _ = make_paper_model(1, 150, 20, a=3, random_state=0)
    found = csdr.did_w_help(ForwardSDR(1), X, y, W=W, n_repeats=1, random_state=0)
    assert found.difference > 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("slope", "curve", "least", "most"), [(0, 0, 0, 2), (0.1, 0, 10, 10), (0, 0.1, 7, 10)]
)
def test_a_signal_too_weak_for_the_sample_is_found_in_all_the_rows(
    slope, curve, least, most, monkeypatch
):
    monkeypatch.setattr(rows, "SAMPLE_ROWS", 600)
    samples = (np.random.default_rng(seed).standard_normal((9, 20_000)) for seed in range(10))
    fits = (ForwardSDR().fit(X[1:].T, X[0] + slope * X[1] + curve * X[1] ** 2) for X in samples)
    assert least <= sum(fit.has_signal_ for fit in fits) <= most

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LinearRegression

from csdr._prediction import link
from csdr._prediction.link import fit_mean, fit_odds

GRID = np.linspace(-2, 2, 41)[:, np.newaxis]


def bend(found):
    values = found(GRID)[:, -1]
    return np.std(values - LinearRegression().fit(GRID, values).predict(GRID))


def test_a_line_stays_a_line():
    rng, bends = np.random.default_rng(0), []
    for _ in range(40):
        scores, noise = rng.standard_normal((100, 1)), rng.logistic(size=100)
        classes = (scores[:, 0] + noise > 0).astype(int)
        bends.append(bend(fit_odds(scores, classes, np.ones(100))))
    assert np.mean(np.greater(bends, 1e-9)) <= 0.1


def test_far_residuals_are_not_taken_for_a_curve():
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        scores = rng.standard_normal((100, 1))
        y = scores[:, 0] + np.exp(scores[:, 0] / 2) * rng.standard_t(2.5, 100)
        errors.append(bend(fit_mean(scores, y, np.ones(100))) ** 2)
    assert np.mean(errors) < 0.15  # the normal likelihood as it stands gives 0.3


def test_far_scores_give_bounded_predictions():
    far, weights = np.array([[-1e6], [1e6]]), np.ones(41)
    assert_allclose(fit_mean(GRID, 3 * GRID[:, 0], weights)(far), [[-7.2], [7.2]])
    odds = fit_odds(GRID, (np.arange(41) % 7 + 3 * GRID[:, 0] > 3).astype(int), weights)
    assert_allclose(odds(far), odds(2 * GRID[[0, -1]]))


def test_an_exact_curve_is_recovered_in_chunks(monkeypatch):
    scores = np.random.default_rng(0).uniform(-2.2, 2.2, (500, 1))
    whole = fit_mean(scores, np.sin(2 * scores[:, 0]), np.ones(500))(GRID)
    assert_allclose(whole, np.sin(2 * GRID), atol=0.02)
    monkeypatch.setattr(link, "CHUNK_ROWS", 30)
    assert_allclose(
        fit_mean(scores, np.sin(2 * scores[:, 0]), np.ones(500))(GRID), whole, atol=1e-8
    )


def test_pooling_many_rows_changes_little(monkeypatch):
    rng = np.random.default_rng(0)
    scores, weights = rng.standard_normal((30_000, 1)), rng.uniform(0.5, 1.5, 30_000)
    classes = np.digitize(2 * scores[:, 0] + rng.standard_normal(30_000), [-1, 1])
    pooled = softmax(fit_odds(scores, classes, weights)(GRID), axis=1)
    monkeypatch.setattr(link, "CHUNK_ROWS", 30_000)
    assert_allclose(pooled, softmax(fit_odds(scores, classes, weights)(GRID), axis=1), atol=1e-3)

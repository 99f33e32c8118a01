"""Each family's likelihood against SciPy's, and its channels against that likelihood's slope."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.special import expit

from csdr._forward.events import Classes, Times, law_of_counts
from csdr._forward.numbers import laws_of_numbers
from csdr._forward.rows import Rows

RNG = np.random.default_rng(0)
LINK, WEIGHTS = RNG.standard_normal(400), RNG.uniform(0.5, 1.5, 400)
EXACT = SimpleNamespace(degrees=0, penalty=0, terms=SimpleNamespace(factors=np.zeros((1, 0))))


def rows_of(y):
    return Rows(np.zeros((400, 1)), np.array([y], float), WEIGHTS)


def settled(family, rows, values):
    for _ in range(20):
        family, cost, stretch = family.refit(rows, values, EXACT)
    return family, cost, stretch


def scores_of(family, rows, values):
    channels = family.channels(rows, values)
    return [own.weights * (own.response - v) for own, v in zip(channels, values, strict=True)]


def assert_parallel(first, second):
    assert_allclose(first / np.linalg.norm(first), second / np.linalg.norm(second), atol=1e-5)


def test_numbers_follow_students_law():
    rows = rows_of(LINK + np.exp(LINK / 2) * np.random.default_rng(1).standard_t(3, 400))
    values = np.array([LINK, LINK / 2, 0 * LINK, 0 * LINK])
    plain, _ = laws_of_numbers(rows, 0, None)
    y = plain.scale(rows)
    values[0] = np.polyval(np.polyfit(rows.y[0], y, 1), LINK)
    family, cost, _ = settled(plain, rows, values)

    def likelihood(location, log_spread, factor=1):
        spread = factor * family.variance**0.5 * np.exp(log_spread)
        return stats.t.logpdf(y, family.tails, location, spread) @ WEIGHTS

    assert 2 < family.tails < 6
    assert_allclose(cost - family.jacobian, -likelihood(*values[:2]), rtol=1e-6)
    best = minimize_scalar(lambda factor: -likelihood(*values[:2], factor), bounds=(0.5, 2))
    assert_allclose(best.x, 1, atol=1e-4)
    location, spread, *tilts = scores_of(family, rows, values)
    assert_parallel(location, approx_fprime(values[0], likelihood, 1e-7, values[1]))
    assert_parallel(spread, approx_fprime(values[1], lambda own: likelihood(values[0], own), 1e-7))
    assert_allclose(np.sum(tilts, axis=1), 0, atol=0.05)


def test_the_scales_of_numbers_have_comparable_likelihoods():
    """Each is within its few parameters of the true log-normal density, or far from it."""
    rows, flat = rows_of(np.exp(LINK)), np.zeros((4, 400))
    plain, ranked = laws_of_numbers(rows, 0, None)
    slope = np.ptp(plain.scale(rows)) / np.ptp(rows.y)
    truth = -(stats.lognorm.logpdf(rows.y[0], 1) - np.log(slope)) @ WEIGHTS
    assert abs(settled(ranked, rows, flat)[1] - truth) < 20
    assert settled(plain, rows, flat)[1] > truth + 80


@pytest.mark.parametrize("count", [2, 4])
def test_classes_are_logistic(count):
    rows = rows_of(np.random.default_rng(1).integers(count, size=400))
    family = Classes.of(rows, 0)
    values = np.outer(np.arange(1, family.n_main + 1), LINK)
    chances, own = expit(values + family.offsets), rows.y[0] == family.codes
    share = (count - 1) / len(values)  # of the links, that are free
    assert_allclose(scores_of(family, rows, values), share * WEIGHTS * (own - chances))
    if count == 2:
        chances, own = np.vstack([1 - chances, chances]), np.vstack([~own, own])
    expected = -np.log((own * chances).sum(axis=0) / chances.sum(axis=0)) @ WEIGHTS
    assert_allclose(family.refit(rows, values, EXACT).cost, expected)


def test_counts_are_negative_binomial_in_any_unit():
    counts = np.random.default_rng(1).negative_binomial(2, 2 / (2 + np.exp(LINK)))
    rows = rows_of(7 + 0.1 * counts)
    (family,) = law_of_counts(rows, laws_of_numbers(rows, 0, None)[0].scale)
    values = np.array([LINK - np.log(family.mean)])
    family, cost, _ = family.refit(rows, values, EXACT)

    def likelihood(link):
        return stats.nbinom.logpmf(counts, 2, 2 / (2 + np.exp(link))) @ WEIGHTS

    assert family.shape == 2
    assert_allclose(cost - family.jacobian, -likelihood(LINK))
    assert_allclose(
        scores_of(family, rows, values)[0], approx_fprime(LINK, likelihood, 1e-7), atol=1e-4
    )
    uneven = rows_of(np.sqrt(counts))
    assert not law_of_counts(uneven, laws_of_numbers(uneven, 0, None)[0].scale)


def test_large_counts_are_about_as_likely_as_normal_numbers():
    counts = np.random.default_rng(1).poisson(8, 400)
    rows = rows_of(np.append(0, counts[1:]))
    plain, _ = laws_of_numbers(rows, 0, None)
    (family,) = law_of_counts(rows, plain.scale)
    values = np.zeros((4, 400))
    values[0] = np.average(plain.scale(rows), weights=WEIGHTS)
    assert abs(family.refit(rows, 0 * values, EXACT).cost - settled(plain, rows, values)[1]) < 15


def test_times_follow_cox_and_breslow():
    rng = np.random.default_rng(1)
    times, seen = np.ceil(20 * rng.exponential(np.exp(-1.3 * LINK))), rng.random(400) < 0.7
    rows = rows_of(np.where(seen, times, -times))

    def likelihood(link):
        at_risk = (times >= times[:, np.newaxis]) @ (WEIGHTS * np.exp(link))
        return (link - np.log(at_risk)) @ (WEIGHTS * seen)

    family, cost, stretch = Times.of(rows, 0).refit(rows, LINK[np.newaxis], EXACT)
    assert_allclose(stretch, minimize_scalar(lambda own: -likelihood(own * LINK)).x, atol=1e-3)
    assert_allclose(cost, -likelihood(stretch * LINK))
    (scores,) = scores_of(family, rows, stretch * LINK[np.newaxis])
    assert_allclose(scores, approx_fprime(stretch * LINK, likelihood, 1e-7), atol=1e-4)

"""The compiled kernels of a link, against NumPy's Hermite series and a Gaussian process."""

import math

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermeval
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import special_ortho_group

from csdr._forward.links import FIRST_STRENGTHS, Channel, Noise, fit_link, terms_of
from csdr._native import _core

pytestmark = pytest.mark.usefixtures("simd_path")


def factor(u, index):
    if index >= _core.POLYNOMIALS:
        return np.exp(-0.2 * u**2) * polynomial(1.8**0.5 * u, index - _core.POLYNOMIALS)
    return polynomial(u, index)


def polynomial(u, degree):
    return hermeval(u, np.eye(degree + 1)[degree]) / math.factorial(degree) ** 0.5


def plain_terms(factors, scores):
    return np.prod([list(map(factor, scores.T, row)) for row in factors], axis=1).T


def plain_slopes(factors, scores, coefficients):
    steps = 1e-20j * np.eye(scores.shape[1])
    return np.array([plain_terms(factors, scores + h).imag @ coefficients for h in steps]).T * 1e20


@pytest.mark.parametrize("noise", Noise)
@pytest.mark.parametrize(("d", "n"), [(1, 1), (1, 203), (2, 64), (3, 17), (5, 150)])
def test_values_slopes_and_products(d, n, noise):
    rng, factors = np.random.default_rng(0), terms_of(d, 45, noise).factors
    scores, X = 2 * rng.standard_normal((n, factors.shape[1])), rng.standard_normal((n, 11))
    coefficients, y, weights = rng.standard_normal((2, len(factors))), *rng.random((2, n))
    terms, slopes = plain_terms(factors, scores), plain_slopes(factors, scores, coefficients[0])
    values, found = _core.evaluate_links(factors, scores, coefficients, slopes=True)
    assert_allclose(values, coefficients @ terms.T, atol=1e-9)
    assert_allclose(found, slopes, atol=1e-9)
    rows = np.column_stack([terms, y, *(slope[:, np.newaxis] * X for slope in slopes.T[:d])])
    products = _core.link_products(factors, scores, y, weights, coefficients[0], X, d)
    assert_allclose(products, rows.T * weights @ rows, rtol=1e-9, atol=1e-7)


def test_threads_share_the_products_bit_for_bit():
    rng, factors = np.random.default_rng(0), terms_of(2, 45).factors
    X, ones = rng.standard_normal((3001, 70)), np.ones(3001)
    arguments = factors, X[:, :2], X[:, 2], ones, np.ones(len(factors)), X, 2
    one, three = (_core.link_products(*arguments, threads) for threads in (1, 3))
    assert one.tobytes() == three.tobytes()
    assert_allclose(one[0, [0, len(factors)]], [3001, X[:, 2].sum()])


def test_the_prior_does_not_depend_on_the_axes():
    scores, (factors, shapes) = np.random.default_rng(0).standard_normal((9, 3)), terms_of(3, 45)
    turned = scores @ special_ortho_group.rvs(3, random_state=0)
    first, second = (plain_terms(factors, own) for own in (scores, turned))
    for shape in shapes:
        assert_allclose(first * shape @ first.T, second * shape @ second.T, atol=1e-9)


@pytest.mark.parametrize("free_noise", [True, False])
def test_a_link_is_the_likeliest_gaussian_process(free_noise):
    rng, terms = np.random.default_rng(0), terms_of(2, 21)
    scores, weights = rng.standard_normal((80, 2)), rng.uniform(2, 6, 80)
    y = 3 + np.sin(2 * scores[:, 0]) + scores.prod(axis=1) + rng.standard_normal(80) / weights**0.5
    basis = plain_terms(terms.factors, scores)

    def process(logs):
        """Minus the log evidence, and the fitted values. The constant's prior is flat."""
        signal = basis * (np.exp(logs) @ terms.shapes) @ basis.T
        inverse = np.linalg.inv(signal + np.diag(1 / weights))
        constant = inverse.sum(axis=0) @ y / inverse.sum()
        left = (y - constant) @ inverse @ (y - constant)
        volume = np.log(weights).sum() - np.linalg.slogdet(inverse)[1]
        volume += np.log(inverse.sum() / weights.sum())
        misfit = volume + (80 * np.log(left) if free_noise else left)
        return misfit / 2, constant + signal @ inverse @ (y - constant)

    link = fit_link(terms, scores, Channel(y, weights, free_noise), FIRST_STRENGTHS, 80, 100)
    misfit, values = process(np.log(link.strengths))
    assert_allclose(link.misfit, misfit)
    assert_allclose(link(scores), values)
    assert_allclose(link.gain, process(np.full(len(FIRST_STRENGTHS), -50))[0] - misfit)
    best = minimize(lambda logs: process(logs)[0], np.log(FIRST_STRENGTHS))
    assert link.misfit < best.fun + 0.05


def test_bad_arguments_are_refused():
    factors, scores, ones = terms_of(2, 10).factors, np.zeros((5, 2)), np.ones(5)
    coefficients = np.ones(len(factors))
    for call in (
        lambda: _core.evaluate_links(factors + 30, scores, coefficients[np.newaxis]),
        lambda: _core.evaluate_links(factors, scores[:, :1], coefficients[np.newaxis]),
        lambda: _core.evaluate_links(factors, scores, coefficients[np.newaxis, 1:]),
        lambda: _core.link_products(factors, scores, ones[1:], ones),
        lambda: _core.link_products(factors, scores, ones, ones, None, scores, 1),
        lambda: _core.link_products(factors, scores, ones, ones, coefficients, scores, 3),
        lambda: _core.fit_link(np.eye(3), np.ones((1, 3)), np.ones(1), None, 1),
    ):
        with pytest.raises(ValueError, match=r"\.$"):
            call()

"""The prior, W's regression and the noise, each against a plain calculation."""

from math import comb

import numpy as np
import pytest
from nonlinear import error, make
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.datasets import load_diabetes

import csdr
from csdr._analysis.resampling import sampled
from csdr._data.targets import Given, read_data
from csdr._forward import ordering
from csdr._forward.descent import Equations, Problem, descend, newton_step, orthonormal
from csdr._forward.links import FIRST_STRENGTHS, Channel, Noise, fit_link
from csdr._forward.prior import average_over_subsets, learned_precision
from csdr._forward.rows import Rows, basis_of
from csdr._forward.with_w import slopes_of_w


def sample_of(X, y, W=None):
    with sampled(csdr.ForwardSDR()._method(), read_data(X, Given(y, W)), 1) as sample:
        return sample


@pytest.mark.parametrize("d", [1, 2])
def test_the_mean_over_subsets_is_that_of_bayes_rule(d):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 6)) @ (np.eye(6) + 0.4)
    whitened = sample_of(X, X[:, 0] + rng.standard_normal(200)).whitened
    root, precision = whitened.root, learned_precision(whitened)
    loadings = np.eye(d, 6) + np.eye(d, 6, 2) + rng.standard_normal((d, 6)) / 12
    basis, noise = orthonormal(loadings @ np.linalg.inv(root)), rng.standard_normal((6 * d, 100))
    step = newton_step(basis, Equations([], [], [], noise @ noise.T, np.zeros(6 * d)), precision, 1)

    to_x = np.kron(np.eye(d), (step.away @ root).T)
    mean, covariance = (basis @ root).ravel(), to_x @ step.covariance @ to_x.T
    prior = np.kron(basis * precision @ basis.T, np.diag((1 / precision) @ root**2))

    def without(columns):
        """The log posterior of these loadings being 0, and the mean given that."""
        zeros = np.flatnonzero(np.isin(np.arange(6 * d) % 6, columns))
        block = covariance[np.ix_(zeros, zeros)]
        log = multivariate_normal.logpdf(mean[zeros], cov=block) - np.log(comb(6, len(columns)))
        for k, j in enumerate(columns):
            log -= multivariate_normal.logpdf(np.zeros(d), cov=prior[j::6, j::6] / (6 - k))
        return log, mean - covariance[:, zeros] @ np.linalg.solve(block, mean[zeros])

    dropped, path = [], [(0, mean)]
    while len(dropped) < 6 - d:
        dropped = max(
            ([*dropped, j] for j in range(6) if j not in dropped), key=lambda own: without(own)[0]
        )
        path.append(without(dropped))
    expected = sum(np.exp(log) * own for log, own in path).reshape(d, 6)
    found = average_over_subsets(basis, step, whitened) @ root
    assert error(found, expected.T, X) < 1e-10 < 1e-4 < error(basis @ root, expected.T, X)


def test_ws_regression_is_least_squares_if_clear_and_else_shrunk():
    rng = np.random.default_rng(0)
    X, (e, y) = rng.standard_normal((500, 8)), rng.standard_normal((2, 500))
    for slope, least, most in (2, 0.98, 1), (0, 0, 0.3):
        sample = sample_of(X, y + e, slope * X[:, 0] + e)
        Z = (X - sample.whitened.mean) @ sample.whitened.root.T
        plain = np.linalg.lstsq(Z, basis_of(sample.design).index_of_w())[0]
        assert least <= slopes_of_w(sample) @ plain / (plain @ plain) <= most


def test_the_noise_allows_for_what_the_directions_fit():
    rng, ones = np.random.default_rng(0), np.ones(300)
    Z, errors = (
        np.linalg.qr(rng.standard_normal((300, 120)))[0] * 300**0.5,
        rng.standard_normal(300),
    )
    problem = Problem(Rows(Z, ones, ones), 300, np.ones(120), Noise.ABSENT, 1, None)
    channel, basis, step = Channel(10 * Z[:, 0] + errors, ones), np.eye(1, 120), None
    links = [fit_link(problem.terms(1, 6), Z[:, :1], channel, FIRST_STRENGTHS, 300, 4)]
    for _ in range(6):
        basis, links, step, _ = descend(problem, basis, links, [channel], step)
    assert_allclose(links[0].noise, np.linalg.lstsq(Z, errors)[1] / 180, rtol=0.05)


@pytest.mark.filterwarnings("ignore:.*given no W")
def test_a_straight_link_leans_to_the_soft_envelope_and_a_wave_does_not(monkeypatch):
    def gaps(X, y):
        soft, found = (
            cls(1).fit(X, y).components_ for cls in (csdr.SoftEnvelopeSDR, csdr.ForwardSDR)
        )
        with monkeypatch.context() as patch:
            patch.setattr(ordering, "_towards_trend", lambda _, model, __: model.basis)
            unmoved = csdr.ForwardSDR(1).fit(X, y).components_
        return error(found, soft.T, X) / error(unmoved, soft.T, X)

    assert gaps(*load_diabetes(return_X_y=True)) < 0.7
    assert gaps(*make("sine", 500, 10, 0)[:2]) > 0.99

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import baseline
from scipy.linalg import eigh
from support import assert_same_directions, assert_same_fit, make_data

import csdr

LINKS = {"linear": lambda t: t, "exponential": np.exp, "cubic": lambda t: t**3}


@pytest.mark.parametrize("link", LINKS)
def test_five_features_among_two_thousand(link):
    exact = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, active = rng.standard_normal((100, 2000)), np.sort(rng.choice(2000, 5, replace=False))
        y = LINKS[link](X[:, active] @ [1, -1, 1, 1, -1] + 0.3 * rng.standard_normal(100))
        found = csdr.SparseSIR().fit(X, y)
        assert_array_equal(found.components_.any(axis=0), found.support_)
        assert found.support_[active].all()
        exact += found.support_.sum() == 5 and found.n_components_ == 1
    assert exact >= 8


def test_two_sparse_directions_from_classes():
    X, _, _ = make_data(400, 600)
    y = np.array(list("abcd"))[2 * (X[:, 0] + X[:, 1] > 0) + (X[:, 7] > 0)]
    found = csdr.SparseSIR().fit(X, y)
    assert_array_equal(np.flatnonzero(found.support_), [0, 1, 7])
    assert_same_directions(
        found.components_[:, [0, 1, 7]], csdr.SIR(2).fit(X[:, [0, 1, 7]], y).components_
    )


def test_rows_and_moments_select_alike():
    X, y, _ = make_data(60, 70)
    y = y + X[:, 5]
    by_rows = csdr.SparseSIR(weight_type="frequency").fit(X, y, sample_weight=np.full(60, 2))
    assert_same_fit(by_rows, csdr.SparseSIR().fit(X.repeat(2, axis=0), y.repeat(2)))


def test_a_larger_alpha_selects_fewer():
    X, y, _ = make_data(100, 300)
    counts = [csdr.SparseSIR(1, alpha=alpha).fit(X, y).support_.sum() for alpha in (0.03, 0.06, 2)]
    assert counts[0] > counts[1] > counts[2] == 1


@pytest.mark.parametrize(("n", "amount"), [(300, 0.3), (300, 1), (25, 0.5)])
def test_shrinkage_towards_the_diagonal(n, amount):
    X, y, _ = make_data(n, 40)
    X = X @ np.triu(np.ones((40, 40)))
    covariance = np.cov(X.T, ddof=0)
    between = baseline.sir_kernel(X - X.mean(axis=0), baseline.slice_labels(y, 10), np.ones(n))
    vectors = eigh(between, (1 - amount) * covariance + amount * np.diag(covariance.diagonal()))[1]
    found = csdr.SIR(2, shrinkage=amount).fit(X, y)
    assert_same_directions(found.components_, vectors[:, :-3:-1].T)
    assert found.shrinkage_ == amount
    assert found.eigenvalues_[0] < 1


def test_automatic_shrinkage_waits_until_it_is_needed():
    assert csdr.SIR().fit(*make_data(75, 50)[:2]).shrinkage_ == 0
    X, y, _ = make_data(55, 50)
    errors = [
        1 - csdr.trace_correlation(csdr.SIR(1, shrinkage=k).fit(X, y).components_, np.eye(50)[0])
        for k in ("auto", 0)
    ]
    assert errors[0] < errors[1]


def test_a_shrunk_resample_is_shrunk_alike():
    X, y, W = make_data(30, 50)
    sdr = csdr.TwoStageSDR(1, n_bootstrap=20, random_state=0).fit(X, y, W=W)
    rescaled = csdr.TwoStageSDR(1, n_bootstrap=20, random_state=0).fit(X * np.arange(1, 51), y, W=W)
    assert 0 < sdr.variability_.min() < sdr.variability_.max() < 1
    assert_allclose(rescaled.variability_, sdr.variability_, atol=1e-9)

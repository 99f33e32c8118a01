"""Invariances, on shapes and values that Hypothesis chooses."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import special_ortho_group
from sklearn.base import clone
from support import ESTIMATORS, SLICED, assert_same_fit, each, extras, fit, make_data, scores

import csdr

samples = st.builds(make_data, st.integers(120, 400), st.integers(3, 12), st.integers(0, 2**32))
generators = st.builds(np.random.default_rng, st.integers(0, 2**32))


@each(ESTIMATORS, but=csdr.SparseSIR)
@given(samples, generators)
def test_affine_equivariance(estimator, sample, rng):
    X, y, W = sample
    p = X.shape[1]
    first, second = special_ortho_group.rvs(p, size=2, random_state=rng)
    moved = X @ (first * np.exp(rng.uniform(-2, 2, p))) @ second + 100 * rng.standard_normal(p)
    options = {"n_components": "auto", "shrinkage": 0}
    expected = scores(estimator, X, y, W, **options)
    assert_allclose(scores(estimator, moved, y, W, **options), expected, atol=1e-6)


@each(ESTIMATORS)
@given(samples, generators)
def test_row_order(estimator, sample, rng):
    X, y, W = (values.round(1) for values in sample)
    rows = rng.permutation(len(y))
    assert_same_fit(fit(estimator, X[rows], y[rows], W[rows]), fit(estimator, X, y, W))


@each(ESTIMATORS)
@given(samples, generators)
def test_weights_as_repeats(estimator, sample, rng):
    weights = rng.integers(4, size=len(sample[0]))
    repeated = (values.repeat(weights, axis=0) for values in sample)
    assert_same_fit(
        fit(estimator, *sample, weights, weight_type="frequency"), fit(estimator, *repeated)
    )


@each(SLICED)
@given(samples, generators, st.booleans())
def test_chunks_as_a_whole(estimator, sample, rng, by_y):
    X, y, W = sample
    X, y, W = X + 1e4, np.digitize(y, [-1, -0.3, 0.3, 1]), np.clip(W.round(), -3, 3)
    weights = rng.integers(3, size=len(y))
    rows = np.argsort(y) if by_y else rng.permutation(len(y))
    stream = clone(estimator)
    for chunk in np.split(rows, np.unique(rng.integers(1, len(y), size=5))):
        stream.partial_fit(
            X[chunk], y[chunk], sample_weight=weights[chunk], **extras(stream, W[chunk])
        )
    assert_same_fit(stream, fit(estimator, X, y, W, weights))

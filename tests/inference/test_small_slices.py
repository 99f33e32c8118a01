"""The choice of dimension when heavy-tailed X meets a slice with few rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import csdr


def heavy_tailed(rng):
    return rng.standard_normal((600, 10)) / np.sqrt(rng.chisquare(3, (600, 1)))


@pytest.mark.simulation
def test_a_small_slice_is_no_signal():
    def false(rng):
        y = np.digitize(rng.random(600), [0.005, 0.015, 0.5])
        return csdr.SIR().fit(heavy_tailed(rng), y).has_signal_

    assert np.mean([false(np.random.default_rng(seed)) for seed in range(400)]) < 0.1


def test_fit_many_doubts_it_alike():
    rng = np.random.default_rng(0)
    X = heavy_tailed(rng)
    Y = rng.poisson(np.exp(np.outer(np.tanh(X[:, 0]), np.linspace(0, 2, 300) ** 3 / 4)))
    fits, singles = csdr.fit_many(csdr.SIR(), X, Y), [csdr.SIR().fit(X, y) for y in Y.T]
    assert_array_equal(fits.has_signal, [single.has_signal_ for single in singles])
    assert_array_equal(fits.n_components, [single.n_components_ for single in singles])

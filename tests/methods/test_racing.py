"""The adaptive search for (nu, xi)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_fit

import csdr
from csdr import plot
from csdr._methods.racing import race
from csdr.datasets import make_paper_model

X, y, W, _ = make_paper_model(2, random_state=0)


def raced(seed=0, **params):
    return csdr.TwoStageSDR(2, search="adaptive", random_state=seed, **params).fit(X, y, W=W)


@pytest.mark.simulation
@pytest.mark.parametrize("model", [1, 2])
def test_it_comes_within_two_percent_of_the_least_variability(model):
    excess = []
    for seed in range(100):
        X, y, W, _ = make_paper_model(model, a=seed % 7 / 2, random_state=seed)
        full, quick = (
            csdr.TwoStageSDR(model, search=own, random_state=seed).fit(X, y, W=W)
            for own in ("grid", "adaptive")
        )
        chosen = np.ix_(full.nu_grid_ == quick.nu_, full.xi_grid_ == quick.xi_)
        excess.append(full.variability_[chosen].item() / full.variability_.min() - 1)
    assert np.mean(np.less(excess, 0.02)) >= 0.9


def test_the_fit_is_that_of_its_choice():
    found = raced()
    assert_same_fit(found, raced(nu=found.nu_, xi=found.xi_))
    at_choice = found.variability_[np.ix_(found.nu_grid_ == found.nu_, found.xi_grid_ == found.xi_)]
    assert_allclose(at_choice, np.nanmin(found.variability_))
    assert_allclose(found.xi_grid_[~np.isnan(found.variability_[0])], [0.1, 0.3, 0.5, 0.7, 0.9])
    assert "variability" in found.summary()
    assert plot.surface(found).images[0].get_array().shape[1] == 5


def test_with_one_round_it_is_the_grid():
    options = {"xi": [0.8, 0.2, 0.5], "n_bootstrap": 16}
    full = csdr.TwoStageSDR(2, random_state=0, **options).fit(X, y, W=W)
    assert_allclose(raced(**options).variability_, full.variability_, atol=1e-12)
    assert_array_equal(raced(**options).components_, full.components_)


def test_a_close_rival_stays_and_a_hopeless_one_goes():
    asked = []

    def measure(nu, xi, begin, end):
        asked.append((nu.tolist(), begin, end))
        losses = np.array([1, 1.03 if begin == 0 else 0.9, 2])
        return (end - begin) * losses[nu, np.newaxis]

    surface = race(measure, np.arange(3), np.zeros(1), 176, 300, 8)
    assert asked[:2] == [([0, 1, 2], 0, 32), ([0, 1], 32, 80)]
    assert surface.argmin() == 1

"""A y that piles up on some values, and classes that are nearly separated."""

import dask.array as da
import numpy as np
import pytest
from nonlinear import error
from numpy.testing import assert_array_equal
from scipy.stats import gmean
from support import assert_same_directions

from csdr import ForwardSDR, SoftEnvelopeSDR
from csdr._forward import rows
from csdr._forward.spikes import find_spikes

B = np.linspace(1, 0.2, 10)[:, np.newaxis] / 2
RESPONSES = {
    "floor": lambda u, rng: rng.normal(u - 0.75, 0.5).clip(0),
    "floor and ceiling": lambda u, rng: rng.normal(u, 0.5).clip(-0.6, 0.6),
    "costs": lambda u, rng: (rng.normal(u) > 0) * rng.lognormal(4 + u / 2).round(),
    "counts": lambda u, rng: (rng.random(len(u)) > 0.5) * rng.poisson(10 * np.exp(0.4 * u)),
}
EACH = pytest.mark.parametrize("response", RESPONSES.values(), ids=RESPONSES)


def samples(response, n, runs, signal=1):
    for rng in map(np.random.default_rng, range(runs)):
        X = rng.standard_normal((n, 10))
        yield X, response(X @ B[:, 0] if signal else rng.standard_normal(n), rng)


@EACH
@pytest.mark.parametrize("target", ["distribution", "mean"])
@pytest.mark.simulation
def test_a_spike_is_no_signal(response, target):
    fits = (ForwardSDR(target=target).fit(*data) for data in samples(response, 400, 20, signal=0))
    assert sum(fit.has_signal_ for fit in fits) <= 3


@EACH
@pytest.mark.simulation
def test_both_parts_show_the_direction(response):
    ratios, dimensions = [], []
    for X, y in samples(response, 600, 15):
        forward, soft = ForwardSDR().fit(X, y), SoftEnvelopeSDR(1).fit(X, y)
        ratios.append(error(forward.components_[:1], B, X) / error(soft.components_, B, X))
        dimensions.append(forward.n_components_)
    assert gmean(ratios) < 1.15
    assert dimensions.count(1) >= 14


def test_the_noise_is_measured_on_the_rows_off_the_spike():
    X, y = next(samples(lambda u, rng: (rng.random(len(u)) > 0.75) * rng.normal(u, 0.5), 4000, 1))
    whole, off = (ForwardSDR(1, shrinkage=0).fit(X[own], y[own]) for own in (slice(None), y != 0))
    signal, alone = (fit.eigenvalues_[0] / (1 - fit.eigenvalues_[0]) for fit in (whole, off))
    assert signal == pytest.approx(alone * np.mean(y != 0), rel=0.1)


@EACH
def test_weights_and_whole_passes(response, monkeypatch):
    X, y = next(samples(response, 2000, 1))
    copies = np.random.default_rng(0).integers(1, 3, 2000)
    found = ForwardSDR(1, weight_type="frequency").fit(X, y, sample_weight=copies).components_
    repeated = ForwardSDR(1).fit(X.repeat(copies, axis=0), y.repeat(copies)).components_
    assert_same_directions(found, repeated, 1e-6)
    exact = ForwardSDR(1).fit(X, y).components_
    monkeypatch.setattr(rows, "SAMPLE_ROWS", 600)
    lazy = ForwardSDR(1).fit(da.from_array(X, (700, 10)), y).components_
    assert error(lazy, exact.T, X) < error(exact, B, X)


def test_what_counts_as_a_spike():
    rng = np.random.default_rng(0)
    normal, counts = rng.standard_normal(500), rng.negative_binomial(0.5, 0.1, 500)
    for y, expected in [
        (normal, []),
        (counts, []),
        (normal.round(1), []),
        (normal.clip(-1, 0), [-1, 0]),
    ]:
        found = find_spikes(rows.Rows(np.empty((500, 0)), y[np.newaxis], np.ones(500)), 0)
        assert_array_equal(found, expected)


@pytest.mark.simulation
def test_nearly_separated_classes_have_one_direction():
    fits = (
        ForwardSDR().fit(*data) for data in samples(lambda u, rng: rng.normal(u, 0.1) > 0, 250, 30)
    )
    assert sum(fit.n_components_ > 1 for fit in fits) <= 3

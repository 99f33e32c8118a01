"""The permutation test, the ladle and the intervals, against plain loops on the same draws."""

import numpy as np
import pytest
from calibration import coverage_trial
from numpy.testing import assert_allclose
from oracles import baseline, plain
from support import ESTIMATORS, each, extras, fit, make_data

import csdr
from csdr._analysis.resampling import sampled
from csdr._analysis.study import read_study
from csdr._data.targets import Given
from csdr._design.draws import Bootstrap
from csdr._estimators.attributes import fit_of

X, y, W = make_data(200, 12)
KERNELS = pytest.mark.parametrize(
    ("cls", "kernel"), [(csdr.SIR, baseline.sir_kernel), (csdr.SAVE, baseline.save_kernel)]
)


@pytest.mark.usefixtures("simd_path")
@KERNELS
class TestAgainstPlainLoops:
    def test_permutation_test(self, cls, kernel):
        found = csdr.permutation_test(cls(), X, y, n_permutations=50, random_state=1)
        assert_allclose(found.p_value, plain.permutation_test(X, y, kernel, 4, 50, 1))

    def test_ladle(self, cls, kernel):
        found = csdr.ladle(cls(), X, y, n_bootstrap=21, random_state=1)
        assert_allclose(found.curve, plain.ladle(X, y, kernel, 4, 21, 1), atol=1e-9)

    def test_intervals(self, cls, kernel):
        found = csdr.bootstrap_intervals(cls(2), X, y, n_bootstrap=21, level=0.8, random_state=1)
        expected = plain.aligned_replicates(X, y, kernel, 2, 21, 1)
        expected *= np.sign((expected.mean(axis=0) * found.estimate).sum(axis=1, keepdims=True))
        along = expected.mean(axis=0) @ np.cov(X.T, ddof=0) @ found.estimate.T @ found.estimate
        expected += 2 * (found.estimate - along)
        assert_allclose(found.replicates, expected, atol=1e-9)
        assert_allclose(
            [found.lower, found.upper], np.quantile(expected, [0.1, 0.9], axis=0), atol=1e-9
        )


@pytest.mark.usefixtures("simd_path")
@each(ESTIMATORS, but=csdr.SparseSIR)
def test_lanes_agree_with_lapack(estimator):
    """A resample that weighs every row once must give the estimate itself."""
    fitted = fit(estimator, X, y, W, n_components=2)
    method, data = (
        fitted._method().fixed(fit_of(fitted)),
        read_study(fitted, X, Given(y, W), as_fitted=True).data,
    )
    with sampled(method, data, 1, Bootstrap(2, 0)) as sample:
        sample.summary.replicates.weights[:] = 1
        found = sample.replicate(method.compiled(sample), 2)[0]
        expected = sample.spectrum(method.compiled(sample)).vectors[:2]
    assert_allclose(
        found * np.sign((found * expected).sum(axis=1, keepdims=True)), expected, atol=1e-8
    )


@each(ESTIMATORS)
@pytest.mark.parametrize("n", [600, 10_500], ids=["rows", "blocks"])
def test_every_estimator_has_intervals(estimator, n):
    X, y, W = make_data(n)
    y = np.exp(y)
    fitted = fit(estimator, X, y, W)
    found = csdr.bootstrap_intervals(
        fitted, X, y, **extras(estimator, W), n_bootstrap=40, random_state=0
    )
    assert_allclose(found.estimate, fitted.components_, atol=1e-9)
    assert 0.5 < abs(found.lower[0, 0] + found.upper[0, 0]) / 2 < 1.3
    assert 0 < found.standard_error.max() < 8 / n**0.5
    assert 0.5 < found.least_correlation <= 1


@each(ESTIMATORS, but=(csdr.SparseSIR, csdr.ForwardSDR))
def test_every_kernel_has_a_permutation_test_and_a_ladle(estimator):
    p_values = []
    for seed in range(7):
        X, y, _ = make_data(1000, seed=seed)
        y = (X[:, 0] + 1) ** 2 + y - X[:, 0]
        options = {"random_state": seed, **extras(estimator, X[:, 4] > 0)}
        table = csdr.permutation_test(
            estimator, X, y, n_permutations=99, max_dimension=1, **options
        )
        p_values.append(table.p_value)
    false_null, true_null = np.median(p_values, axis=0)
    assert false_null == 1 / 100
    assert true_null > 0.05
    assert csdr.ladle(estimator, X, y, **options).dimension == 1


@pytest.mark.simulation
def test_coverage():
    rng = np.random.default_rng(0)
    rates = np.mean([coverage_trial(csdr.SIR(1), 300, 6, 0, rng) for _ in range(400)], axis=0)
    assert ((rates >= 0.92) & (rates <= 0.97)).all()


def test_weights_stand_for_repeats():
    weights, sir = np.full(200, 4), csdr.SIR(1, weight_type="frequency")
    weighted = csdr.bootstrap_intervals(sir, X, y, sample_weight=weights, random_state=0)
    repeated = csdr.bootstrap_intervals(
        csdr.SIR(1), X.repeat(4, axis=0), y.repeat(4), random_state=0
    )
    assert_allclose(weighted.standard_error, repeated.standard_error, rtol=0.2)
    first = csdr.permutation_test(sir, X, y, sample_weight=weights, random_state=0)
    second = csdr.permutation_test(csdr.SIR(), X.repeat(4, axis=0), y.repeat(4), random_state=0)
    assert_allclose(first.p_value, second.p_value)


def test_misuse():
    with pytest.raises(ValueError, match="pass W=W here too"):
        csdr.bootstrap_intervals(csdr.PartialSIR(), X, y)
    with pytest.raises(ValueError, match="fitted on other data, W"):
        csdr.bootstrap_intervals(csdr.SoftEnvelopeSDR().fit(X, y, W=W), X, y)
    with pytest.raises(ValueError, match="level must lie between"):
        csdr.bootstrap_intervals(csdr.SIR(), X, y, level=95)
    with pytest.raises(ValueError, match="fitted on other data"):
        csdr.bootstrap_intervals(csdr.SIR().fit(X, y, sample_weight=np.abs(W)), X, y)
    with pytest.raises(ValueError, match="needs an unshrunk fit"):
        csdr.ladle(csdr.SIR(), X[:10], y[:10])
    with pytest.raises(TypeError, match="SparseSIR has no kernel"):
        csdr.ladle(csdr.SparseSIR(), X, y)


@pytest.mark.parametrize("response", ["y", "residual"])
def test_the_dimension_of_phd_is_free_of_the_units_of_y(response):
    X, noise, _ = make_data(500, 6)
    y, phd = X[:, 1] * X[:, 2] + noise - X[:, 0], csdr.PHD("bic", response=response)
    assert {phd.fit(X, unit * y).n_components_ for unit in (1e-3, 1, 1e3)} == {2}
    small, large = (csdr.ladle(phd, X, unit * y, random_state=0) for unit in (1e-3, 1e3))
    assert_allclose(small.curve, large.curve)
    assert small.dimension == 2


def test_the_ladle_squares_the_eigenvalues_of_phd():
    response = X[:, 1] * X[:, 2] + y
    squares = csdr.PHD().fit(X, response).eigenvalues_[:5] ** 2 / response.var()
    found = csdr.ladle(csdr.PHD(), X, response, n_bootstrap=2).eigenvalue_part
    assert_allclose(found, squares / (1 + squares.sum()))


@pytest.mark.parametrize("n", [200, 10_500], ids=["rows", "blocks"])
@pytest.mark.parametrize("classes", [2, 3])
def test_resamples_that_lose_a_class_are_not_counted(n, classes):
    X, _, W = make_data(n, 3)
    y = np.where(np.arange(n) < 2, 9, np.arange(n) % (classes - 1))
    X[:2, 0] += n**0.5
    found = csdr.bootstrap_intervals(csdr.SIR(1), X, y, random_state=0)
    assert 0.8 * 500 < len(found.replicates) < 0.92 * 500  # exp(-2) of them lose it
    assert found.least_correlation > 0.85
    assert csdr.ladle(csdr.SIR(), X, y, random_state=0).bootstrap_part[1] < 0.05
    sdr = csdr.TwoStageSDR(1, nu=[3], random_state=0)
    for learn in sdr.partial_fit, sdr.fit:
        assert learn(X, y, W=W > 0).variability_.max() < 0.07


@pytest.mark.parametrize("n", [200, 10_500], ids=["rows", "blocks"])
def test_the_bootstrap_keeps_sampling_weights(n):
    """Half of the rows have a far smaller weight, and y follows another column in them."""
    X, y, W = make_data(n)
    light = np.arange(n) % 2 == 0
    y, weights = np.where(light, X[:, 1], y), np.where(light, 1e-3, 1.5)
    found = csdr.bootstrap_intervals(csdr.SIR(1), X, y, sample_weight=weights, random_state=0)
    assert_allclose(found.replicates.mean(axis=0), found.estimate, atol=0.02)
    sdr = csdr.TwoStageSDR(1, nu=[5], random_state=0).fit(X, y, W=W, sample_weight=weights)
    assert sdr.variability_.max() < 0.02

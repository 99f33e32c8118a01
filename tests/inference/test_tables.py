"""Results as they are printed and published."""

import numpy as np
import pytest
from calibration import WITH_TESTS
from numpy.testing import assert_allclose
from scipy.stats import chi2
from support import each, fit, make_data

import csdr

X, y, W = make_data()
WITH_ENVELOPE = {"two-stage": csdr.TwoStageSDR(1, nu=3, xi=0.4), "soft": csdr.SoftEnvelopeSDR(1)}


@each(WITH_TESTS | WITH_ENVELOPE)
@pytest.mark.parametrize("method", ["robust", "normal"])
def test_a_printed_row_gives_its_own_p_value(estimator, method):
    fitted = fit(estimator, np.exp(X), y, W > 0)
    for table in fitted.dimension_test(method=method), fitted.coordinate_test(method=method):
        statistic, df, p_value = np.array(
            [line.split()[-3:] for line in repr(table).splitlines()[2:]], float
        ).T
        assert_allclose(
            np.log(chi2.sf(statistic, df) + 1e-300), np.log(p_value + 1e-300), 0.01, 0.01
        )
        frame = table.to_frame()
        assert_allclose(chi2.sf(frame.adjusted, frame.adjusted_df), table.p_value)
        assert_allclose(frame.statistic, table.statistic)


@each(WITH_ENVELOPE)
def test_an_envelope_has_the_tests_of_its_kernel(estimator):
    found, plain = fit(estimator, X, y, W), csdr.SIR().fit(X, y)
    for name in "dimension_test", "coordinate_test":
        first, second = getattr(found, name)(), getattr(plain, name)()
        assert_allclose(first.statistic, second.statistic)
        assert_allclose(first.p_value, second.p_value, atol=0.03)


def test_an_untestable_row_says_why():
    padded = np.column_stack([X, X[:, 3] + X[:, 4], np.ones(300)])
    table = csdr.SIR().fit(padded, y).coordinate_test()
    assert table.notes == ["", "", "", *["the others determine it"] * 3, "constant"]
    assert "constant" in repr(table)
    clustered = csdr.SAVE().fit(X, y, groups=np.arange(300) // 5)
    assert "one at a time" in repr(clustered.coordinate_test([1, 2]))


@each(WITH_TESTS, but=(csdr.SIR, csdr.PartialSIR))
def test_a_feature_that_acts_only_through_a_product(estimator):
    X, _, W = make_data(1000)
    product = X[:, 0] * X[:, 1] + 0.3 * np.random.default_rng(1).standard_normal(1000)
    p_values = fit(estimator, X, product, W > 0).coordinate_test().p_value
    assert p_values[:2].max() < 1e-10 < 1e-3 < p_values[2:].min()


def test_every_result_is_a_frame():
    sir, options = csdr.SIR(2).fit(X, y), {"random_state": 0}
    intervals = csdr.bootstrap_intervals(sir, X, y, n_bootstrap=20, **options)
    assert (
        intervals.to_frame().set_index(["component", "feature"]).lower[2, "x1"]
        == intervals.lower[1, 1]
    )
    ladle = csdr.ladle(sir, X, y, n_bootstrap=20, **options)
    assert_allclose(ladle.to_frame().ladle, ladle.curve)
    permuted = csdr.permutation_test(sir, X, y, n_permutations=20, **options)
    assert_allclose(permuted.to_frame().p_value, permuted.p_value)
    helped = csdr.did_w_help(csdr.SoftEnvelopeSDR(1), X, y, W=W, n_repeats=1, **options)
    assert_allclose(helped.to_frame()[["lower", "upper"]], [helped.interval])
    report = sir.summary()
    assert_allclose(report.to_frame()["raw 2"], sir.components_[1])
    assert_allclose(report.to_frame("eigenvalues").eigenvalue, sir.eigenvalues_)
    assert report.to_frame("SIR").set_index("name").value["features"] == 5

"""Summaries and plots, with names that could be taken for markup."""

import io
import pickle
from html import escape

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import CensoredData, ecdf
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression
from support import ESTIMATORS, each, extras, fit, make_data

import csdr
from csdr import plot

NAMES = [r"cost $\frac$ in $", "<script>alert(1)</script>", "âge", "_hidden", "a & b"]
X, y, W = make_data()
FRAME = pd.DataFrame(X * [1, 10, 1, 1, 1], columns=NAMES)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    plt.close(figure)


def drawn_text(ax):
    """An SVG holds plain text as it was typed, and formulas glyph by glyph."""
    svg = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue()


@each(ESTIMATORS)
def test_summary(estimator):
    found = fit(estimator, FRAME, y, W)
    text = str(found.summary())
    loading = found.components_[0, 0]
    row = next(line for line in reversed(text.splitlines()) if line.startswith(NAMES[0]))
    assert_allclose(np.float64(row.split()[-2:]), [loading, loading * X[:, 0].std()], rtol=1e-3)
    assert f"{found.eigenvalues_[0]:.4g}" in text
    assert "Slices" in text
    assert ("Dimension tests" in text) == hasattr(found, "dimension_test")
    assert ("envelope_dim" in text) == isinstance(found, csdr.TwoStageSDR)


def test_names_stay_text_in_html():
    sir = csdr.SIR().fit(FRAME, y)
    for result in sir.summary(), sir.coordinate_test(), csdr.bootstrap_intervals(sir, FRAME, y):
        assert all(name in repr(result) for name in NAMES)
        assert "<script>" not in result._repr_html_()
        assert escape(NAMES[1]) in result._repr_html_()


@pytest.mark.parametrize("with_intervals", [False, True])
def test_loadings(ax, with_intervals):
    sir = csdr.SIR().fit(FRAME, y)
    result = csdr.bootstrap_intervals(sir, FRAME, y) if with_intervals else sir
    assert plot.loadings(result, ax=ax) is ax
    assert_allclose(ax.lines[-1].get_xdata(), sir.components_[0] * FRAME.std(ddof=0))
    assert len(ax.collections) == with_intervals
    assert all(escape(name) in drawn_text(ax) for name in NAMES)


@pytest.mark.parametrize("components", [0, (0, 1)])
def test_scores_by_class(ax, components):
    labels = pd.Series(np.array(NAMES)[np.digitize(y, [-1, -0.3, 0.3, 1])], name="$x^$")
    plot.scores(csdr.SIR(2).fit(X, labels), X, labels, components=components, ax=ax)
    assert len(ax.collections) == 5
    assert components == 0 or sum(len(points.get_offsets()) for points in ax.collections) == 300
    assert all(escape(name) in drawn_text(ax) for name in [*NAMES, labels.name])


def test_scores_of_a_number(ax):
    sir, named = csdr.SIR(2).fit(X, y), pd.Series(y, name="$a_$")
    plot.scores(sir, X, named, components=1, ax=ax)
    assert_allclose(ax.collections[0].get_offsets(), np.column_stack([sir.transform(X)[:, 1], y]))
    assert drawn_text(plot.scores(sir, X, named, components=(0, 1), ax=ax)).count("$a_$") == 1
    with pytest.raises(ValueError, match="counted from 0 to 1"):
        plot.scores(sir, X, y, components=2, ax=ax)


def test_scree_and_ladle(ax):
    sir, ladle = csdr.SIR(2).fit(X, y), csdr.ladle(csdr.SIR(), X, y, random_state=0)
    assert_allclose(plot.scree(sir, ax=ax).lines[0].get_ydata(), sir.eigenvalues_)
    assert_allclose(plot.ladle(ladle, ax=ax).lines[-1].get_xydata(), [[1, ladle.curve.min()]])


@pytest.mark.parametrize("envelope", ["hybrid", "joint"])
def test_surface_marks_the_choice(ax, envelope):
    sdr = csdr.TwoStageSDR(1, nu=[4, 2, 3], envelope=envelope, n_bootstrap=20, random_state=0).fit(
        X, y, W=W
    )
    column, row = plot.surface(sdr, ax=ax).lines[0].get_xydata()[0].astype(int)
    assert ax.images[0].get_array()[row, column] == sdr.variability_.min()
    with pytest.raises(ValueError, match="has a surface"):
        plot.surface(csdr.SIR().fit(X, y), ax=ax)


@each(ESTIMATORS)
def test_a_summary_pickles(estimator):
    report = fit(estimator, FRAME, y, W).summary()
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_other_results_pickle():
    sir = csdr.SIR().fit(FRAME, y)
    for result in (
        sir.coordinate_test(),
        csdr.bootstrap_intervals(sir, FRAME, y),
        csdr.ladle(sir, FRAME, y),
        csdr.permutation_test(sir, FRAME, y),
        csdr.did_w_help(csdr.SoftEnvelopeSDR(1), X, y, W=W, n_repeats=1),
    ):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@each(ESTIMATORS)
@pytest.mark.parametrize("n", [40, 300])
def test_inverse_transform_is_least_squares(estimator, n):
    X, y, W = make_data(n, 50)
    X = (X + X[:, :1]) * np.arange(1, 51) + 7
    found = fit(estimator, X, y, W)
    scores = found.transform(X)
    expected = LinearRegression().fit(scores, X).predict(scores)
    assert_allclose(found.inverse_transform(scores), expected, atol=1e-7)
    with pytest.raises(ValueError, match="2 columns, but there are 1"):
        found.inverse_transform(X[:, :2])


@each(ESTIMATORS)
def test_features_can_be_selected_whatever_their_units(estimator):
    X, y, W = make_data(600)
    X, y = X * [1e6, 1e-6, 1, 1, 1], y + X[:, 0] ** 2
    selector = SelectFromModel(estimator).fit(X, y, **extras(estimator, W))
    assert selector.get_support().tolist() == [True, False, False, False, False]
    assert_allclose(selector.estimator_.feature_importances_.sum(), 1)


def covers_data(ax):
    ax.figure.canvas.draw()
    return ax.get_legend().get_window_extent().y0 < ax.get_window_extent().y1 - 1


def test_two_classes_show_as_densities_with_their_risk(ax):
    labels, groups = np.where(y > 0, NAMES[0], NAMES[3]), pd.Series(W > 0, name=NAMES[1])
    partial = csdr.PartialSIR(1).fit(FRAME, labels, W=groups)
    plot.scores(partial, FRAME, labels, W=groups, ax=ax)
    risks = [line.get_ydata() for line in ax.figure.axes[1].lines]
    assert len(ax.collections) == len(risks) == 2
    assert all(risk[0] < 0.05 and risk[-1] > 0.95 for risk in risks)
    assert escape(f"{NAMES[1]} = True") in drawn_text(ax)
    assert not covers_data(ax)


def test_calibration(ax):
    model = csdr.SDRClassifier().fit(X[:100], y[:100] > 0)
    plot.calibration(model, X[100:], y[100:] > 0, n_bins=4, ax=ax)
    predicted, seen = ax.lines[0].get_data()
    assert_allclose(np.mean(predicted), model.predict_proba(X[100:])[:, 1].mean())
    assert_allclose(np.mean(seen), np.mean(y[100:] > 0))


def test_survival_curves(ax):
    time, event = np.exp(y).round(1), W > -1
    fitted = csdr.CPSIR(1).fit(X, csdr.censored(time, event))
    plot.survival(fitted, X, csdr.censored(time, event), n_groups=2, ax=ax)
    score = fitted.transform(X)[:, 0]
    rows, (steps, heights) = score > np.median(score), ax.lines[1].get_data()
    expected = ecdf(CensoredData.right_censored(time[rows], ~event[rows])).sf
    assert_allclose(heights[1:], expected.evaluate(steps[1:]))


def test_a_scree_with_signs_descends(ax):
    plot.scree(csdr.PHD(2).fit(X, X[:, 0] * X[:, 1]), ax=ax)
    assert (np.diff(ax.lines[0].get_ydata()) <= 0).all()
    assert "negative" in drawn_text(ax)
    assert not covers_data(ax)


def test_a_surface_says_when_w_was_ignored(ax):
    plot.surface(csdr.TwoStageSDR(1, nu=5, n_bootstrap=8).fit(X, y, W=W), ax=ax)
    assert "W was ignored" in drawn_text(ax)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from support import CLASSES, ESTIMATORS, WITH_W, each, make_data

import csdr
from csdr.datasets import make_paper_model

pytestmark = pytest.mark.filterwarnings("ignore:.*was given no W")


def not_for_sampling_weights(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "sampling weights are not repeats"}


# The check shuffles rows with tied times, whose order counts in CPSIR; see test_censored.py.
@pytest.mark.parametrize("cls", [cls for cls in CLASSES if cls is not csdr.CPSIR])
def test_frequency_weights_are_equivalent_to_repeats(cls):
    check = estimator_checks.check_sample_weight_equivalence_on_dense_data
    check(cls.__name__, cls(weight_type="frequency"))


@estimator_checks.parametrize_with_checks(
    [cls() for cls in CLASSES], expected_failed_checks=not_for_sampling_weights
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("cls", CLASSES)
@pytest.mark.parametrize(
    "check",
    [
        "check_param_validation",
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_further_checks(cls, check):
    getattr(estimator_checks, check)(cls.__name__, cls())


@pytest.mark.processes
@pytest.mark.filterwarnings("error:.*was given no W")
@each(ESTIMATORS, only=WITH_W)
@pytest.mark.parametrize("routing", [False, True])
def test_w_reaches_the_estimator_rightly_sliced(estimator, routing):
    X, y, W = make_data()
    folds = KFold(3, shuffle=True, random_state=0)
    pipeline = Pipeline(
        [("scale", StandardScaler()), ("sdr", estimator), ("line", LinearRegression())]
    )
    expected = []
    for train, test in folds.split(X):
        scores = clone(estimator).fit(X[train], y[train], W=W[train]).transform(X)
        expected.append(
            LinearRegression().fit(scores[train], y[train]).score(scores[test], y[test])
        )

    params = {"W" if routing else "sdr__W": W}
    with config_context(enable_metadata_routing=routing):
        found = cross_val_score(pipeline, X, y, cv=folds, params=params, n_jobs=2)
        search = GridSearchCV(pipeline, {"sdr__n_components": [1, 2]}, cv=folds, n_jobs=2)
        search.fit(X, y, **params)
    assert_allclose(found, expected, rtol=1e-9)
    assert_allclose(search.cv_results_["mean_test_score"][0], np.mean(expected), rtol=1e-9)


def test_no_random_state_follows_the_global_seed():
    def draw_everything(seed):
        np.random.seed(seed)  # noqa: NPY002
        return [
            make_paper_model().y,
            csdr.TwoStageSDR(1, n_bootstrap=5).fit(X, y, W=W).variability_,
            csdr.TwoStageSDR(1, n_bootstrap=5).partial_fit(X, y > 0, W=W > 0).variability_,
            csdr.bootstrap_intervals(csdr.SIR(1), X, y, n_bootstrap=5).replicates,
            csdr.ladle(csdr.SIR(), X, y, n_bootstrap=5).curve,
            csdr.permutation_test(csdr.SIR(), X, y).p_value,
            csdr.did_w_help(csdr.SoftEnvelopeSDR(1), X, y, W=W, n_repeats=1).fold_scores,
        ]

    X, y, W = make_data()
    for first, again, other in zip(*map(draw_everything, (1, 1, 2)), strict=True):
        assert np.array_equal(first, again)
        assert not np.array_equal(first, other)

"""Each kernel against a literal transcription of its formula, and on its textbook model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import baseline
from support import ESTIMATORS, assert_same_directions, each, fit, make_data

import csdr
from csdr import trace_correlation


def standardized(X):
    return baseline.standardize(X, np.ones(len(X), int))


def directional(Z, y):
    """Li and Wang's definition: E[(2I - E[(Z - Z')(Z - Z')' given both slices])^2]."""
    labels = baseline.slice_labels(y, 10)
    kernel = 0
    for first, second in np.ndindex(10, 10):
        gaps = (Z[labels == first][:, None] - Z[labels == second]).reshape(-1, Z.shape[1])
        term = 2 * np.eye(Z.shape[1]) - gaps.T @ gaps / len(gaps)
        kernel = kernel + len(gaps) / len(y) ** 2 * term @ term
    return kernel


def cumulative(Z, y):
    means = (y <= y[:, None]) @ Z / len(y)
    return means.T @ means / len(y)


def hessian(Z, e):
    return (Z.T * (e - e.mean())) @ Z / len(e)


def sliced(kernel):
    return lambda Z, y: kernel(Z, baseline.slice_labels(y, 10), np.ones(len(y), int))


FORMULAS = {
    "SIR": sliced(baseline.sir_kernel),
    "SAVE": sliced(baseline.save_kernel),
    "DirectionalRegression": directional,
    "CUME": cumulative,
    "PHD": hessian,
    "PHD-residual": lambda Z, y: hessian(Z, y - Z @ np.linalg.lstsq(Z, y)[0]),
}


@pytest.mark.usefixtures("simd_path")
@pytest.mark.parametrize("p", [3, 8, 13, 51])
@pytest.mark.parametrize("name", FORMULAS)
def test_formula(name, p):
    X, y, _ = make_data(203, p)
    X = X @ np.triu(np.ones((p, p))) + 3
    Z, root = standardized(X)
    values, vectors = np.linalg.eigh(FORMULAS[name](Z, y))
    order = np.argsort(-np.abs(values))
    found = fit(ESTIMATORS[name], X, y, None, n_components=3)
    assert_allclose(found.eigenvalues_, values[order], atol=1e-10)
    assert_same_directions(found.components_, (root @ vectors[:, order[:3]]).T)


@pytest.mark.usefixtures("simd_path")
@pytest.mark.parametrize(("n", "p"), [(9000, 1), (50_000, 5), (45_000, 23), (5000, 131)])
def test_large_passes(n, p):
    X, _, _ = make_data(n, max(p, 2))
    X, y, weights = X[:, :p], X[:, 0] + X[:, 1], np.random.default_rng(0).integers(1, 4, n)
    Z, _ = baseline.standardize(X, weights)
    labels = baseline.slice_labels(y.repeat(weights), 10)[weights.cumsum() - 1]
    found = csdr.SIR(1, weight_type="frequency").fit(X, y, sample_weight=weights)
    assert_allclose(
        found.eigenvalues_,
        np.linalg.eigvalsh(baseline.sir_kernel(Z, labels, weights))[::-1],
        atol=1e-10,
    )


@pytest.mark.usefixtures("simd_path")
@pytest.mark.parametrize("d", [1, 2, 3, 8, 9])
def test_transform(d):
    X, y, _ = make_data(20_000, 11)
    save = csdr.SAVE(d).fit(X + 5, y)
    assert_allclose(save.transform(X), (X - save.mean_) @ save.components_.T, atol=1e-12)


@pytest.mark.parametrize("estimator", [csdr.PartialSIR(2), csdr.PartialSAVE(2)], ids=repr)
def test_partial_formula_with_unequal_groups(estimator):
    X, y, W = make_data(400)
    W = np.digitize(W, [-1.5, 1])
    joint = baseline.make_slices(y, W, n_w_slices=3).joint
    within = X - np.array([X[w == W].mean(axis=0) for w in range(3)])[W]
    Z, root = standardized(within)
    kernel = baseline.sir_kernel if isinstance(estimator, csdr.PartialSIR) else baseline.save_kernel
    values, vectors = baseline.eigh_descending(kernel(Z, joint, np.ones(400, int)))
    found = fit(estimator, X, y, W)
    assert_allclose(found.eigenvalues_, values, atol=1e-10)
    assert_same_directions(found.components_, (root @ vectors[:, :2]).T)
    assert_allclose(np.cov(found.components_ @ within.T, ddof=0), np.eye(2), atol=1e-10)


def test_second_order_hybrid_formula():
    X, y, W = make_data(400)
    slices, ones = baseline.make_slices(y, W, n_w_slices=3), np.ones(400, int)
    Z, root = standardized(X)
    pooled = baseline.inverse_root(np.eye(5) - baseline.sir_kernel(Z, slices.w, ones))
    partial = pooled @ baseline.save_kernel(Z @ pooled, slices.joint, ones) @ pooled
    envelope = baseline.eigh_descending(
        0.4 * baseline.save_kernel(Z, slices.w, ones) + 0.6 * partial
    )[1][:, :3]
    inner = baseline.eigh_descending(
        envelope.T @ baseline.save_kernel(Z, slices.y, ones) @ envelope
    )[1]
    found = fit(ESTIMATORS["TwoStageSDR-save"], X, y, W, n_components=2)
    assert_same_directions(found.components_, (root @ envelope @ inner[:, :2]).T)


@each(ESTIMATORS, but=(csdr.PartialSIR, csdr.PartialSAVE))
def test_training_scores_have_identity_covariance(estimator):
    X, y, W = make_data()
    found = fit(estimator, X, y, W, n_components=2).transform(X)
    assert_allclose(found.T @ found / 300, np.eye(2), atol=1e-10)


@each(ESTIMATORS, but=csdr.PHD)
def test_the_first_score_rises_with_y(estimator):
    X, y, W = make_data()
    assert np.corrcoef(fit(estimator, X, -y, W).transform(X)[:, 0], -y)[0, 1] > 0.8


def test_a_score_with_no_trend_rises_with_its_closest_feature():
    X, _, _ = make_data()
    X = np.vstack([X, -X])
    for order in np.arange(600), np.arange(600)[::-1]:
        assert csdr.SAVE(1).fit(X[order], X[order, 2] ** 2).components_[0, 2] > 0.9


@each(ESTIMATORS, only=(csdr.SAVE, csdr.DirectionalRegression, csdr.PHD, csdr.PartialSAVE))
def test_symmetric_models_that_sir_misses(estimator):
    X, noise, W = make_data(2000, 8)
    y, truth = X[:, 2] * X[:, 3] + 0.3 * (noise - X[:, 0]), np.eye(8)[2:4]
    found = fit(estimator, X, y, W > 0, n_components="auto")
    assert found.n_components_ == 2
    assert trace_correlation(found.components_, truth) > 0.97
    assert trace_correlation(csdr.SIR(2).fit(X, y).components_, truth) < 0.8


@pytest.mark.parametrize("kernel", ["dr", "cume"])
def test_further_kernels_serve_the_two_stage_estimator(kernel):
    X, y, W, basis = csdr.datasets.make_paper_model(1, 500, a=0.5, random_state=0)
    found = csdr.TwoStageSDR(1, kernel=kernel, n_bootstrap=20, random_state=0).fit(X, y, W=W)
    assert trace_correlation(found.components_, basis) > 0.97


def test_trace_correlation():
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((2, 7, 3))
    assert_allclose(trace_correlation(A, B), baseline.trace_correlation(A, B))
    assert_allclose(
        trace_correlation(A.T, B @ rng.standard_normal((3, 3))), trace_correlation(A, B)
    )
    assert_allclose(trace_correlation(A, A[:, 0]), 3**-0.5)
    with pytest.raises(ValueError, match="not linearly independent"):
        trace_correlation(A[:, [0, 0]], B)
    with pytest.raises(ValueError, match="7 features, but B has 6"):
        trace_correlation(A, B[1:])


@pytest.mark.parametrize("model", [1, 2])
def test_paper_models_match_the_baseline(model):
    expected = baseline.simulate(model, 40, 7, 2, 0.3, np.random.default_rng(5))
    found = csdr.datasets.make_paper_model(model, 40, 7, a=2, b=0.3, random_state=5)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-12)

"""The two-stage estimator against baseline.py, on every SIMD path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import baseline, plain
from scipy.stats import norm
from support import assert_same_directions, assert_same_fit, make_data

from csdr import SAVE, SIR, TwoStageSDR, trace_correlation
from csdr._design.slicing import column_edges
from csdr._moments.folds import _edge_moves
from csdr.datasets import load_pima, make_paper_model

KERNELS = {"sir": baseline.sir_kernel, "save": baseline.save_kernel}
FEW_XI = np.array([0.1, 0.5, 0.9])


def check_against_baseline(X, y, W, d, *, kernel="sir", xi=FEW_XI, n_w_slices=2, n_bootstrap=19):
    slices = baseline.make_slices(y, W, n_w_slices=n_w_slices)
    expected = baseline.two_stage(X, slices, d, xi, KERNELS[kernel], n_bootstrap, seed=7)
    grid = {"envelope": "joint"} if xi is None else {"xi": xi}
    options = {"kernel": kernel, "n_w_slices": n_w_slices, "n_bootstrap": n_bootstrap}
    fit = TwoStageSDR(d, **grid, **options, random_state=7).fit(X, y, W=W)
    assert fit.envelope_dim_ == expected.envelope_dim
    assert_array_equal(fit.nu_grid_, expected.nu_grid)
    assert_allclose(fit.variability_, expected.variability, rtol=0, atol=1e-9)
    assert fit.nu_ == expected.nu
    assert_same_directions(fit.components_, expected.components)


@pytest.mark.usefixtures("simd_path")
class TestOnEachPath:
    @pytest.mark.parametrize("model", [1, 2])
    @pytest.mark.parametrize(("n", "p", "n_w_slices"), [(150, 9, 2), (250, 25, 3)])
    def test_paper_sizes(self, model, n, p, n_w_slices):
        X, y, W, _ = make_paper_model(model, n, p, random_state=1)
        check_against_baseline(X, y, W, model, xi=baseline.XI_GRID, n_w_slices=n_w_slices)

    @pytest.mark.parametrize("kernel", KERNELS)
    @pytest.mark.parametrize("p", [2, 3, 7, 8, 17, 49, 80, 81, 160, 161, 200])
    def test_widths(self, p, kernel):
        X, y, W = make_data(100 + 4 * p, p)
        check_against_baseline(
            X, y, W, min(2, p - 1), kernel=kernel, n_bootstrap=3 if p > 50 else 19
        )

    @pytest.mark.parametrize("d", [1, 2, 3, 4, 5])
    @pytest.mark.parametrize("xi", [FEW_XI, None], ids=["hybrid", "naive"])
    def test_dimensions(self, d, xi):
        X, y, W = make_data(400, 14)
        check_against_baseline(X, y, W, d, xi=xi, n_w_slices=5)

    def test_cells_that_resamples_empty(self):
        X, y, _ = make_data(200, 20)
        W = np.digitize(np.arange(200), [1, 4, 10, 100])  # most resamples lose the smallest cells
        check_against_baseline(X, y, W, 2, n_w_slices=5)

    def test_an_envelope_of_lower_rank_than_its_slices(self):
        X, y, _ = make_data(100, 8)
        X, y, W = np.tile(X, (3, 1)), np.tile(y, 3), np.repeat([0.0, 1, 2], 100)  # W says nothing
        check_against_baseline(X, y, W, 1, n_w_slices=3)

    @pytest.mark.parametrize("kernel", KERNELS)
    def test_repeated_eigenvalues(self, kernel):
        """Quarter turns of the data make pairs of eigenvalues equal."""
        X, y, W = make_data(100, 4)
        turn = np.kron(np.eye(2), [[0, 1], [-1, 0]])
        X = np.vstack([X @ np.linalg.matrix_power(turn, k) for k in range(4)])
        W = np.repeat([0.0, 1, 2, 3], 100)
        y = np.tile(y > 0, 4) + 2 * W
        slices, ones = baseline.make_slices(y, W, n_w_slices=4), np.ones(400, int)
        options = {"kernel": kernel, "n_w_slices": 4, "nu": [2], "xi": FEW_XI}
        fit = TwoStageSDR(2, **options, n_bootstrap=5, random_state=0).fit(X, y, W=W)
        Z = baseline.standardize(X, ones)[0]
        estimates, rng = (
            baseline.candidates(Z, slices, ones, 2, [2], FEW_XI),
            np.random.default_rng(0),
        )
        counts = (np.bincount(rng.integers(400, size=400), minlength=400) for _ in range(5))
        resampled = np.array([baseline.candidates(Z, slices, c, 2, [2], FEW_XI) for c in counts])
        expected = 1 - (baseline.trace_correlation(resampled, estimates) ** 2).mean(axis=0)
        assert_allclose(fit.eigenvalues_[0], fit.eigenvalues_[1])
        assert_allclose(fit.variability_, expected, atol=1e-9)

    @pytest.mark.parametrize("seed", range(6))
    @pytest.mark.parametrize("penalty", ["auto", 0.5, 20.0])
    def test_bic(self, seed, penalty):
        X, y, W, _ = make_paper_model(1 + seed % 2, random_state=seed)
        kernel = "save" if seed > 3 else "sir"
        given = None if penalty == "auto" else penalty
        expected = baseline.select_dimensions(
            X, baseline.make_slices(y, W), kernel=KERNELS[kernel], penalty=given
        )
        fit = TwoStageSDR("bic", kernel=kernel, penalty=penalty, n_bootstrap=1).fit(X, y, W=W)
        assert (fit.n_components_, fit.envelope_dim_) == expected

    def test_pima(self):
        pima = load_pima()
        options = {
            "kernel": "save",
            "selection": "loo",
            "xi": np.arange(1, 10) / 10,
            "n_w_slices": 6,
        }
        two = TwoStageSDR(2, nu=range(2, 8), **options).fit(pima.data, pima.target, W=pima.W)
        three = TwoStageSDR(3, nu=7, **options).fit(pima.data, pima.target, W=pima.W)
        assert (two.nu_, two.xi_) == (4, 0.2)
        assert_allclose(392 * two.loo_accuracy_[[2, 5], 1], [310, 276])
        assert_allclose(392 * three.loo_accuracy_, 305)


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_fixed_candidate(kernel):
    X, y, W, _ = make_paper_model(2, random_state=3)
    nu_grid, ones = np.arange(2, 10), np.ones(150, int)
    bases = baseline.candidates(
        X, baseline.make_slices(y, W), ones, 2, nu_grid, FEW_XI, KERNELS[kernel]
    )
    for row, column in np.ndindex(bases.shape[:2]):
        fit = TwoStageSDR(2, kernel=kernel, nu=nu_grid[row], xi=FEW_XI[column]).fit(X, y, W=W)
        assert_same_directions(fit.components_, bases[row, column].T)
        assert np.isnan(fit.variability_).all()


@pytest.mark.parametrize(
    ("classes", "columns", "rounded"), [(2, 1, False), (2, 2, True), (5, 1, True), (4, 2, False)]
)
def test_leave_one_out_slices_again_in_each_fold(classes, columns, rounded):
    X, y, W, _ = make_paper_model(2, 121, 6, random_state=classes)
    y, W = baseline.slice_labels(y, classes), W[:, :columns].round(1 if rounded else 15)
    expected = plain.leave_one_out(X, y, W, 2, [2, 3, 6], FEW_XI, baseline.save_kernel, 3)
    options = {"kernel": "save", "selection": "loo", "nu": [2, 3, 6], "xi": FEW_XI, "n_w_slices": 3}
    assert_allclose(
        121 * TwoStageSDR(2, n_slices=10, **options).fit(X, y, W=W).loo_accuracy_, expected
    )


def test_leave_one_out_takes_weights_as_repeats():
    X, y, W = make_data(80)
    weights = np.random.default_rng(0).integers(4, size=80)
    sdr = TwoStageSDR(1, selection="loo", nu=[1, 2], xi=FEW_XI, weight_type="frequency")
    weighted = sdr.fit(X, y > 0, W=W, sample_weight=weights).loo_accuracy_
    X, y, W = (a.repeat(weights, axis=0) for a in (X, y, W))
    assert_allclose(weighted, sdr.fit(X, y > 0, W=W).loo_accuracy_)


@pytest.mark.parametrize("order", ["shuffled", "by y", "by W", "weighted"])
@pytest.mark.simulation
def test_blocks_agree_with_the_row_bootstrap(order):
    X, y, W, _ = make_paper_model(1, 12_000, 6, a=2, b=0.3, random_state=0)
    rows = {"by y": y.argsort(), "by W": W[:, 0].argsort()}.get(order, slice(None))
    weights = np.full(12_000, 2) if order == "weighted" else None
    X, y, W = X[rows], y[rows], W[rows]
    fit = TwoStageSDR(1, xi=FEW_XI, weight_type="frequency", random_state=0).fit(
        X, y, W=W, sample_weight=weights
    )
    if weights is not None:
        X, y, W = (a.repeat(2, axis=0) for a in (X, y, W))
    expected = baseline.two_stage(X, baseline.make_slices(y, W, n_w_slices=3), 1, FEW_XI)
    # Each surface has a relative standard error of about 5%.
    assert_allclose(fit.variability_, expected.variability, rtol=0.25)


def test_a_given_grid_is_searched_as_given():
    X, y, W = make_data()
    fit = TwoStageSDR(1, nu=[4, 1, 2], xi=[0.7, 0, 1], random_state=0).fit(X, y, W=W)
    ordered = TwoStageSDR(1, nu=[1, 2, 4], xi=[0, 0.7, 1], random_state=0).fit(X, y, W=W)
    assert_array_equal(fit.nu_grid_, [4, 1, 2])
    assert_allclose(
        fit.variability_, ordered.variability_[np.ix_([2, 0, 1], [1, 0, 2])], atol=1e-10
    )


def test_a_tie_goes_to_the_smaller_nu_and_xi():
    X, y, W = make_data(p=12)
    fit = TwoStageSDR(1, nu=[11, 10], xi=[0.8, 0.3], random_state=0).fit(X, y, W=W)  # rank is 8
    assert (fit.nu_, fit.xi_) == (10, 0.3)


@pytest.mark.parametrize(("kernel", "direct"), [("sir", SIR), ("save", SAVE)])
def test_without_w_it_warns_and_is_direct(kernel, direct):
    X, y, _ = make_data()
    with pytest.warns(UserWarning, match="no W"):
        fit = TwoStageSDR(2, kernel=kernel).fit(X, y)
    assert_same_fit(fit, direct(2).fit(X, y))


@pytest.mark.parametrize("envelope", ["hybrid", "joint"])
def test_a_second_order_envelope_keeps_symmetric_directions(envelope):
    X, noise, W = make_data(2000, 10)
    y, options = (
        X[:, 4] ** 2 + 0.3 * W + 0.1 * noise,
        {"kernel": "save", "nu": 3, "xi": 0.5, "envelope": envelope},
    )
    first, second = (TwoStageSDR(1, envelope_kernel=k, **options).fit(X, y, W=W) for k in KERNELS)
    assert trace_correlation(second.components_, np.eye(10)[4]) > 0.97
    assert trace_correlation(first.components_, np.eye(10)[4]) < 0.8


@pytest.mark.parametrize(("selection", "total"), [("bootstrap", "40/40"), ("loo", "300/300")])
def test_progress_bar(selection, total, capsys):
    X, y, W = make_data()
    sdr = TwoStageSDR(1, selection=selection, n_bootstrap=40)
    sdr.fit(X, y > 0, W=W)
    assert capsys.readouterr().err == ""
    sdr.set_params(verbose=True).fit(X, y > 0, W=W)
    assert total in capsys.readouterr().err


def test_leave_one_out_with_sampling_weights():
    X, y, W = make_data(60, 4)
    y, weights = y + X[:, 1] * W > 0, np.random.default_rng(0).uniform(0.2, 3, 60)
    options = {"nu": 2, "xi": 0.5, "n_w_slices": 2}
    expected = 0
    for row in range(60):
        rest = weights * (np.arange(60) != row)
        scores = TwoStageSDR(1, **options).fit(X, y, W=W, sample_weight=rest).transform(X)[:, 0]
        heights = []
        for own in rest * ~y, rest * y:
            spread = np.cov(scores, aweights=own, ddof=0) ** 0.5
            heights.append(own.sum() * norm.pdf(scores[row], own @ scores / own.sum(), spread))
        expected += weights[row] * (np.argmax(heights) == y[row]) / weights.sum()
    found = TwoStageSDR(1, selection="loo", **options).fit(X, y, W=W, sample_weight=weights)
    assert_allclose(found.loo_accuracy_, expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("decimals", [1, 15])
def test_folds_share_a_pass_only_if_they_share_their_slices(decimals, seed):
    rng = np.random.default_rng(seed)
    W, weights = rng.standard_normal(400).round(decimals), np.where(rng.random(400) < 0.06, 40.0, 1)
    W[:9] = np.nan
    moves = _edge_moves(W, weights, weights, 3, by_slice=False)
    edges = (column_edges(W, weights * (np.arange(400) != row), 3) for row in range(400))
    slices = [np.sort(W).searchsorted(own, "right").tobytes() for own in edges]
    assert len(set(zip(moves, slices, strict=True))) == len(set(moves)) == len(set(slices)) < 100

"""Hostile shapes and values at the compiled boundary: an answer or an exception, never a crash.

These matter most under the sanitizers.
"""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import ESTIMATORS, fit, make_data

import csdr
from csdr._design.design import Layout
from csdr._design.kernels import KERNELS
from csdr._moments.moments import Moments
from csdr._native import _core, _labels, _quantiles, _risk, _scores

WILD = st.sampled_from([0.0, -0.0, 1.0, 2.0, -3.0, 0.1, 1e-300, 1e-30, 1e30, 1e140])
ANY = WILD | st.sampled_from([np.nan, np.inf, -np.inf, 1e308])
SIZES = st.integers(0, 40)
RESAMPLING = {
    "bootstrap": csdr.TwoStageSDR(n_bootstrap=3, xi=[0, 0.5, 1], random_state=0),
    "loo": csdr.TwoStageSDR(kernel="save", selection="loo", xi=[0.5]),
}


def labels(size, least=-1, most=4):
    return arrays(np.int32, size, elements=st.integers(least, most))


@settings(max_examples=400)
@given(
    st.data(),
    st.integers(1, 30),
    st.integers(1, 6),
    st.sampled_from([WILD, ANY, st.floats(-3, 3, width=16)]),
)
def test_any_data_gives_a_finite_fit_or_a_value_error(data, n, p, values):
    estimator = data.draw(st.sampled_from([*ESTIMATORS.values(), *RESAMPLING.values()]))
    X, y, W = (
        data.draw(arrays(float, shape, elements=values, fill=st.nothing()))
        for shape in ((n, p), n, n)
    )
    weights = data.draw(st.none() | arrays(float, n, elements=st.sampled_from([0, 0.5, 1, 3])))
    n_components = data.draw(st.sampled_from(["auto", "bic", 1, 2]))
    try:
        found = fit(estimator, X, y, W, weights, n_components=n_components)
    except ValueError as error:
        assert type(error) is not np.linalg.LinAlgError  # noqa: PT017
        return
    assert np.isfinite(found.components_).all()
    assert np.isfinite(found.eigenvalues_).all()
    assert "Loadings" in found.summary()


@st.composite
def problems(draw):
    """Arguments that the core must accept, however degenerate their values."""
    n_cells, p = draw(st.integers(2, 5)), draw(st.integers(1, 4))
    n, own = n_cells + draw(st.integers(0, 9)), np.arange(n_cells, dtype=np.int32)
    X = draw(arrays(float, (n, p), elements=st.floats(-2, 2, width=16)))
    X[0, 0] = 3  # so that X is not constant
    cells = np.append(own, draw(labels(n - n_cells, 0, n_cells - 1)))
    y = own % draw(st.integers(2, n_cells))
    layout = Layout(p, y, own // draw(st.integers(1, 3)), own)
    formula = draw(st.sampled_from(["sir", "save", "dr", "cume"]))
    counts = draw(arrays(float, (3, n), elements=st.sampled_from([0, 1])))
    return {"X": X, "cells": cells, "groups": own, "layout": layout, "formula": formula} | {
        "second_order": draw(st.booleans()),
        "d": 1,
        "nu": draw(st.integers(1, 5)),
        "counts": counts,
    }


def solve(X, cells, groups, layout, formula, second_order, d, nu, counts):
    rows = _core.Rows([X], None, [], cells, groups)
    moments = Moments(*rows.moments(threads=2, distances=True)[3:], groups)
    whitened = _core.Whitened(moments, layout, len(X), shrinkage=None)
    method = _core.Method.two_stage(KERNELS[formula].compiled, True, second_order, d, nu, 0.5)
    resamples = rows.reweighted(counts)
    surface = whitened.variability(method, [nu], [0.0, 1.0], resamples, threads=2)
    return whitened, whitened.fit(method), surface, whitened.replicate(method, resamples, d, 2)


@settings(max_examples=300)
@given(problems())
def test_the_core_answers_any_valid_problem(problem):
    whitened, (values, vectors, _), surface, (resampled, _) = solve(**problem)
    assert values.shape == (whitened.dimensions,)
    assert np.isfinite(np.concatenate([values, vectors.ravel(), resampled.ravel()])).all()
    assert surface.shape == (1, 2)
    assert ((surface > -1e-6) & (surface < 3 + 1e-6)).all()


def spoilt_labels(values, bad):
    return np.append(values[:-1], bad).astype(np.int32)


FAULTS = {
    "a negative cell": lambda cells, **_: {"cells": spoilt_labels(cells, -1)},
    "a cell too high": lambda cells, groups, **_: {"cells": spoilt_labels(cells, len(groups))},
    "a row without a cell": lambda cells, **_: {"cells": cells[1:]},
    "a negative group": lambda groups, **_: {"groups": spoilt_labels(groups, -1)},
    "a gap in the slices": lambda layout, **_: {"layout": layout._replace(y=2 * layout.joint)},
    "a cell without a slice": lambda layout, **_: {"layout": layout._replace(w=layout.w[1:])},
    "too many columns": lambda layout, **_: {"layout": layout._replace(columns=9)},
    "joint slices across W's": lambda layout, **_: {
        "layout": layout._replace(w=layout.joint, joint=0 * layout.joint)
    },
    "a scatter across slices": lambda groups, **_: {"groups": 0 * groups, "formula": "save"},
    "no dimension": lambda **_: {"d": 0},
    "more dimensions than columns": lambda **_: {"d": 5, "nu": 5},
    "nu below d": lambda **_: {"nu": 0},
    "short resamples": lambda counts, **_: {"counts": counts[:, 1:]},
    "pHd without tilts": lambda **_: {"formula": "phd"},
    "a partial kernel in an envelope": lambda **_: {"formula": "partial_sir"},
}


@pytest.mark.parametrize("fault", FAULTS)
@given(problems())
def test_the_core_refuses_each_fault(fault, problem):
    with pytest.raises(ValueError, match=r"\w"):
        solve(**problem | FAULTS[fault](**problem))


@settings(max_examples=200)
@given(st.data(), SIZES, st.integers(-1, 50))
def test_the_cython_modules_check_their_arguments(data, n, count):
    values = data.draw(arrays(float, n, elements=ANY, fill=st.nothing()))
    other = data.draw(arrays(float, st.just(n) | SIZES, elements=ANY))
    groups = data.draw(labels(st.just(n) | SIZES))
    for call in (
        lambda: _quantiles.slice_edges(values, other, count),
        lambda: _quantiles.quantiles(values[np.newaxis], other, abs(count))[0],
        lambda: _quantiles.label(values, other),
        lambda: _quantiles.label_within(values, other, groups, 5, count),
        lambda: _labels.combine(groups, groups[::-1].copy())[0],
        lambda: _labels.take_systematically(values, count),
        lambda: _labels.count_arrivals(values, count),
    ):
        with suppress(ValueError):
            assert call().ndim == 1
    with suppress(ValueError):
        _scores.rank_scores(*np.atleast_2d(values, other, np.empty(n)), np.empty((1, 3, n)))


@settings(max_examples=200)
@given(st.data(), st.integers(0, 6), st.integers(0, 3), st.integers(0, 3))
def test_the_sum_over_events_is_its_definition_or_an_error(data, n, p, count):
    rng = np.random.default_rng(0)
    rows, weights, shares = rng.normal(size=(n, p)), rng.uniform(1, 2, (2, n)), rng.random(count)
    places = data.draw(arrays(np.intp, (4, count), elements=st.integers(-1, n + 1)))
    if data.draw(st.booleans()):
        places = np.sort(places.clip(0, n - 1))
        places[3] = np.maximum(places[2], places[3]) + 1
    with suppress(ValueError):
        found, expected = _risk.sum_over_events(rows, weights, shares, places), np.zeros((p, p))
        for share, (i, a, b, c) in zip(shares, places.T, strict=True):
            risk = np.average(rows[a:], 0, weights[0, a:])
            near = np.average(rows[b:c], 0, weights[1, b:c])
            expected += share * np.outer(rows[i] - risk, near - risk)
        assert np.abs(found - expected).max() < 1e-12


def test_mismatched_arguments_are_named():
    X, _, _ = make_data(6, 2)
    cells, groups = np.array([0, 1] * 3, np.int32), np.zeros(2, np.int32)
    rows = _core.Rows([X], None, [], cells, groups, None, None, 1)
    for call, message in [
        (lambda: _core.Rows([X], None, [], cells + 1, groups, None, None, 1), "out of range"),
        (lambda: _core.Rows([X, X[1:]], None, [], cells, groups, None, None, 1), "same rows"),
        (lambda: _core.Rows([X.astype("f2")], None, [], cells, groups, None, None, 1), "dtype"),
        (lambda: rows.reweighted(np.ones((2, 5))), "one entry for each row"),
        (lambda: rows.permuted(np.full((2, 6), 6)), "out of range"),
        (lambda: _core.project([X], None, np.zeros(3), np.zeros((1, 2)), 1), "X's columns"),
        (lambda: _core.fourth_moments(X, X[1:], X, X, X[:, 0].copy()), "match the scores"),
        (lambda: _quantiles.label_rows(X, X, np.ones(5, np.intp)), "number of slices"),
        (lambda: _core.use_simd_path("mmx"), "cannot run here"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()

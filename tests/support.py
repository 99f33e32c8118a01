"""Estimators and data that many tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_diabetes

import csdr

SHARED = Path(__file__).parents[2] / "shared"  # further data, which may be absent
WITH_W = csdr.PartialSIR, csdr.PartialSAVE, csdr.TwoStageSDR, csdr.SoftEnvelopeSDR, csdr.ForwardSDR
CLASSES = [cls for cls in map(vars(csdr).get, csdr.__all__) if hasattr(cls, "transform")]

# Nothing here resamples, so equal data must give equal results.
SLICED = {
    "SIR": csdr.SIR(1),
    "SAVE": csdr.SAVE(1),
    "DirectionalRegression": csdr.DirectionalRegression(1),
    "CUME": csdr.CUME(1),
    "PartialSIR": csdr.PartialSIR(1),
    "PartialSAVE": csdr.PartialSAVE(1),
    "TwoStageSDR": csdr.TwoStageSDR(1, nu=3, xi=0.4),
    "TwoStageSDR-save": csdr.TwoStageSDR(1, nu=3, xi=0.4, kernel="save", envelope_kernel="save"),
}
ESTIMATORS = SLICED | {
    "PHD": csdr.PHD(1),
    "PHD-residual": csdr.PHD(1, response="residual"),
    "SoftEnvelopeSDR": csdr.SoftEnvelopeSDR(1),
    "SoftEnvelopeSDR-save": csdr.SoftEnvelopeSDR(1, kernel="save"),
    "ForwardSDR": csdr.ForwardSDR(1),
    "PFC": csdr.PFC(1),
    "LAD": csdr.LAD(1),
    "IRE": csdr.IRE(1),
    "SparseSIR": csdr.SparseSIR(1),
}


def each(estimators, only=object, but=()):
    chosen = {k: e for k, e in estimators.items() if isinstance(e, only) and not isinstance(e, but)}
    return pytest.mark.parametrize("estimator", chosen.values(), ids=chosen)


def make_data(n=300, p=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    noise = rng.standard_normal(n)
    return X, X[:, 0] + 0.3 * noise, 0.5 * X[:, 1] + noise + rng.standard_normal(n)


def load_table(name):
    if name == "pima392.csv":
        pima = csdr.datasets.load_pima(as_frame=True)
        return pima.data.join(pima.W).join(pima.target)
    if name == "diabetes.csv":
        return load_diabetes(as_frame=True, scaled=False).frame
    return pd.read_csv(SHARED / "data" / name)


def extras(estimator, W):
    return {"W": W} if isinstance(estimator, WITH_W) else {}


def fit(estimator, X, y, W, sample_weight=None, **params):
    fresh = clone(estimator).set_params(**params)
    return fresh.fit(X, y, sample_weight=sample_weight, **extras(estimator, W))


def scores(estimator, X, y, W, **options):
    return fit(estimator, X, y, W, **options).transform(X)


def assert_same_fit(first, second, tolerance=1e-8):
    for name in "components_", "eigenvalues_", "mean_":
        assert_allclose(getattr(first, name), getattr(second, name), rtol=tolerance, atol=tolerance)


def assert_same_directions(first, second, tolerance=1e-8):
    """Row by row, whatever their lengths and signs."""
    first, second = (
        np.array(a) / np.linalg.norm(a, axis=1, keepdims=True) for a in (first, second)
    )
    signs = np.sign((first * second).sum(axis=1, keepdims=True))
    assert_allclose(first * signs, second, rtol=0, atol=tolerance)

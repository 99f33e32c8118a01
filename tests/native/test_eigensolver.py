"""The eigensolver that works across SIMD lanes, on the matrices that trouble such solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from csdr._native import _core

pytestmark = pytest.mark.usefixtures("simd_path")


def rotated(values, rng):
    basis = np.linalg.qr(rng.standard_normal((len(values), len(values))))[0]
    return basis * values @ basis.T


def wilkinson(size, rng):
    off = np.eye(size, k=1)
    return np.diag(np.abs(np.arange(size) - (size - 1) / 2) + 2) + off + off.T


def graded(size, rng):
    scale = 10.0 ** -np.linspace(0, 8, size)
    return rotated(rng.uniform(1, 2, size), rng) * scale * scale[:, np.newaxis]


KINDS = {
    "random": lambda size, rng: rotated(rng.random(size), rng),
    "clustered": lambda size, rng: rotated(1 + 1e-13 * rng.random(size), rng),
    "close pairs": lambda size, rng: rotated(np.arange(size) // 2 + 1e-9 * rng.random(size), rng),
    "graded": graded,
    "graded values": lambda size, rng: rotated(10.0 ** -np.arange(size), rng),
    "rank one": lambda size, rng: rotated(np.arange(size) == 0, rng),
    "diagonal": lambda size, rng: np.diag(rng.integers(3, size=size) * 1.0),
    "zero": lambda size, rng: np.zeros((size, size)),
    "Wilkinson": wilkinson,
    "tiny": lambda size, rng: 1e-40 * rotated(rng.random(size), rng),
}


def stack_of(kind, size):
    """The lanes of one batch hold unlike matrices if the kind is None."""
    rng = np.random.default_rng(size)
    makers = [KINDS[kind]] * 17 if kind else list(KINDS.values()) * 2
    return np.array([make(size, rng) for make in makers])


EACH = pytest.mark.parametrize("kind", [*KINDS, None])
SIZES = pytest.mark.parametrize("size", [1, 2, 3, 8, 21, 50])


def assert_eigenpairs(stack, values, vectors, tolerance):
    norms = np.linalg.norm(stack, 2, axis=(1, 2))[:, np.newaxis] + 1e-130
    expected = np.linalg.eigvalsh(stack)[:, ::-1][:, : values.shape[1]]
    assert_allclose(values / norms, expected / norms, rtol=0, atol=tolerance)
    residuals = np.linalg.norm(vectors @ stack - values[..., np.newaxis] * vectors, axis=2)
    assert (residuals / norms).max() < tolerance
    assert np.abs(vectors @ vectors.mT - np.eye(values.shape[1])).max() < 1e-10


@EACH
@SIZES
def test_all_eigenpairs(kind, size):
    stack = stack_of(kind, size)
    found = _core.batched_eigen(stack).reshape(len(stack), size + 1, size)
    assert_eigenpairs(stack, found[:, -1], found[:, :-1], 1e-13)


@SIZES
def test_an_exact_zero_beside_lanes_that_still_need_sweeps(size):
    stack = stack_of("random", size)
    stack[::2] = np.diag(np.arange(size) / 2)
    found = _core.batched_eigen(stack).reshape(len(stack), size + 1, size)
    assert_eigenpairs(stack, found[:, -1], found[:, :-1], 1e-13)


@EACH
@SIZES
@pytest.mark.parametrize("count", [1, 3])
def test_leading_eigenvectors(kind, size, count):
    stack, count = stack_of(kind, size), min(count, size)
    vectors = _core.batched_eigen(stack, leading=count).reshape(len(stack), count, size)
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    assert_eigenpairs(stack, (vectors @ stack * vectors).sum(axis=2), vectors, 1e-12)

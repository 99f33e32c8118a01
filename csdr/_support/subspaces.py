"""Bases of subspaces, and distances between them."""

import numpy as np
from numpy.typing import ArrayLike

from csdr._support.typing import Floats


def trace_correlation(A: ArrayLike, B: ArrayLike) -> float:
    """Hooper's trace correlation, ``sqrt(tr(P_A P_B) / d)``, between two subspaces.

    It is 1 if they are the same and 0 if they are orthogonal.

    Parameters
    ----------
    A, B : array-like of shape (p, d) or (p,)
        Bases, with a direction in each column. A matrix that is wider than tall, such as
        `components_`, is read with a direction in each row. If the dimensions differ, d is the
        larger.

    Examples
    --------
    >>> from csdr import trace_correlation
    >>> round(trace_correlation([1, 0, 0], [1, 1, 0]), 4)
    0.7071
    """
    first, second = _orthonormal(A, "A"), _orthonormal(B, "B")
    if len(first) != len(second):
        raise ValueError(f"A has {len(first)} features, but B has {len(second)}.")
    dimension = max(first.shape[1], second.shape[1])
    return min(float(np.linalg.norm(first.T @ second)) / dimension**0.5, 1.0)


def _orthonormal(basis: ArrayLike, name: str) -> Floats:
    matrix = np.array(basis, dtype=np.float64, ndmin=2)
    if matrix.ndim != 2 or matrix.size == 0 or not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be a vector or a matrix of finite numbers.")
    if matrix.shape[0] < matrix.shape[1]:
        matrix = matrix.T
    sizes = np.abs(matrix).max(axis=0)
    vectors, values, _ = np.linalg.svd(matrix / np.where(sizes, sizes, 1), full_matrices=False)
    if values[-1] <= np.finfo(float).eps * len(matrix) * values[0]:
        raise ValueError(f"The directions of {name} are not linearly independent.")
    return vectors


def gram_schmidt(rows: Floats) -> Floats:
    """Orthonormal rows, of which the first k keep their span for every k."""
    rows = rows.copy()
    for k in range(rows.shape[-2]):
        row, later = rows[..., k : k + 1, :], rows[..., k + 1 :, :]
        row /= np.sqrt(row @ row.mT + 1e-300)
        later -= later @ row.mT * row
    return rows

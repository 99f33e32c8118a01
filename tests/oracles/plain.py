"""Leave-one-out selection and resampling in plain NumPy, on top of baseline.py.

These are the rivals in compare.py, and oracles in the tests.
"""

import numpy as np

from oracles import baseline


def leave_one_out(X, y, W, d, nu_grid, xi, kernel, n_w_slices, *, classify=True):
    """Rows classified correctly for each (nu, xi), with everything estimated again in each fold."""
    n = len(y)
    correct = np.zeros((len(nu_grid), len(xi)), int)
    classes, ones = np.unique(y), np.ones(n - 1, int)
    for row in range(n):
        rest = np.arange(n) != row
        slices = baseline.make_slices(y[rest], W[rest], n_w_slices=n_w_slices)
        bases = baseline.candidates(X[rest], slices, ones, d, nu_grid, xi, kernel)
        if classify:
            scores = [_discriminant(X[rest & (y == c)], X[row], bases) for c in classes]
            correct += classes[np.argmax(scores, axis=0)] == y[row]
    return correct


def _discriminant(members, x, bases):
    covariance = bases.mT @ np.cov(members.T, ddof=0) @ bases
    gap = bases.mT @ (x - members.mean(axis=0))[:, None]
    distance = (gap.mT @ np.linalg.solve(covariance, gap))[..., 0, 0]
    return np.log(len(members)) - (np.linalg.slogdet(covariance)[1] + distance) / 2


def spectrum(X, labels, counts, kernel):
    """Eigenvalues, and directions on the scale of X in columns."""
    Z, root = baseline.standardize(X, counts)
    values, vectors = baseline.eigh_descending(kernel(Z, labels, counts))
    return values, root @ vectors


def _resamples(Z, labels, kernel, count, seed):
    rng, n = np.random.default_rng(seed), len(Z)
    for _ in range(count):
        yield spectrum(Z, labels, np.bincount(rng.integers(n, size=n), minlength=n), kernel)[1]


def permutation_test(X, y, kernel, dimensions, count, seed):
    n = len(X)
    labels, ones = baseline.slice_labels(y, 10), np.ones(n, int)
    values, directions = spectrum(X, labels, ones, kernel)
    scores, rng = X @ directions, np.random.default_rng(seed)
    as_large = np.zeros(dimensions)
    for _ in range(count):
        order = rng.permutation(n)
        for k in range(dimensions):
            Z = baseline.standardize(np.hstack([scores[:, :k], scores[order, k:]]), ones)[0]
            rest = np.linalg.eigvalsh(kernel(Z, labels, ones))[::-1][k:]
            as_large[k] += rest.sum() >= values[k:].sum()
    return (1 + as_large) / (1 + count)


def ladle(X, y, kernel, most, count, seed):
    labels, ones = baseline.slice_labels(y, 10), np.ones(len(X), int)
    Z = baseline.standardize(X, ones)[0]
    values, vectors = spectrum(Z, labels, ones, kernel)
    spread = np.zeros(most + 1)
    for resampled in _resamples(Z, labels, kernel, count, seed):
        cross = vectors[:, :most].T @ np.linalg.qr(resampled[:, :most])[0]
        spread[1:] += [(1 - abs(np.linalg.det(cross[:k, :k]))) / count for k in range(1, most + 1)]
    return values[: most + 1] / (1 + values[: most + 1].sum()) + spread / (1 + spread.sum())


def aligned_replicates(X, y, kernel, d, count, seed):
    """Resampled bases, of shape (count, d, p), rotated towards the estimate."""
    labels, ones = baseline.slice_labels(y, 10), np.ones(len(X), int)
    Z, root = baseline.standardize(X, ones)
    estimate = spectrum(Z, labels, ones, kernel)[1][:, :d]
    replicates = []
    for resampled in _resamples(Z, labels, kernel, count, seed):
        left, _, right = np.linalg.svd(resampled[:, :d].T @ estimate)
        replicates.append((root @ resampled[:, :d] @ left @ right).T)
    return np.array(replicates)

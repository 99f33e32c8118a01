"""Fourth moments, on which the null distributions of SAVE's and pHd's statistics depend."""

import numpy as np

from csdr._moments.summary import Probe, Tails
from csdr._native import _core
from csdr._support.typing import Floats, Labels, totals_by


def residual_axes(directions: Floats) -> Floats:
    """In each column, the unit vector that gives a feature's residual from the scores."""
    lengths = np.linalg.norm(directions, axis=0)
    return directions / np.where(lengths, lengths, 1)


def permutation_coefficients(
    sizes: Floats, groups: Labels, centred: bool, effects: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """Return a, b and c for each slice, from Tukey's k-statistics.

    For m rows drawn from a group of N with covariance S, the mean of m |cov(slice) - S|^2 is
    a E|u|^4 + b (tr S)^2 + c tr(S^2). Unless `centred`, the slice's second moment about the
    group's mean stands for its covariance. A slice's design effect makes it and its group smaller.
    """
    m, N = (
        np.maximum(sizes / effects, 1),
        np.maximum(np.bincount(groups, sizes)[groups] / effects, 4),
    )
    if not centred:
        a = np.maximum((N - m) / (N - 1), 1e-12)
        return a, 0 * a, -a
    fourth = (m - 1) * (N - m) * (N * m - m - N - 1) * N / (m**2 * (N * N - 1) * (N - 2) * (N - 3))
    second = (m - 1) * (N - m) / (m * (N + 1)) * (N / (N - 1)) ** 2
    bias = (N - m) ** 2 / (m * (N - 1) ** 2)
    a = np.maximum(fourth * (N + 1), 1e-12)
    return a, second - fourth * (N - 1), second - 2 * fourth * (N - 1) + bias


def measure_tails(
    scores: Floats,
    directions: Floats,
    ordinary: Floats | None,
    probe: Probe,
    n: float,
    factors: Floats,
    slope: Floats | None,
    hessian: bool,
    in_family: Floats | None = None,
) -> list[Floats]:
    """For pHd, `factors` is the standardised e, and `slope` is None if e is a residual.

    `in_family` has the mean factor of each row's family: rows are alike only inside one.
    """
    shares = probe.weights / probe.weights.sum()
    # Under uneven sampling weights a row counts by its weight twice.
    twice = shares * probe.sampling / (shares @ probe.sampling)
    counted = twice * (factors**2 if hessian else factors)
    total, lengths = counted.sum() or 1.0, np.einsum("ij,ij->i", scores, scores)
    # To pool, the slices' own levels of weight are taken out. Only X's effect on it is left.
    alike = selves = twice
    if np.ptp(probe.sampling):
        cells = np.unique(probe.cells, return_inverse=True)[1]
        alike = twice * (totals_by(cells, shares) / totals_by(cells, twice))[cells] ** 2
        alike, selves = alike / alike.sum(), counted / total
    if in_family is not None:
        alike = alike * in_family / (alike @ in_family)
        selves = selves if np.ptp(probe.sampling) else alike
    alone = (counted / total if hessian else selves) ** 2 / probe.copies
    if hessian:
        weights = np.column_stack([twice, alike, alone, (twice / total) ** 2 / probe.copies])
    else:
        weights, factors = np.column_stack([counted, alike, alone, alone]), np.ones(len(scores))

    def influences(x: Floats, axes: Floats) -> Floats:
        """Of the scores x, which lie along these axes."""
        size, excess = x.shape[1], None
        b, off = np.zeros(size) if slope is None else slope @ axes, 1 - np.eye(size)
        if hessian and slope is None:  # e is orthogonal to X, so only what is not linear counts
            excess = x * x - 1
            trend = counted @ excess
            excess -= scores @ ((scores.T * shares) @ excess)
            # The bound keeps a row that X fits exactly from dividing by zero.
            excess /= np.sqrt(1 - np.minimum((1 + lengths) / n, 0.99))[:, np.newaxis]
        squares, sums = _core.fourth_moments(x, excess, factors, 2 * b, weights)
        local, pooled, paired = squares.reshape(3, size, size)
        if excess is None:  # centring X takes out part of a linear trend
            trend = hessian * sums[0] + b**2
        local += off * (trend + trend[:, np.newaxis] + total - 4 * np.outer(b, b) * (axes.T @ axes))
        return np.array([local / total, pooled + off, 3 * off * paired + np.diag(sums[1])])

    axes = np.eye(scores.shape[1]) if ordinary is None else ordinary.T
    by_direction = influences(scores if ordinary is None else scores @ axes, axes)
    axes = residual_axes(directions)
    residuals = scores @ axes
    by_feature = influences(residuals, axes)
    own = np.square(residuals, out=residuals)
    with_others = (counted * lengths) @ own - counted @ np.square(own, out=own)
    return [by_direction, by_feature, with_others / (total * max(scores.shape[1] - 1, 1))]


def normal_tails(n: float, directions: Floats, size: int) -> Tails:
    def of(correlation: Floats) -> Floats:
        own = np.eye(len(correlation))
        variances = 1 + 2 * correlation**2 - own
        return np.array([variances, variances, (27 + 33 * own) / n])

    axes = residual_axes(directions)
    return Tails(n, of(np.eye(size)), of(axes.T @ axes), np.ones(axes.shape[1]))


def blend_tails(parts: list[Tails], n: float, directions: Floats, size: int) -> Tails:
    """Average a stream's chunks by their rows.

    Rows that came before a fit was possible, or before X had this rank, were not measured. If they
    are most of the rows, they are taken to be normal.
    """
    parts = [part for part in parts if part.by_direction.shape[-1] == size]
    unmeasured = n - sum(part.n for part in parts)
    if not parts or unmeasured > n / 2:
        parts.append(normal_tails(unmeasured, directions, size))
    if len(parts) == 1:
        return parts[0]._replace(n=n)
    rows, *kinds = map(np.array, zip(*(part[:3] for part in parts), strict=True))
    shares = rows / rows.sum()
    weights = np.array([shares, shares, shares**2])
    by_direction, by_feature = (np.einsum("kc,ckij->kij", weights, kind) for kind in kinds)
    known = [part.with_others for part in parts if part.with_others is not None]
    return Tails(n, by_direction, by_feature, shares @ known if len(known) == len(parts) else None)

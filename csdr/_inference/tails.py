"""Fourth moments, on which the null distributions of SAVE's and pHd's statistics depend."""

import numpy as np

from csdr._moments.summary import Probe, Tails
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
) -> list[Floats]:
    """For pHd, `factors` is the standardised e, and `slope` is None if e is a residual."""
    shares = probe.weights / probe.weights.sum()

    def along(axes: Floats | None) -> tuple[Floats, Floats | None]:
        if axes is None:
            return scores, slope
        return scores @ axes, None if slope is None else slope @ axes

    pairs = along(None if ordinary is None else ordinary.T), along(residual_axes(directions))
    counted = shares * probe.sampling * (factors**2 if hessian else factors)
    own, lengths = pairs[1][0] ** 2, np.einsum("ij,ij->i", scores, scores)
    with_others = ((counted * lengths) @ own - counted @ own**2) / (counted.sum() or 1)
    return [
        *(_influences(x, scores, shares, probe, n, factors, b, hessian) for x, b in pairs),
        with_others / max(scores.shape[1] - 1, 1),
    ]


def _influences(
    x: Floats,
    scores: Floats,
    shares: Floats,
    probe: Probe,
    n: float,
    factors: Floats,
    slope: Floats | None,
    hessian: bool,
) -> Floats:
    def gram(rows: Floats, weights: Floats) -> Floats:
        scaled = rows * np.sqrt(weights)[:, np.newaxis]
        return scaled.T @ scaled

    square = x * x
    excess, off = square - 1, 1 - np.eye(x.shape[1])
    # Under uneven sampling weights a row counts by its weight twice.
    copies, twice = probe.copies, shares * probe.sampling / (shares @ probe.sampling)
    counted = twice * (factors**2 if hessian else factors)
    total = counted.sum() or 1.0
    # To pool, the slices' own levels of weight are taken out. Only X's effect on it is left.
    cells = np.unique(probe.cells, return_inverse=True)[1] if np.ptp(probe.sampling) else None
    alike = selves = twice
    if cells is not None:
        alike = twice * (totals_by(cells, shares) / totals_by(cells, twice))[cells] ** 2
        alike, selves = alike / alike.sum(), twice if hessian else counted / total
    if not hessian:
        influence = excess
        local = gram(excess, counted) + off * total
    elif slope is None:  # e is orthogonal to X, so only what is not linear in it counts
        trend = counted @ excess
        # The bound keeps a row that X fits exactly from dividing by zero.
        leverage = np.minimum((1 + np.einsum("ij,ij->i", scores, scores)) / n, 0.99)
        excess -= scores @ ((scores.T * shares) @ excess)
        excess /= np.sqrt(1 - leverage)[:, np.newaxis]
        influence = factors[:, np.newaxis] * excess
        local = gram(excess, counted) + off * (trend + trend[:, np.newaxis] + total)
    else:  # centring X takes out part of a linear trend
        influence = factors[:, np.newaxis] * excess - 2 * slope * x
        cross = slope[:, np.newaxis] * (
            slope[:, np.newaxis] - 2 * (x.T * (twice * factors)) @ square
        )
        local = off * (gram(square, counted) + cross + cross.T) + np.diag(twice @ influence**2)

    alone = 3 * off * gram(square * square, (counted / total if hessian else selves) ** 2 / copies)
    own = (selves**2 / copies) @ np.square(influence * influence)
    alone += np.diag(own / total**2 if hessian else own)
    return np.array([local / total, gram(excess, alike) + off, alone])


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

"""Test statistics and their p-values. docs/inference.md gives the formulas.

Each statistic is the textbook one. Its `normal` p-value assumes that X is normal. Its `robust`
p-value comes from a chi-square moved to the mean and variance that this sample implies.
tests/inference/test_corrections.py and `calibration.py` hold the cases that need each correction.
"""

import numpy as np

from csdr._design.kernels import NullLaw
from csdr._inference.chi_square import ChiSquare, Outcome
from csdr._inference.evidence import Eigenbasis, Evidence
from csdr._inference.mean_laws import cumulative_dimension, sir_coordinates, sir_dimensions
from csdr._inference.square_laws import (
    hessian_outcome,
    hidden_kurtosis,
    save_outcome,
    second_order_coordinates,
)
from csdr._inference.unevenness import of_weights
from csdr._support.typing import Floats, Indices


def testable_dimensions(evidence: Evidence, basis: Eigenbasis) -> int:
    if evidence.clustered:
        return len(evidence.clustered.dimensions)
    rank = len(basis.directions)
    return rank if evidence.tails else min(rank, evidence.n_contrasts)


def dimension_outcome(evidence: Evidence, basis: Eigenbasis, k: int) -> Outcome:
    """Test that the kernel has k directions, against more."""
    return dimension_outcomes(evidence, basis, range(k, k + 1))[0]


def dimension_outcomes(evidence: Evidence, basis: Eigenbasis, nulls: range) -> list[Outcome]:
    if evidence.kernel.null_law is NullLaw.MEANS and nulls:
        found = sir_dimensions(evidence, basis, nulls)
    else:
        found = [_dimension_of_rows(evidence, basis, k) for k in nulls]
    if not evidence.clustered:
        return found
    tests = evidence.clustered.dimensions
    return [own._replace(robust=ChiSquare(*tests[k])) for k, own in zip(nulls, found, strict=True)]


def _dimension_of_rows(evidence: Evidence, basis: Eigenbasis, k: int) -> Outcome:
    if evidence.kernel.null_law is NullLaw.CUMULATIVE_MEANS:
        return Outcome(robust=cumulative_dimension(evidence, basis, k))
    assert evidence.tails is not None
    rank = len(basis.directions)
    axes = np.eye(rank) if evidence.ordinary_axes is None else evidence.ordinary_axes
    rare = (np.eye(rank) - axes.T @ axes)[k:, k:]  # projects the rest on its rare part
    # Each leading direction uses up an ordinary axis, unless it is mostly rare.
    used = min(round(float((axes[:, :k] ** 2).sum())), len(axes) - 1)
    axes, tails = axes[used:], evidence.tails.by_direction[:, used:, used:]
    hidden = hidden_kurtosis(evidence) * (len(axes) / rank) ** 4
    if evidence.kernel.null_law is NullLaw.CURVATURE:
        kernel = axes * evidence.spectrum.values @ axes.T
        return hessian_outcome(evidence, kernel, tails, hidden)
    found = save_outcome(evidence, basis, axes.T, tails, hidden)
    with_means = evidence.kernel.null_law is NullLaw.SECOND_MOMENTS
    if not with_means and rare[0, 0] < 1 / 2:
        return found
    # Means count in directional regression, and where the next direction is a rare column's.
    by_means = np.eye(rank - k) if with_means else rare
    df = round(by_means.trace()) * evidence.n_contrasts
    means = basis.means[:, k:]
    effect, uneven = of_weights(basis, np.eye(rank)[:, k:])
    statistic = basis.sizes @ (means @ by_means * means).sum(axis=1) / effect
    return found._replace(robust=found.robust.either(ChiSquare(statistic / uneven, df / uneven)))


def coordinate_outcomes(
    evidence: Evidence, basis: Eigenbasis, axes: Floats, features: Indices, dimension: int | None
) -> list[Outcome]:
    """For each set of features, test that y does not depend on the axes that only they reach."""
    sets = list(zip(axes, features, strict=True))
    if evidence.tails is None:
        found = sir_coordinates(evidence, basis, axes, dimension)
    else:
        found = [second_order_coordinates(evidence, basis, *own) for own in sets]
    if not evidence.clustered:
        return found
    tests = (evidence.clustered.of_features(*own) for own in sets)
    note = "with clusters, test these features one at a time"
    return [
        own._replace(robust=test or ChiSquare(), note="" if test else note)
        for own, test in zip(found, tests, strict=True)
    ]

"""Families of rows inside which the slices of y do not follow W.

Partial SAVE compares covariances inside a family. If y's slices have other shares at other values
of W there, as classes may, a spread of X that depends on W passes for signal. So a family is split
until its strata have about the same shares, as by a propensity score. X plays no part in it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from csdr._design.adjusters import Adjusters
from csdr._native._labels import count
from csdr._support.typing import Floats, Labels, totals_by

# Standard deviations of Pearson's statistic above its mean, at the best of several resolutions.
EVIDENT = 2.5
# Of a family's statistic, beyond chance. In `calibration.py spread`, 8 let a test reject up to 14%
# of true nulls where this has 11%, and 2 added a tenth to the error at 300 rows.
TOLERATED = 4.0
MOST_SLICES = 256  # of y in all the families; bounds the moments' size
RIDGE = 1e-6  # for features of unit size that may be collinear
CHUNK_ROWS = 1 << 13


def balanced(families: Labels, table: Floats, least_rows: float) -> Labels:
    """Each stratum's new family, from its old one and its rows in each slice of y."""
    tables = [table[families == family] for family in range(count(families))]
    excess = _excess(tables)
    if not excess:
        return families
    statistics, families = list(map(_statistic, tables)), families.copy()
    limit = TOLERATED * sum(statistics) / excess
    while len(statistics) < MOST_SLICES // table.shape[1] and max(statistics) > limit:
        worst = int(np.round(statistics, 6).argmax())
        strata, statistics[worst] = np.flatnonzero(families == worst), 0
        upper = _split(table[strata], least_rows)
        if upper.any():
            families[strata[upper]] = len(statistics)
            statistics[worst] = _statistic(table[strata[~upper]])
            statistics.append(_statistic(table[strata[upper]]))
    return families


def _excess(tables: list[Floats]) -> float:
    """Of Pearson's statistic over chance. A slow trend shows only when neighbours are merged."""
    largest = 0.0
    while tables := [own for own in tables if len(own) > 1]:
        df = sum((len(own) - 1) * (own.any(axis=0).sum() - 1) for own in tables)
        excess = sum(map(_statistic, tables)) - df
        if df and excess > EVIDENT * np.sqrt(2 * df):
            largest = max(largest, excess)
        tables = [np.add.reduceat(own, np.arange(0, len(own), 2)) for own in tables]
    return largest


def _residuals(table: Floats) -> Floats:
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum())
    return (table - expected) / np.sqrt(expected)


def _statistic(table: Floats) -> float:
    return float(np.square(_residuals(table)).sum())


def _split(table: Floats, least_rows: float) -> NDArray[np.bool_]:
    """The strata on one side of the best cut along the table's first axis of correspondence."""
    residuals, rows = _residuals(table), table.sum(axis=1)
    scores = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -1] / np.sqrt(rows)
    levels, places = np.unique(scores.round(9), return_inverse=True)
    sizes = totals_by(places, rows)
    below, totals = sizes.cumsum()[:-1], (sizes * levels).cumsum()[:-1]
    above = sizes[::-1].cumsum()[-2::-1]
    gains = totals**2 * (1 / below + 1 / above) * (np.minimum(below, above) > least_rows - 1e-6)
    return places > (gains.round(6).argmax() if gains.any() else len(levels))


def propensity(features: Adjusters, slices: Labels, weights: Floats | None) -> Floats:
    """The combination of W's features that best tells the slices of y apart."""

    def chunks() -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(slices), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            yield rows, features.take(rows).to_array()

    shares = np.full(len(slices), 1 / len(slices)) if weights is None else weights / weights.sum()
    by_slice, width = totals_by(slices, shares), features.width
    products, sums = np.zeros((width, width)), np.zeros((len(by_slice), width))
    for rows, own in chunks():
        weighted = own.T * shares[rows]
        products += weighted @ own
        sums += (weighted @ (slices[rows, np.newaxis] == range(len(by_slice)))).T
    mean, units = sums.sum(axis=0), 1 / np.sqrt(products.diagonal() + 1e-300)
    covariance = units * (products - np.outer(mean, mean)) * units[:, np.newaxis]
    cross = units * (sums - np.outer(by_slice, mean)) / np.sqrt(by_slice)[:, np.newaxis]
    slopes = np.linalg.solve(covariance + RIDGE * np.eye(width), cross.T)
    axis = np.linalg.eigh(cross @ slopes)[1][:, -1]
    coefficients = units * (slopes @ axis) * np.copysign(1, axis[0])
    return np.concatenate([own @ coefficients for _, own in chunks()]).round(8)  # ties stay ties

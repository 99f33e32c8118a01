"""Moments: all that the kernels need of X. They are small, and they merge."""

from typing import NamedTuple

import numpy as np

from csdr._native._labels import count
from csdr._support.typing import Floats, Indices, Labels

LOOPED_SIZE = 200  # values of one label, from which a loop is quicker than `np.add.at`


class Moments(NamedTuple):
    """Weighted sums of x - origin. Each array of sums may have a leading axis of resamples."""

    origin: Floats
    weights: Floats  # (cells,)
    sums: Floats  # (cells, columns)
    scatters: Floats  # (groups, columns, columns)
    groups: Labels  # of each cell

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.weights, self.sums, self.scatters

    def with_arrays(self, weights: Floats, sums: Floats, scatters: Floats) -> "Moments":
        return Moments(self.origin, weights, sums, scatters, self.groups)

    def resamples(self, chosen: int | slice | Indices) -> "Moments":
        return self.with_arrays(*(array[chosen] for array in self.arrays))

    def about(self, origin: Floats) -> "Moments":
        """The same moments about another origin."""
        shift = self.origin - origin
        moved = self.weights[..., np.newaxis] * shift
        midway = add_up(self.sums + moved / 2, self.groups, self.scatters.shape[-3], axis=-2)
        pair = np.empty((*midway.shape, 2))
        pair[..., 0], pair[..., 1] = midway, shift
        scatters = pair @ np.ascontiguousarray(pair[..., ::-1].mT)
        scatters += self.scatters
        return Moments(origin, self.weights, self.sums + moved, scatters, self.groups)

    def merge(self, other: "Moments") -> "Moments":
        """Add moments that have the same cells."""
        if other.weights.sum() > self.weights.sum():
            return other.merge(self)  # the heavier one's origin is nearer the mean
        with np.errstate(over="ignore", invalid="ignore"):  # whitening reports the column
            _, weights, sums, scatters, _ = other.about(self.origin)
            scatters += self.scatters
            return self.with_arrays(self.weights + weights, self.sums + sums, scatters)

    def regroup(self, cells: Labels, groups: Labels) -> "Moments":
        """Move each cell to the place that `cells` gives, among cells with these groups."""
        if np.array_equal(cells, range(len(groups))) and np.array_equal(groups, self.groups):
            return self
        places = np.empty(self.scatters.shape[-3], np.int32)
        places[self.groups] = groups[cells]
        return Moments(
            self.origin,
            add_up(self.weights, cells, len(groups), axis=-1),
            add_up(self.sums, cells, len(groups), axis=-2),
            add_up(self.scatters, places, count(groups), axis=-3),
            groups,
        )

    def with_features(self, features: Floats) -> "Moments":
        """Add columns that are constant in each cell, and so need no pass over X."""
        sums, width = (
            np.hstack([self.sums, self.weights[:, np.newaxis] * features]),
            len(self.origin),
        )
        scatters = np.zeros((len(self.scatters), sums.shape[1], sums.shape[1]))
        scatters[:, :width, :width] = self.scatters
        for group, scatter in enumerate(scatters):
            scatter[width:] = features[self.groups == group].T @ sums[self.groups == group]
            scatter[:width, width:] = scatter[width:, :width].T
        origin = np.append(self.origin, np.zeros(features.shape[1]))
        return Moments(origin, self.weights, sums, scatters, self.groups)

    def columns(self, kept: Indices) -> "Moments":
        scatters = self.scatters.take(kept, axis=-2).take(kept, axis=-1)
        return Moments(self.origin[kept], self.weights, self.sums[..., kept], scatters, self.groups)


def add_up(values: Floats, labels: Labels, size: int, axis: int = 0) -> Floats:
    by_label = values.swapaxes(axis, 0)
    totals = np.zeros((size, *by_label.shape[1:]))
    if totals[:1].size < LOOPED_SIZE:
        np.add.at(totals, labels, by_label)
    else:
        for label, own in zip(labels, by_label, strict=True):
            totals[label] += own
    return np.ascontiguousarray(totals.swapaxes(0, axis))

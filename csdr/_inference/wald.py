"""Wald's tests of features, from an estimate of the directions and its sandwich covariance."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc

from csdr._inference.chi_square import ChiSquare, Outcome
from csdr._support.typing import Floats


class Sandwich(NamedTuple):
    root: Floats  # from X to the Z scale
    estimate: Floats  # (directions, axes of Z)
    noise: Floats  # its error is the sum of these, each times a standard normal number
    units: float  # the independent rows or clusters from which the noise was measured

    def outcome(self, axes: Floats) -> Outcome:
        """Test that no direction has a part along these columns, by Hotelling's law."""
        loadings, noise = (self.estimate @ axes).ravel(), self.noise @ axes
        df = len(self.estimate) * axes.shape[1]
        if df > self.units / 2:
            return Outcome(note="too many features for so few rows or clusters")
        if df > len(noise):
            return Outcome(note="too few features would be left for the directions")
        _, sizes, turn = np.linalg.svd(noise.reshape(len(noise), df), full_matrices=False)
        statistic = float(((turn @ loadings / np.maximum(sizes, 1e-12)) ** 2).sum())
        ratio = statistic / df * (self.units - df) / (self.units - 1)
        p_value = fdtrc(df, self.units - df, ratio)
        adjusted = float(chdtri(df, p_value)) if p_value else statistic
        return Outcome.of(statistic, df, ChiSquare(adjusted, df))


def required(sandwich: Sandwich | None) -> Sandwich:
    if sandwich is None:
        raise ValueError(
            "ForwardSDR's tests and intervals need each direction to be clear without W and the "
            "prior, and none to be missing. That is not so in this fit. Try n_components='auto', "
            "or use SoftEnvelopeSDR's, which hold however weak the signal is."
        )
    return sandwich

"""A statistic on the scale of a chi-square, so that it and its df give its p-value."""

import math
from typing import NamedTuple

from scipy.special import chdtrc, chdtri


class ChiSquare(NamedTuple):
    statistic: float = math.nan
    df: float = math.nan

    @classmethod
    def moved(cls, statistic: float, mean: float, variance: float, df: float = 0) -> "ChiSquare":
        """Of a statistic with this mean and variance. The default df is Satterthwaite's."""
        if not (mean > 1e-12 and variance > 0):
            return cls(0.0, df or 1.0)
        df = float(min(df or 2 * mean**2 / variance, 1e12))
        return cls(float(max(df + (statistic - mean) * math.sqrt(2 * df / variance), 0)), df)

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic))

    def either(self, other: "ChiSquare") -> "ChiSquare":
        """The more significant of two nearly independent tests, by Sidak's rule."""
        best = min(self, other, key=lambda test: test.p_value)
        p_value = best.p_value * (2 - best.p_value)
        return best._replace(statistic=float(chdtri(best.df, p_value))) if p_value else best

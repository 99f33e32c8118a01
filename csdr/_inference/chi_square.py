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

    def either(self, other: "ChiSquare", share: float = 0.5) -> "ChiSquare":
        """The more significant of two nearly independent tests, by Sidak's rule.

        The other gets this share of the level.
        """
        p_value, best = min(
            (-math.expm1(math.log1p(-min(test.p_value, 1 - 1e-16)) / own), test)
            for test, own in ((self, 1 - share), (other, share))
        )
        return best._replace(statistic=float(chdtri(best.df, p_value))) if p_value else best


class Outcome(NamedTuple):
    """A textbook statistic, with its law for a normal X and the law that this sample implies."""

    statistic: float = math.nan
    df: float = math.nan
    normal: ChiSquare = ChiSquare()
    robust: ChiSquare = ChiSquare()
    note: str = ""  # why there is no test

    @classmethod
    def of(cls, statistic: float, df: float, robust: ChiSquare) -> "Outcome":
        return cls(statistic, df, ChiSquare(statistic, df), robust)

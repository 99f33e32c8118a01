from csdr._support.typing import Floats

def robust_z(values: Floats, centres: Floats, spreads: Floats, bound: float, out: Floats) -> None:
    """For each row, write (values - centre) / spread within the bound, and 0 for NaN."""

def soft_clip(z: Floats, bound: float, out: Floats) -> None:
    """Write z / sqrt(1 + (z / bound)^2)."""

def rank_scores(values: Floats, quantiles: Floats, ranks: Floats, waves: Floats) -> None:
    """For each row, interpolate the rank and cos(pi rank), and write cos(k pi rank) at k - 1.

    Nothing is written for a row whose quantiles are all equal.
    """

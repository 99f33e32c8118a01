from csdr._support.typing import Floats

def robust_z(values: Floats, centre: float, spread: float, bound: float, out: Floats) -> None:
    """Write (values - centre) / spread, within the bound, and 0 for a missing value."""

def soft_clip(z: Floats, bound: float, out: Floats) -> None:
    """Write z / sqrt(1 + (z / bound)^2)."""

def rank_scores(
    values: Floats,
    knots: Floats,
    rank_at_knots: Floats,
    cosine_at_knots: Floats,
    rank: Floats,
    waves: Floats,
) -> None:
    """Interpolate the rank and cos(pi rank), and write cos(k pi rank) in row k - 1."""

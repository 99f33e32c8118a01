"""Pictures of results. This module needs matplotlib: install csdr with the `plot` extra.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes.
"""

from csdr.plot._fits import ladle, loadings, scree, surface
from csdr.plot._rows import calibration, scores, survival

__all__ = ["calibration", "ladle", "loadings", "scores", "scree", "surface", "survival"]

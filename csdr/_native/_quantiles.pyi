# Weights are not negative, or None if all are 1. A NaN value is missing and has no weight.
from csdr._support.typing import Floats, Indices, Labels

def slice_edges(values: Floats, weights: Floats | None, n_slices: int) -> Floats:
    """Return the upper edge of each slice but the last, by the rule of docs/method.md."""

def few_distinct(values: Floats, limit: int) -> Floats | None:
    """Return the distinct values in order, or None if there are more than `limit`."""

def quantiles(values: Floats, weights: Floats | None, count: int) -> Floats:
    """Return each row's values at the middles of `count` equal shares of the weight."""

def label(values: Floats, edges: Floats) -> Labels:
    """Count the edges below each value. NaN gets a label after all the others."""

def label_rows(values: Floats, ordered: Floats, n_slices: Indices) -> Labels:
    """Slice each row, which `ordered` has sorted, into its own number of slices."""

def label_within(
    values: Floats, weights: Floats | None, groups: Labels, n_groups: int, n_slices: int
) -> Labels:
    """Slice the values of each group alone, and number the slices within the group."""

"""Slices that the user has given by their edges."""

import numpy as np

from csdr._data.targets import Binned, Targets
from csdr._data.variables import Variable, from_levels, read_variables
from csdr._design.design import Rules
from csdr._native import _quantiles
from csdr._support.typing import Floats, Input


def apply_edges(targets: Targets, rules: Rules) -> Targets:
    """Replace each number by that of the interval that it falls in. Every route passes here."""
    if targets.y[0].censored and not rules.censors:
        raise ValueError(
            "y is censored, and slices of it would show the directions of the censoring too. "
            'SoftEnvelopeSDR, with the kernel "sir", ForwardSDR and CPSIR take a censored y.'
        )
    if not targets.size.total:
        return targets
    if rules.edges is not None:
        cuts = _edges_by_column(targets.y, rules.edges, "slice_edges")
        targets = targets._replace(y=list(map(_as_numbers, targets.y, cuts)))
    if rules.w_edges is not None and targets.w:
        cuts = _edges_by_column(targets.w, rules.w_edges, "w_slice_edges")
        pairs = zip(targets.w, cuts, strict=True)
        binned = [Binned(w.values, own) for w, own in pairs if own is not None and rules.adjusts]
        targets = targets._replace(w=list(map(_as_levels, targets.w, cuts)), binned=binned)
    return targets


def plain_edges(edges: Input) -> Input:
    """As nested lists of numbers, which can be compared and stored."""
    if isinstance(edges, np.ndarray) and edges.dtype == np.float64:
        return edges.tolist()
    if np.iterable(edges):
        return [plain_edges(entry) for entry in edges]
    return edges if edges is None or type(edges) is float else _read_edges([edges], "edges").item()


def _as_numbers(variable: Variable, cuts: Floats | None) -> Variable:
    """Numbers may be merged again, by the slices inside those of W. Levels never are."""
    if cuts is None:
        return variable
    return Variable(variable.name, _quantiles.label(variable.values, cuts).astype(np.float64))


def _as_levels(variable: Variable, cuts: Floats | None) -> Variable:
    if cuts is None:
        return variable
    intervals = _quantiles.label(variable.values, cuts)
    return from_levels(variable.name, intervals, [*range(cuts.size + 1), None])


def _edges_by_column(variables: list[Variable], edges: Input, name: str) -> list[Floats | None]:
    """None for a column that has no edges, or holds labels."""
    shared = all(isinstance(own, float) or (own is not None and np.ndim(own) == 0) for own in edges)
    if not shared and len(edges) != len(variables):
        raise ValueError(f"{name} has {len(edges)} entries for {len(variables)} columns.")
    return [
        None if given is None or variable.levels is not None else _read_edges(given, name)
        for variable, given in zip(
            variables, [edges] * len(variables) if shared else edges, strict=True
        )
    ]


def _read_edges(given: Input, name: str) -> Floats:
    if np.ndim(given) == 1 and len(given):
        _, cuts, levels, *_ = read_variables(given, name, len(given))[0]
        if levels is None and not np.isnan(cuts).any() and (cuts[1:] > cuts[:-1]).all():
            return cuts
    raise ValueError(f"{name} must be increasing numbers or dates. Got {given!r}.")

"""Turns a table with text, categories and gaps into numbers.

scikit-learn's encoder and imputer choose the levels and the fills. Only those are kept, so that a
stored model holds no other library's objects.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from csdr._data import frames
from csdr._data.table import Table
from csdr._data.variables import Variable, as_numbers, read_variables
from csdr._moments.taming import Taming, find_wild_values
from csdr._support.errors import warn
from csdr._support.resources import check_memory
from csdr._support.typing import Floats, Indices, Input

# A column's other levels get the average effect, as an ID's all do.
LEAST_ROWS, MOST_LEVELS = 2, 256


class Raw(NamedTuple):
    """A table as numbers. A column of labels holds positions in its levels, and NaN is missing."""

    values: Floats
    levels: list[list[Any] | None]
    names: list[str]

    def variable(self, j: int) -> Variable:
        return Variable(f"Column {self.names[j]!r} of X", self.values[:, j], self.levels[j])


def read_raw(X: Input, rows: slice | Indices = slice(None)) -> Raw:
    """X is a data frame or an array with two axes."""
    keys = frames.column_names(X, "X")
    names = [f"x{j}" for j in range(X.shape[1])] if keys is None else list(map(str, keys))
    levels: list[list[Any] | None] = [None] * len(names)
    if keys is None and X.dtype.kind in "fiub":
        values = np.asarray(X[rows], np.float64)
    else:
        plain, numbers, others = frames.split_plain_numbers(X)
        values = np.empty((len(names), len(X))).T
        values[:, plain] = numbers
        columns = [] if plain.all() else read_variables(others, "X", len(X), bool_as_number=True)
        for j, column in zip(np.flatnonzero(~plain), columns, strict=True):
            values[:, j], levels[j] = column.values, column.levels
        values = values[rows]
    raw = Raw(values, levels, names)
    infinite = np.isinf(raw.values).any(axis=0)
    if infinite.any():
        name = raw.variable(int(infinite.argmax())).name
        raise ValueError(f"{name} contains infinity. Use NaN for a missing value.")
    return raw


class Indicators(NamedTuple):
    """The columns that one column of labels becomes."""

    column: int
    levels: list[Any]  # None stands for missing
    shares: Floats  # of the rows in each, which stand in for any other level

    def of(self, variable: Variable) -> Floats:
        if variable.levels is None:  # codes, or a column that is wholly missing
            seen = ~np.isnan(variable.values)
            distinct = np.unique(variable.values[seen])
            if seen.any() and all(isinstance(level, str | None) for level in self.levels):
                raise ValueError(f"{variable.name} held text in training, but now holds numbers.")
            codes = np.where(seen, distinct.searchsorted(variable.values), np.nan)
            variable = Variable(variable.name, codes, distinct.tolist())
        place = {level: k for k, level in enumerate(self.levels)}
        places = np.array([place.get(level, -1) for level in [*(variable.levels or ()), None]])
        found = places[variable.codes()][:, np.newaxis]
        return np.where(found < 0, self.shares, found == np.arange(len(self.levels)))


class Encoder(NamedTuple):
    """Its columns are the numeric ones, then flags for those with gaps, then the indicators."""

    numeric: Indices
    fills: Floats
    flagged: Indices  # among the numeric ones
    labelled: list[Indicators]
    names: list[str]
    taming: Taming | None = None

    @property
    def sources(self) -> Indices:
        """The column of X from which each of its columns comes."""
        of_labels = [np.full(len(own.levels), own.column) for own in self.labelled]
        return np.concatenate([self.numeric, self.numeric[self.flagged], *of_labels])

    def encode(self, raw: Raw) -> Table:
        check_memory(len(raw.values) * len(self.names), "Drop columns that have many levels")
        numbers = _numbers(raw, self.numeric)
        missing = np.isnan(numbers)
        blocks = [
            np.where(missing, self.fills, numbers) if missing.any() else numbers,
            missing[:, self.flagged].view(np.uint8),
            *(own.of(raw.variable(own.column)) for own in self.labelled),
        ]
        blocks = [block for block in blocks if block.shape[1]]
        table = Table(blocks, len(numbers), len(self.names), self.names)
        return self.taming.apply(table) if self.taming else table


def _numbers(raw: Raw, columns: Indices) -> Floats:
    if len(columns) == len(raw.levels) and not any(raw.levels):
        return raw.values
    values = raw.values[:, columns]
    for k, variable in enumerate(map(raw.variable, columns)):
        if variable.levels:
            spelt = as_numbers(variable.levels)
            if spelt is None:
                raise ValueError(f"{variable.name} held numbers in training, but now holds text.")
            values[:, k] = np.append(spelt, np.nan)[variable.codes()]
    return values


def fit_encoder(raw: Raw) -> tuple[Encoder, Table]:
    """The encoder, and these rows as it encodes them."""
    numeric = np.flatnonzero([levels is None for levels in raw.levels])
    fills, flagged = _fit_fills(_numbers(raw, numeric))
    labelled = [_fit_indicators(raw, j) for j, levels in enumerate(raw.levels) if levels]
    names = [raw.names[j] for j in numeric] + [f"{raw.names[j]} missing" for j in numeric[flagged]]
    for own in labelled:
        name = raw.names[own.column]
        names += [f"{name} missing" if key is None else f"{name}={key}" for key in own.levels]
    if not names:
        raise ValueError("No column of X has numbers, or a level that more than one row shares.")
    encoder = Encoder(numeric, fills, flagged, labelled, names)
    table = encoder.encode(raw)
    extremes = np.hstack([[block.min(axis=0), block.max(axis=0)] for block in table.blocks])
    with np.errstate(over="ignore"):  # the reducer explains values that are so large
        deviations = np.concatenate([block.std(axis=0) for block in table.blocks])
    taming = find_wild_values(table, extremes, deviations, lambda measure: measure(table))
    if taming is None:
        return encoder, table
    warn(f"{taming.describe(names)} Such values are taken for missing, in predictions too.")
    return encoder._replace(taming=taming), taming.apply(table)


def _fit_fills(numbers: Floats) -> tuple[Floats, Indices]:
    """Any column may have gaps later, so each gets a fill. A flag needs rows to learn from."""
    if not numbers.size:
        return np.empty(0), np.empty(0, np.intp)
    # Its own "median" sorts each column, and takes ten times as long.
    imputer = SimpleImputer(strategy=lambda seen: np.median(seen) if seen.size else 0)
    fills = imputer.fit(numbers).statistics_
    return fills, np.flatnonzero(np.isnan(numbers).sum(axis=0) >= LEAST_ROWS)


def _fit_indicators(raw: Raw, column: int) -> Indicators:
    variable = raw.variable(column)
    codes = variable.codes()
    chooser = OneHotEncoder(min_frequency=LEAST_ROWS, max_categories=MOST_LEVELS + 1)
    chooser.fit(codes[:, np.newaxis])
    rare = chooser.infrequent_categories_[0]
    kept = np.setdiff1d(chooser.categories_[0], () if rare is None else rare)
    levels, rows = [*(variable.levels or ()), None], np.bincount(codes)[kept]
    return Indicators(column, [levels[k] for k in kept], rows / (rows.sum() or 1))

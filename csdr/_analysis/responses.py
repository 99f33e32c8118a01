"""Fitting one block of `fit_many`'s responses. Blocks may run in threads, processes or on Dask."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from csdr._data import frames
from csdr._data.targets import Data, read_response
from csdr._design.draws import MOST_ROWS, draw
from csdr._design.slicing import direct_design
from csdr._inference.null_laws import dimension_outcome
from csdr._methods.direct import Direct
from csdr._methods.many_sir import SharedSIR
from csdr._methods.many_soft import SharedSoft
from csdr._methods.pipeline import take_sample
from csdr._methods.protocol import Fit
from csdr._methods.soft_envelope import SoftEnvelope
from csdr._methods.two_stage import TwoStage
from csdr._moments.sources import InMemory
from csdr._support.resources import core_threads
from csdr._support.typing import Floats, Indices, Input


class Results(NamedTuple):
    """A row for each response."""

    components: Floats  # padded with zeros to the most of any response
    dimensions: Indices  # 0 if there is no fit
    facts: Floats  # has_signal, p_value, nu, xi and shrinkage; NaN where there is none
    errors: dict[int, str]

    @classmethod
    def blank(cls, count: int, most: int, columns: int) -> "Results":
        facts = np.full((count, 5), np.nan)
        return cls(np.zeros((count, most, columns)), np.zeros(count, np.intp), facts, {})

    def widened(self, most: int) -> "Results":
        missing = most - self.components.shape[1]
        padded = np.pad(self.components, [(0, 0), (0, missing), (0, 0)]) if missing > 0 else None
        return self if padded is None else self._replace(components=padded)


def joined(blocks: list[Results]) -> Results:
    most = max(int(block.dimensions.max(initial=1)) for block in blocks)
    starts = np.cumsum([0, *(len(block.facts) for block in blocks)]).tolist()
    return Results(
        np.concatenate([block.widened(most).components[:, :most] for block in blocks]),
        np.concatenate([block.dimensions for block in blocks]),
        np.concatenate([block.facts for block in blocks]),
        {
            k + j: text
            for k, own in zip(starts, blocks, strict=False)
            for j, text in own.errors.items()
        },
    )


class Fitter:
    def __init__(self, method: Direct, data: Data) -> None:
        """`data` has all but the response."""
        self.method, self.data = _with_draws(method, data), data
        self.shared: SharedSIR | SharedSoft | None = SharedSIR.of(method, data)
        self.tester = None
        # The envelopes' test is that of y's kernel, on X as they have revised it.
        if type(method) in (SoftEnvelope, TwoStage):
            self.tester = SharedSIR.of(Direct(method.rules, 1, None), _revised(method, data))
        if isinstance(method, SoftEnvelope) and self.tester:
            self.shared = SharedSoft.of(method, data, self.tester)

    def __call__(self, block: Input) -> Results:
        columns, numbers = _columns(block)
        results = Results.blank(len(columns), 1, self.data.table.n_columns)
        p_values = np.full(len(columns), np.nan)
        with core_threads(1):
            if self.shared and numbers is not None:
                results = self._together(self.shared, numbers)
            elif self.tester and numbers is not None:
                p_values = self._together(self.tester, numbers).facts[:, 1]
            for j in np.flatnonzero(results.dimensions == 0).tolist():
                try:
                    fit = self._alone(columns[j])
                except ValueError as error:
                    results.errors[j] = str(error)
                    continue
                results = results.widened(len(fit.components))
                results.components[j, : len(fit.components)] = fit.components
                results.dimensions[j], results.facts[j] = (
                    len(fit.components),
                    _facts(fit, p_values[j]),
                )
        return results

    def _together(self, shared: SharedSIR | SharedSoft, numbers: Floats) -> Results:
        finite: Any = np.isfinite(numbers).all(axis=1)
        numbers = numbers if finite.all() else np.where(finite[:, np.newaxis], numbers, 0)
        batch = shared.fit(numbers, np.sort(numbers))  # NumPy's sort beats selection on short rows
        results, done = Results.blank(*batch.components.shape), batch.done & finite
        results.components[done], results.dimensions[done] = (
            batch.components[done],
            batch.dimensions[done],
        )
        results.facts[done, 1], results.facts[done, 4] = batch.p_values[done], batch.shrinkage[done]
        if self.method.n_components == "auto":
            results.facts[done, 0] = batch.has_signal[done]
        return results

    def _alone(self, column: Input) -> Fit:
        table, targets = self.data
        targets = targets._replace(y=read_response(column, len(column), targets.rows))
        return self.method.fit(InMemory(Data(table, targets), 1))


def _with_draws(method: Direct, data: Data) -> Direct:
    """While rows are drawn, and not blocks of them, the draws do not depend on y."""
    if not isinstance(method, TwoStage) or not method.bootstrap or data.table.n_rows > MOST_ROWS:
        return method
    design = direct_design(data.targets, method.rules._replace(n_slices=2), data.table.n_columns)
    drawn = draw(design._replace(clusters=data.targets.clusters), method.bootstrap)
    return replace(method, draws=method.draws._replace(drawn=drawn))


def _revised(method: Direct, data: Data) -> Data:
    if method.shrinkage != "learned":
        return data
    source = InMemory(data._replace(targets=data.targets._replace(w=[])), 1)
    _, design, *_, revision = take_sample(method, source, source.plan(method))
    return data._replace(table=revision(data.table, design)[0]) if revision else data


def _columns(block: Input) -> tuple[Any, Floats | None]:
    """The responses and, if they are all plain numbers, an array with one in each row."""
    if isinstance(block, np.ndarray):
        is_plain = block.dtype.kind in "fiub" and not np.ma.is_masked(block)
        return block.T, np.ascontiguousarray(block.T, np.float64) if is_plain else None
    return [series.to_native() for series in frames.frame_series(block)], None


def _facts(fit: Fit, p_value: float) -> list[Any]:
    evidence, tuning = fit.evidence, fit.tuning
    if evidence and np.isnan(p_value):
        p_value = dimension_outcome(evidence, evidence.eigenbasis(), 0).robust.p_value
    facts = fit.has_signal, p_value, tuning and tuning.nu, tuning and tuning.xi, fit.shrinkage
    return [np.nan if own is None else own for own in facts]

"""What the estimators that slice y share: given edges, streams and merging."""

import zlib
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from csdr._data.frames import row_index
from csdr._data.table import Table, read_table
from csdr._data.targets import Binned, Targets
from csdr._design.draws import Draws
from csdr._design.slicing import (
    TooLittleDataError,
    apply_edges,
    check_sliceable,
    edges_by_column,
    read_edges,
)
from csdr._estimators.kernel_estimator import SLICES, KernelEstimator, WithW
from csdr._estimators.reducer import Constraints, check_labels, describe_columns
from csdr._inference.evidence import probe_size
from csdr._moments.moments import Design, Moments
from csdr._moments.stream import Stream, key_design, keys_of_fit
from csdr._moments.summary import Job, Probe, Source, Summary, join_probes, summarise
from csdr._moments.wild import glimpse
from csdr._support.resources import core_threads
from csdr._support.typing import Attributes, Data

EDGES = ["array-like", None]


class Chunk(NamedTuple):
    stream: Stream
    probes: list[tuple[Probe, Targets]]  # each with the keys of the cells that its rows name
    rows: Table | None = None


class SlicedEstimator(KernelEstimator):
    _parameter_constraints: ClassVar[Constraints] = {
        **KernelEstimator._parameter_constraints,
        "n_slices": SLICES,
        "slice_edges": EDGES,
    }
    n_slices: int | str | None
    slice_edges: Data
    _stream: Attributes
    w_slice_edges: Data = None

    def partial_fit(self, X: Data, y: Data, *, sample_weight: Data = None) -> Self:
        """Add a chunk of rows, and fit all the rows so far.

        The result is that of one `fit`, in any order of the chunks. y must hold levels, or
        `slice_edges` must be given. A bad chunk is refused and changes nothing.
        """
        return self._partial_fit(X, y, None, sample_weight)

    def merge(self, other: Self) -> Self:
        """Add the rows that another estimator with the same parameters has seen, and fit all.

        Both must have been fitted on levels or with given edges. `other` is not changed.
        """
        if type(other) is not type(self):
            raise ValueError(f"A {type(self).__name__} cannot merge a {type(other).__name__}.")
        self._check_parameters()
        mine, theirs = self._resume(), other._resume()
        if mine is None or theirs is None:
            raise ValueError("Both estimators must have seen rows before they are merged.")
        for name in "n_features_in_", "feature_names_in_":
            if not np.array_equal(getattr(self, name, ()), getattr(other, name, ())):
                raise ValueError(f"The estimators cannot be merged: their {name} differ.")
        check_labels(vars(self).get("_column_labels"), vars(other).get("_column_labels"))
        if self._stream["settings"] != other._stream["settings"]:
            raise ValueError("The estimators cannot be merged: they slice y or W differently.")
        both = Chunk(mine.merge(theirs, self._plan(self.n_features_in_)), [])
        with core_threads(self.n_jobs) as threads:
            fitted = self._fit_or_wait(both, [self, other], threads)
        return self._commit(self._known_columns() | fitted)

    def _slice_count(self) -> int | str | None:
        """Given edges have already turned y into levels."""
        return self.n_slices if self.slice_edges is None else None

    def _read_targets(
        self, y: Data, W: Data, sample_weight: Data, n_rows: int, index: Any
    ) -> Targets:
        targets = super()._read_targets(y, W, sample_weight, n_rows, index)
        if not targets.size.total:
            return targets
        if self.slice_edges is not None:
            cuts = edges_by_column(targets.y, self.slice_edges, "slice_edges")
            targets = targets._replace(y=list(map(apply_edges, targets.y, cuts)))
        if self.w_slice_edges is not None and targets.w:
            cuts = edges_by_column(targets.w, self.w_slice_edges, "w_slice_edges")
            pairs = list(zip(targets.w, cuts, strict=True))
            binned = [Binned(w.values, edges) for w, edges in pairs if edges is not None]
            targets = targets._replace(
                w=[apply_edges(w, edges, as_levels=True) for w, edges in pairs],
                binned=binned if self._plan(1).adjusts else (),
            )
        return targets

    def _job(self, targets: Targets, columns: int) -> Job:
        job = super()._job(targets, columns)
        keys = keys_of_fit(targets, self._plan(columns), job.design)
        return job if keys is None else job._replace(keys=keys)

    def _fit_source(self, source: Source, threads: int) -> Attributes:
        problem = self._pose(source, threads)
        fitted = self._solve(problem)
        keys = source.job.keys
        if keys is not None:
            moments, replicates, *_ = problem.summary
            kept = replicates if source.job.keep_replicates else None
            assert kept is None or isinstance(kept, Moments)
            stream = Stream(
                keys,
                problem.design.layout.groups,
                moments,
                kept,
                problem.design.layout.columns,
                problem.summary.extremes,
            )
            fitted["_stream"] = self._store(stream)
        return fitted

    def _stream_draws(self, design: Design, salt: int) -> Draws | None:
        return None

    def _slices_are_given(self, has_w: bool) -> bool:
        """Whether a fit needs nothing of y and W as a whole, and so can take them in chunks."""
        plan = self._plan(1)
        w_given = not has_w or plan.n_w_slices is None or self.w_slice_edges is not None
        return self._slice_count() is None and w_given

    def _partial_fit(self, X: Data, y: Data, W: Data, sample_weight: Data) -> Self:
        self._check_parameters()
        if self._uses_w and W is None:
            self._warn_without_w()
        seen = "n_features_in_" in vars(self)
        if seen and getattr(X, "shape", ())[:1] == (0,):
            return self
        table = self._read_known_table(X) if seen else read_table(X)
        columns = self._known_columns() if seen else describe_columns(X, table.n_columns)
        before = self._resume()
        with core_threads(self.n_jobs) as threads:
            chunk = self._read_chunk(table, y, W, sample_weight, row_index(X), threads)
            if chunk is None:
                return self
            if before is not None:
                chunk = chunk._replace(
                    stream=before.merge(chunk.stream, self._plan(table.n_columns))
                )
            return self._commit(columns | self._fit_or_wait(chunk, [self], threads))

    def _read_chunk(
        self,
        table: Table,
        y: Data,
        W: Data,
        sample_weight: Data,
        index: Any,
        threads: int,
        n_chunks: int = 1,
    ) -> Chunk | None:
        table, targets = self._read_rows(table, y, W, sample_weight, index)
        if not table.n_rows:
            return None
        design, keys = key_design(targets, self._plan(table.n_columns), table.n_columns)
        # Draws depend on the chunk itself, not on its place in the stream.
        salt = zlib.crc32(table.take(slice(64)).to_array().tobytes())
        draws = self._stream_draws(design, salt) if targets.w else None
        job = Job(design, draws, probe_size=-(-probe_size(self._kernel) // n_chunks))
        found = summarise(table, job._replace(keep_replicates=True), None, threads)
        assert found.replicates is None or isinstance(found.replicates, Moments)
        keys = keys._replace(weights=found.moments.weights)
        stream = Stream(
            keys,
            design.layout.groups,
            found.moments,
            found.replicates,
            table.n_columns,
            found.extremes,
        )
        return Chunk(stream, [(found.probe, keys)] if found.probe else [], glimpse(table))

    def _fit_stream(self, chunk: Chunk, earlier: list[Attributes], threads: int) -> Attributes:
        stream = chunk.stream
        check_sliceable(stream.keys)
        design, moments, replicates = stream.sliced(self._plan(stream.columns))
        self._check_levels(design)
        probe = join_probes(
            [rows._replace(cells=stream.locate(keys)[rows.cells]) for rows, keys in chunk.probes]
        )
        if probe and design.features:
            rows = np.hstack([probe.rows, design.features.take(probe.cells).to_array()])
            probe = probe._replace(rows=rows)
        probe = probe and probe._replace(cells=design.cells[probe.cells])
        summary = Summary(moments, replicates, probe, earlier, stream.extremes, chunk.rows)
        return self._solve(self._whiten(design, summary, threads)) | {
            "_stream": self._store(stream)
        }

    def _fit_or_wait(self, chunk: Chunk, earlier: list[Self], threads: int) -> Attributes:
        evidence = [vars(part)["_evidence"] for part in earlier if vars(part).get("_evidence")]
        try:
            return self._fit_stream(chunk, evidence, threads)
        except TooLittleDataError as reason:
            return {"_stream": self._store(chunk.stream), "_waiting": str(reason)}

    def _known_columns(self) -> Attributes:
        names = "n_features_in_", "feature_names_in_", "_column_labels"
        return {name: value for name, value in vars(self).items() if name in names}

    def _settings(self, columns: int) -> list[Any]:
        """What the stored cells mean. It must not change while a stream goes on."""
        return [
            self._plan(columns).scatter,
            _as_lists(self.slice_edges),
            _as_lists(self.w_slice_edges),
        ]

    def _store(self, stream: Stream) -> Attributes:
        return stream.to_builtins() | {"settings": self._settings(stream.columns)}

    def _resume(self) -> Stream | None:
        if "_stream" not in vars(self):
            if self.__sklearn_is_fitted__():
                raise ValueError(
                    "This estimator's slices were cut from the data given to `fit`, so more rows "
                    "cannot be added. Give `slice_edges` or levels, and start from `partial_fit`."
                )
            return None
        if self._stream["settings"] != self._settings(self.n_features_in_):
            raise ValueError("The edges or the kernel have changed since the earlier chunks.")
        return Stream.from_builtins(self._stream)


class SlicedWithW(WithW):
    """The `partial_fit` of a sliced estimator that learns from W."""

    _partial_fit: Any
    __metadata_request__partial_fit: ClassVar[dict[str, bool]] = {"W": True}

    def partial_fit(self, X: Data, y: Data, *, W: Data = None, sample_weight: Data = None) -> Self:
        """Add a chunk of rows, and fit all the rows so far.

        The result is that of one `fit`, in any order of the chunks. y and W must hold levels, or
        `slice_edges` and `w_slice_edges` must be given. A bad chunk is refused and changes
        nothing.
        """
        return self._partial_fit(X, y, W, sample_weight)


def _as_lists(edges: Data) -> Any:
    if np.iterable(edges):
        return [_as_lists(entry) for entry in edges]
    return edges if edges is None else read_edges([edges], "edges").item()

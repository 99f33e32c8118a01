"""`partial_fit` and `merge`, for the estimators that slice y."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from csdr._data.table import read_table
from csdr._data.targets import Given, read_data
from csdr._estimators.attributes import keep_fit, keep_waiting, replace_state
from csdr._estimators.columns import Columns, read_known_table
from csdr._estimators.reducer import Reducer, ReducerWithW, method_of, warn_without_w
from csdr._methods.direct import Direct
from csdr._moments.backlog import hold, with_backlog
from csdr._moments.stream import Stream, Streamed, read_chunk
from csdr._support.errors import TooLittleDataError
from csdr._support.resources import core_threads
from csdr._support.typing import Input


class Streams(Reducer):
    _unsolved: Direct | None  # set once a stream has been solved: the method that is now due

    def partial_fit(self, X: Input, y: Input, *, sample_weight: Input = None) -> Self:
        """Add a chunk of rows, and fit all the rows so far.

        The result is that of one `fit`, in any order of the chunks. y must hold levels, or
        `slice_edges` must be given. A bad chunk is refused and changes nothing. Once there is a
        fit, the next is made only when it is used.
        """
        _add_chunk(self, X, Given(y, None, sample_weight, self.weight_type))
        return self

    def merge(self, other: Self) -> Self:
        """Add the rows that another estimator with the same parameters has seen, and fit all.

        Both must have been fitted on levels or with given edges. `other` is not changed.
        """
        if type(other) is not type(self):
            raise ValueError(f"A {type(self).__name__} cannot merge a {type(other).__name__}.")
        method = method_of(self)
        mine, theirs = _resume(self, method), _resume(other, method_of(other))
        if mine is None or theirs is None:
            raise ValueError("Both estimators must have seen rows before they are merged.")
        for name in "n_features_in_", "feature_names_in_":
            if not np.array_equal(getattr(self, name, ()), getattr(other, name, ())):
                raise ValueError(f"The estimators cannot be merged: their {name} differ.")
        columns = Columns.known_to(self)
        columns.check_labels(Columns.known_to(other))
        with core_threads(self.n_jobs) as threads:
            mine, theirs = (_whole_stream(own, threads) for own in (self, other))
            _fit_or_wait(self, method, columns, Streamed(mine.merge(theirs, method.rules), threads))
        return self

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            if name.endswith("_") and not name.startswith("_") and name != "feature_names_in_":
                _catch_up(self)
            return super().__getattribute__(name)

    def __getstate__(self) -> dict[str, Any]:
        _catch_up(self)
        return {k: value for k, value in super().__getstate__().items() if k != "_unsolved"}


class StreamsWithW(ReducerWithW, Streams):
    __metadata_request__partial_fit: ClassVar[dict[str, bool]] = {"W": True}

    def partial_fit(
        self, X: Input, y: Input, *, W: Input = None, sample_weight: Input = None
    ) -> Self:
        """Add a chunk of rows, and fit all the rows so far.

        The result is that of one `fit`, in any order of the chunks. y and W must hold levels, or
        `slice_edges` and `w_slice_edges` must be given. A bad chunk is refused and changes
        nothing.
        """
        _add_chunk(self, X, Given(y, W, sample_weight, self.weight_type))
        return self


def _add_chunk(estimator: Streams, X: Input, given: Given) -> None:
    method = method_of(estimator)
    warn_without_w(estimator, given)
    seen = hasattr(estimator, "n_features_in_")
    if seen and getattr(X, "shape", ())[:1] == (0,):
        return
    table = read_known_table(estimator, X) if seen else read_table(X)
    columns = Columns.known_to(estimator) if seen else Columns.of(X, table.n_columns)
    before, data = _resume(estimator, method), read_data(X, given, table)
    if not data.table.n_rows:
        return
    # The first chunk is solved at once, so that whatever forbids a stream is raised now.
    may_wait, backlog = "_unsolved" in vars(estimator), vars(estimator).get("_backlog", ())
    if before and may_wait and (held := hold(before, backlog, data, method)):
        state = {"_stream": before, "_backlog": (*backlog, held), "_unsolved": method}
        replace_state(estimator, state | columns.attributes())
        return
    with core_threads(estimator.n_jobs) as threads:
        stream = read_chunk(data, method, threads)
        stream = _whole_stream(estimator, threads).merge(stream, method.rules) if before else stream
        if may_wait and stream.can_wait():
            replace_state(
                estimator, {"_stream": stream, "_unsolved": method} | columns.attributes()
            )
        else:
            _fit_or_wait(estimator, method, columns, Streamed(stream, threads))


def _whole_stream(estimator: Streams, threads: int) -> Stream:
    state = vars(estimator)
    if "_backlog" not in state:
        return state["_stream"]
    rules, names = state["_unsolved"].rules, Columns.known_to(estimator).names
    return with_backlog(state["_stream"], state["_backlog"], rules, names, threads)


def _catch_up(estimator: Streams) -> None:
    """Make the fit that `partial_fit` put off, with the parameters that it had then."""
    method = vars(estimator).get("_unsolved")
    if method:
        with core_threads(estimator.n_jobs) as threads:
            source = Streamed(_whole_stream(estimator, threads), threads)
            _fit_or_wait(estimator, method, Columns.known_to(estimator), source)


def _fit_or_wait(estimator: Streams, method: Direct, columns: Columns, source: Streamed) -> None:
    try:
        fit = method.fit(source)
    except TooLittleDataError as reason:
        keep_waiting(
            estimator, columns, source.stream.measured(None, keep_few_rows=True), str(reason)
        )
    else:
        keep_fit(estimator, columns, fit)
        estimator._unsolved = None


def _resume(estimator: Streams, method: Direct) -> Stream | None:
    stream: Stream | None = vars(estimator).get("_stream")
    if stream:
        stream.check_rules(method.rules)
    elif hasattr(estimator, "components_"):
        raise ValueError(
            "This estimator's slices were cut from the data given to `fit`, or that had groups, so "
            "more rows cannot be added. Give `slice_edges` or levels, and start from `partial_fit`."
        )
    return stream

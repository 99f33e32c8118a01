"""A time that is known only to exceed some value, for the rows without an event."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from csdr._data import frames
from csdr._data.variables import Variable, read_variables
from csdr._support.errors import warn
from csdr._support.typing import Input


def censored(time: Input, event: Input) -> NDArray[Any]:
    """Return a right-censored y, in the form that scikit-survival uses.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        Of the event or, if there was none, of the last follow-up. Numbers or durations.
    event : array-like of shape (n_samples,)
        True or 1 where the event was seen.

    Returns
    -------
    structured ndarray with the fields "event" and "time"

    Examples
    --------
    >>> import csdr
    >>> csdr.censored([5.0, 8.0], [1, 0])["event"].tolist()
    [True, False]
    """
    frames.check_same_order({"time": frames.row_index(time), "event": frames.row_index(event)})
    if len(time) != len(event):
        raise ValueError(f"time has {len(time)} rows, but event has {len(event)}.")
    (times, *others), (events, *more) = (
        read_variables(column, name, len(time), bool_as_number=True)
        for name, column in (("time", time), ("event", event))
    )
    if others or times.levels is not None:
        raise ValueError("time must be one number for each row.")
    flags = events.values if events.levels is None else _flags(events)
    if more or not np.isin(flags, (0, 1)).all():
        raise ValueError(
            "event must be 0 or 1, or False or True, in every row. If it has other codes, pass a "
            "comparison such as status == 2."
        )
    y = np.empty(len(flags), [("event", bool), ("time", np.float64)])
    y["event"], y["time"] = flags, times.values
    return y


def _flags(events: Variable) -> NDArray[Any]:
    known = [level if isinstance(level, bool) else np.nan for level in events.levels or ()]
    return np.array([*known, np.nan])[events.codes()]


def warn_if_censored(responses: list[Variable]) -> None:
    """Time and event as two plain columns would find the directions of the censoring too."""
    if len(responses) != 2:
        return
    for time, event in responses, responses[::-1]:
        flags = event.classes() in ([0, 1], [False, True])
        if flags and time.levels is None and time.values.min() >= 0 and time.classes() != [0, 1]:
            warn(
                "y has one positive column and one of 0 and 1. If those are a time and an event, "
                "pass y=csdr.censored(time, event) to SoftEnvelopeSDR, ForwardSDR or CPSIR."
            )

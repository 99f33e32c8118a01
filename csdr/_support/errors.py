"""Errors and warnings."""

import inspect
import warnings
from numbers import Integral


class TooLittleDataError(ValueError):
    """The rows cannot support a fit. More of them might, so a stream waits."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside csdr, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("csdr."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_count(count: int, name: str, least: int) -> int:
    if not isinstance(count, Integral) or count < least:
        raise ValueError(f"{name} must be a whole number from {least}. Got {count!r}.")
    return int(count)

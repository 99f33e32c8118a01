"""All that csdr uses of scikit-learn's private API."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils._param_validation import Interval, Options, StrOptions
from sklearn.utils._set_output import _get_output_config

__all__ = [
    "Constraints",
    "Interval",
    "Options",
    "StrOptions",
    "check_parameters",
    "pop_requests",
    "take_rows",
    "wraps_output",
]

Constraints = dict[str, list[Any]]

_PLAIN = frozenset([int, float, str, bool, type(None)])
_ARRAYS = frozenset([list, tuple, np.ndarray])
_KNOWN = _PLAIN | _ARRAYS
_valid_settings: set[tuple[Any, ...]] = set()


def check_parameters(estimator: Any) -> None:
    """Validate the parameters, which takes longer than a small fit, once for each setting."""
    values = [getattr(estimator, name) for name in estimator._parameter_constraints]
    types = list(map(type, values))
    if not _PLAIN.issuperset(types):  # a constraint asks of a list or an array only that it is one
        values = [None if type(own) in _ARRAYS else own for own in values]
    setting = (type(estimator), *types, *values) if _KNOWN.issuperset(types) else None
    if setting not in _valid_settings:
        estimator._validate_params()
        if setting and len(_valid_settings) < 1024:
            _valid_settings.add(setting)


def take_rows(data: Any, rows: Any) -> Any:
    return None if data is None else _safe_indexing(data, rows)


def wraps_output(estimator: Any) -> bool:
    """Whether `set_output`, or its global setting, asks `transform` for a data frame."""
    return _get_output_config("transform", estimator)["dense"] != "default"


def pop_requests(state: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Take out what `set_fit_request` said, which is held in objects that change with releases."""
    routing = state.pop("_metadata_request", None)
    methods = () if routing is None else ("fit", "partial_fit", "score")
    requests = {name: dict(getattr(routing, name).requests) for name in methods}
    return {name: aliases for name, aliases in requests.items() if aliases}

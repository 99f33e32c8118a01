"""What a pickle holds: builtins and arrays, with each of csdr's types as a dict of named fields.

The names of those types and of their fields are therefore part of the format.
"""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from csdr._data.targets import SampleSize, Targets
from csdr._data.variables import Variable
from csdr._design.design import Layout, Scatter
from csdr._design.kernels import KERNELS, Kernel
from csdr._estimators.format1 import from_format_1
from csdr._inference.clusters import Clustered
from csdr._inference.evidence import Evidence
from csdr._inference.wald import Sandwich
from csdr._moments.moments import Moments
from csdr._moments.stream import Stream
from csdr._moments.summary import Summary, Tails
from csdr._moments.taming import Taming
from csdr._prediction.encoder import Encoder, Indicators
from csdr._prediction.link import Curves, Link
from csdr._support.scikit import pop_requests
from csdr._support.typing import Floats

# Raise this with any change to what a pickle holds, and add a migration.
PICKLE_FORMAT = 2
ENCODED = "_evidence", "_sandwich", "_stream", "_encoder", "_link"
RECORDS = (
    *(Evidence, Layout, Moments, SampleSize, Stream, Summary, Tails, Targets, Variable),
    *(Curves, Encoder, Indicators, Link, Taming, Clustered, Sandwich),
)
BUILDERS: dict[str, Any] = {cls.__name__: cls for cls in RECORDS} | {
    "Kernel": lambda name: KERNELS[name],
    "Scatter": lambda name: Scatter[name],
}


def to_state(attributes: dict[str, Any]) -> dict[str, Any]:
    state = {key: _encode(value) if key in ENCODED else value for key, value in attributes.items()}
    requests = pop_requests(state)
    return state | {"_format": PICKLE_FORMAT, "_requests": requests}


def from_state(estimator: Any, stored: dict[str, Any]) -> None:
    state, name = dict(stored), type(estimator).__name__
    number = state.pop("_format")
    if number > PICKLE_FORMAT:
        raise ValueError(
            f"This {name} was stored in format {number}, and this csdr reads up to "
            f"{PICKLE_FORMAT}. Upgrade csdr."
        )
    if number == 1:
        state = from_format_1(state, name)
    requests = state.pop("_requests")
    vars(estimator).update(
        {k: _decode(value) if k in ENCODED else value for k, value in state.items()}
    )
    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(estimator, f"set_{method}_request")(**aliases)


def _encode(value: Any) -> Any:
    if isinstance(value, Kernel | Scatter):
        return {"type": type(value).__name__, "name": value.name}
    if isinstance(value, RECORDS):
        value = _without_rows(value)
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {"type": type(value).__name__} | {
            name: _encode(getattr(value, name)) for name in names
        }
    return list(map(_encode, value)) if isinstance(value, list | tuple) else value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return BUILDERS[value["type"]](**{k: _decode(v) for k, v in value.items() if k != "type"})
    return list(map(_decode, value)) if isinstance(value, list) else value


def _without_rows(value: Any) -> Any:
    """An origin may be a row of the data, and each extreme is a value of some row."""
    if isinstance(value, Stream):
        return value.measured(value.tails)
    if isinstance(value, Moments):
        return value.about(_mean(value))
    if isinstance(value, Summary) and value.extremes is not None:
        centre = _mean(value.moments)[: value.extremes.shape[1]]
        fraction, exponent = np.frexp(value.extremes - centre)
        return value._replace(extremes=centre + np.ldexp(fraction.round(3), exponent))
    return value


def _mean(moments: Moments) -> Floats:
    total = moments.sums.reshape(-1, len(moments.origin)).sum(axis=0)
    return moments.origin + total / (moments.weights.sum() or 1)

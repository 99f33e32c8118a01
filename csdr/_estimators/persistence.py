"""What a pickle holds, and how those of earlier releases are brought up to date."""

from typing import Any

import numpy as np
from sklearn import config_context

from csdr._support.typing import Attributes

# Raise this with any change to what a pickle holds, and add a migration.
PICKLE_FORMAT = 2
ROUTED_METHODS = "fit", "partial_fit"


def to_state(attributes: Attributes) -> Attributes:
    return _with_plain_requests(attributes) | {"_format": PICKLE_FORMAT}


def from_state(estimator: Any, state: Attributes) -> None:
    state = dict(state)
    number = state.pop("_format")
    if number > PICKLE_FORMAT:
        raise ValueError(
            f"This {type(estimator).__name__} was stored in format {number}, and this csdr reads "
            f"up to {PICKLE_FORMAT}. Upgrade csdr."
        )
    if number < 2:
        state = _from_format_1(state, type(estimator).__name__)
    requests = state.pop("_requests", {})
    vars(estimator).update(state)
    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(estimator, f"set_{method}_request")(**aliases)


def _with_plain_requests(state: Attributes) -> Attributes:
    """scikit-learn keeps what `set_fit_request` said in objects that change between releases."""
    state = dict(state)
    routing = state.pop("_metadata_request", None)
    if routing is not None:
        requests = {name: dict(getattr(routing, name).requests) for name in ROUTED_METHODS}
        state["_requests"] = {name: aliases for name, aliases in requests.items() if aliases}
    return state


def _from_format_1(state: Attributes, name: str) -> Attributes:
    state = _with_plain_requests(state)
    if "_stream" in state and not state["_stream"]["size"][0]:  # it has seen no row with weight
        state = {key: value for key, value in state.items() if key not in ("_stream", "_waiting")}
    if "_stream" in state:
        state["_stream"] |= {"columns": state["n_features_in_"], "extremes": None}
    if state.get("_evidence"):
        state["_evidence"] |= {"families": None, "rare": None}
    if name.startswith("Partial"):
        state["adjust"] = False
    numbers = state.pop("_column_numbers", ())
    if len(numbers) == state.get("n_features_in_"):
        state["_column_labels"] = [float(number) for number in numbers]
    state["weight_type"] = "frequency" if _weights_were_repeats(state) else "sampling"
    return state


def _weights_were_repeats(state: Attributes) -> bool:
    """Format 1 took weights for repeats if they were whole numbers."""
    if "_stream" in state:
        return bool(state["_stream"]["size"][2])
    totals = [weights.sum() for weights in state.get("slice_weights_", {}).values()]
    return bool(np.allclose(totals, state.get("n_samples_", 0), rtol=1e-12, atol=0))

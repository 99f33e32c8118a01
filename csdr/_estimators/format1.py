"""From pickle format 1, which held tuples of fields by position, to format 2."""

from typing import Any

import numpy as np

from csdr._support.scikit import pop_requests

State = dict[str, Any]

MOMENTS = "origin", "weights", "sums", "scatters"
VARIABLE = "name", "values", "levels", "declared"
SCATTERS = {"total": "TOTAL", "y": "BY_Y", "cell": "BY_CELL"}


def from_format_1(state: State, name: str) -> State:
    """A parameter that it lacks takes the value that keeps its behaviour."""
    state["_requests"] = pop_requests(state)
    state["weight_type"] = "frequency" if _weights_were_repeats(state) else "sampling"
    if name.startswith("Partial"):
        state["adjust"] = False
    if name == "TwoStageSDR":
        state["search"] = "grid"
    if "components_" in state:  # without X's correlations, the best guess is that it has none
        state["score_covariances_"] = state["components_"] * state["scale_"] ** 2
    numbers = state.pop("_column_numbers", ())
    if len(numbers) == state.get("n_features_in_"):
        state["_column_labels"] = [float(number) for number in numbers]

    evidence, stream, tails = state.pop("_evidence", None), state.pop("_stream", None), None
    if evidence and evidence["tails"]:
        tails = _record(
            "Tails", ("n", "by_direction", "by_feature"), (evidence["n"], *evidence["tails"])
        )
    if evidence and "moments" in evidence:
        state["_evidence"] = _evidence(evidence, tails)
    if stream and stream["size"][0]:
        state["_stream"] = _stream(stream, tails, state["n_features_in_"])
    else:  # it may have seen only rows without weight
        state.pop("_waiting", None)
    return state


def _weights_were_repeats(state: State) -> bool:
    """They were taken for repeats if they were whole numbers."""
    if "_stream" in state:
        return bool(state["_stream"]["size"][2])
    totals = [weights.sum() for weights in state.get("slice_weights_", {}).values()]
    return bool(np.allclose(totals, state.get("n_samples_", 0), rtol=1e-12, atol=0))


def _record(kind: str, names: tuple[str, ...], values: Any, **others: Any) -> State:
    return {"type": kind, **dict(zip(names, values, strict=True)), **others}


def _evidence(old: State, tails: State | None) -> State:
    *layout, groups = old["layout"]
    return {
        "type": "Evidence",
        "kernel": {"type": "Kernel", "name": old["kernel"]},
        "n": old["n"],
        "layout": _record("Layout", ("columns", "y", "w", "joint"), layout),
        "moments": _record("Moments", MOMENTS, old["moments"], groups=groups),
        "tilt_variance": old["tilt_variance"],
        "tails": tails,
    }


def _stream(old: State, tails: State | None, columns: int) -> State:
    moments, replicates = (
        old[key] and _record("Moments", MOMENTS, old[key], groups=old["groups"])
        for key in ("moments", "replicates")
    )
    keys = {key: [_record("Variable", VARIABLE, column) for column in old[key]] for key in "yw"}
    size = _record("SampleSize", ("total", "squares", "repeats", "n_rows"), old["size"])
    scatter, *edges = old["settings"]
    return {
        "type": "Stream",
        "keys": {"type": "Targets", **keys, "weights": moments["weights"], "size": size},
        "summary": {
            "type": "Summary",
            "moments": moments,
            "replicates": replicates,
            "earlier": [tails] if tails else [],
        },
        "columns": columns,
        "scatter": {"type": "Scatter", "name": SCATTERS[scatter]},
        "edges": edges,
    }

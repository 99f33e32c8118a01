"""A fit as scikit-learn's attributes, and back."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from csdr._estimators.columns import Columns
from csdr._methods.protocol import Fit, Tuning
from csdr._moments.stream import Stream

PRIVATE = (
    "_column_labels",
    "_evidence",
    "_own_tests",
    "_sandwich",
    "_stream",
    "_waiting",
    "_unsolved",
    "_backlog",
)
_PUBLIC = Fit._fields[: Fit._fields.index("support")]
_OPTIONAL = "own_tests", "sandwich", "stream"
_NAMES = [f"{field}_" for field in _PUBLIC]


def keep_fit(estimator: Any, columns: Columns, fit: Fit) -> None:
    fitted = dict(zip(_NAMES, fit, strict=False))
    fitted["n_components_"] = len(fit.components)
    if fit.support is not None:
        fitted["support_"] = fit.support
    if fit.tuning:
        fitted |= {f"{k}_": value for k, value in fit.tuning._asdict().items() if value is not None}
    if hasattr(estimator, "dimension_test"):
        fitted["_evidence"] = fit.evidence
    fitted |= {f"_{k}": getattr(fit, k) for k in _OPTIONAL if getattr(fit, k) is not None}
    replace_state(estimator, fitted | columns.attributes())


def keep_waiting(estimator: Any, columns: Columns, stream: Stream, reason: str) -> None:
    replace_state(estimator, {"_stream": stream, "_waiting": reason} | columns.attributes())


def replace_state(estimator: Any, fitted: dict[str, Any]) -> None:
    """In one step, so that a failure before it changes nothing."""
    state = vars(estimator)
    if "n_features_in_" in state:
        state = {k: value for k, value in state.items() if not (k.endswith("_") or k in PRIVATE)}
    estimator.__dict__ = state | fitted


def check_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "components_"):  # which solves a stream, if that was put off
        if "_waiting" in vars(estimator):
            raise NotFittedError(f"The chunks so far do not allow a fit. {estimator._waiting}")
        check_is_fitted(estimator)


def fit_of(estimator: Any) -> Fit:
    check_fitted(estimator)
    state = vars(estimator)
    tuning = (
        Tuning(*(state.get(f"{field}_") for field in Tuning._fields)) if "nu_" in state else None
    )
    public: Any = {field: state[f"{field}_"] for field in _PUBLIC}
    private: Any = {field: state.get(f"_{field}") for field in ("evidence", *_OPTIONAL)}
    return Fit(**public, **private, support=state.get("support_"), tuning=tuning)

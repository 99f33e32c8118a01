"""The report that `summary()` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csdr._estimators.attributes import fit_of
from csdr._estimators.columns import feature_names
from csdr._support.display import Column, Printable, Section, as_frame

MOST_ROWS = 12  # of slices, eigenvalues and tests; loadings are listed in full
TUNING = "nu_", "xi_", "envelope_dim_"


@dataclass(frozen=True, repr=False, eq=False)
class Report(Printable):
    """Tables that describe a fit. It prints as text, or as HTML in a notebook."""

    tables: list[Section]

    def sections(self) -> list[Section]:
        return self.tables

    def to_frame(self, table: str = "Loadings") -> Any:
        """Return the table whose title starts so, as a pandas data frame."""
        for section in self.tables:
            if section.title.lower().startswith(table.lower()):
                return as_frame(section.named_columns())
        raise ValueError(f"table must be one of {[s.title for s in self.tables]}. Got {table!r}.")

    def __contains__(self, text: str) -> bool:
        return text in repr(self)


def make_report(estimator: Any) -> Report:
    fit = fit_of(estimator)
    sections = [_overview(estimator), _slices(estimator), _eigenvalues(estimator)]
    is_tested = fit.evidence and fit.evidence.kernel.has_tests
    if is_tested:
        sections += estimator.dimension_test(max_dimension=MOST_ROWS - 1).sections()
    if is_tested or fit.sandwich:
        sections += estimator.coordinate_test().sections()
    return Report([*sections, _loadings(estimator)])


def _overview(estimator: Any) -> Section:
    facts = {
        "rows (effective)": estimator.n_samples_,
        "features": estimator.n_features_in_,
        "rank": estimator.rank_,
        "shrinkage": estimator.shrinkage_,
        "components": estimator.n_components_,
    }
    if estimator.has_signal_ is not None:
        facts["signal found"] = "yes" if estimator.has_signal_ else "no"
    for name in TUNING:
        if np.isfinite(getattr(estimator, name, np.nan)):
            facts[name[:-1]] = getattr(estimator, name)
    for name, best in ("variability_", np.nanmin), ("loo_accuracy_", np.nanmax):
        if np.isfinite(getattr(estimator, name, np.nan)).any():
            facts[name[:-1]] = best(getattr(estimator, name))
    return Section(type(estimator).__name__, [("", list(facts)), ("", list(facts.values()))])


def _slices(estimator: Any) -> Section:
    by_variable = estimator.slice_weights_
    weights = list(by_variable.values())
    return Section(
        "Slices",
        [
            ("of", list(by_variable)),
            ("count", [len(each) for each in weights]),
            ("smallest", [each.min() for each in weights]),
            ("largest", [each.max() for each in weights]),
        ],
    )


def _eigenvalues(estimator: Any) -> Section:
    sizes = np.abs(estimator.eigenvalues_)
    shown = max(min(int((sizes > 1e-12 * sizes[0]).sum()), MOST_ROWS), estimator.n_components_)
    return Section(
        "Eigenvalues",
        [
            ("component", range(1, shown + 1)),
            ("eigenvalue", estimator.eigenvalues_[:shown]),
            ("cumulative share", sizes.cumsum()[:shown] / (sizes.sum() or 1)),
        ],
    )


def _loadings(estimator: Any) -> Section:
    used = getattr(estimator, "support_", np.ones(estimator.n_features_in_, bool))
    names = [name for name, shown in zip(feature_names(estimator), used, strict=True) if shown]
    columns: list[Column] = [("feature", names)]
    for kind, scale in ("raw", 1), ("standardised", estimator.scale_):
        loadings = (estimator.components_ * scale)[:, used]
        columns += [(f"{kind} {k}", row) for k, row in enumerate(loadings, 1)]
    return Section("Loadings", columns)

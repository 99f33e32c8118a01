"""SIR on the few features that the lasso selects."""

from dataclasses import dataclass

import numpy as np

from csdr._methods.direct import Direct
from csdr._methods.lasso import factor_from_rows, factor_from_sample, select_features
from csdr._methods.pipeline import take_sample
from csdr._methods.protocol import Fit
from csdr._moments.design_effect import design_effect
from csdr._moments.sample import whiten
from csdr._moments.scan import scan
from csdr._moments.sources import InMemory, Source
from csdr._moments.summary import Summary
from csdr._moments.wild import warn_of_wild_values


@dataclass(frozen=True)
class Sparse(Direct):
    alpha: float | None

    def fit(self, source: Source) -> Fit:
        """Wide rows are used as they are, since their moments would be larger."""
        design, table = source.plan(self), source.data and source.data.table
        if table and table.n_rows <= table.n_columns:
            whole, factor = None, factor_from_rows(table, design)
        else:
            whole = take_sample(self, source, design)
            factor = factor_from_sample(whole)
        wanted = None if isinstance(self.n_components, str) else self.n_components
        n = design.size.effective / design_effect(design, whole and whole.summary, table)
        support, found = select_features(factor, n, design.ordered, wanted, self.alpha)
        warn_of_wild_values(factor.mean, factor.deviation, factor.extremes, factor.rows, n)

        design = design._replace(layout=design.layout._replace(columns=int(support.sum())))
        if whole:
            kept, squares = np.flatnonzero(support), whole.summary.squares
            moments = whole.summary.moments.columns(kept)
            summary = Summary(moments, squares=squares and squares.columns(kept))
        else:
            summary = scan(factor.rows.columns(support), design, source.threads)
        assert self.shrinkage != "learned"
        if source.data and design.clusters is not None:  # their tests read the rows
            chosen = source.data._replace(table=source.data.table.columns(support))
            source = InMemory(chosen, source.threads)
        fit = self.solve(whiten(source, design, summary, self.rules.kernel, self.shrinkage))

        dimension, has_signal = len(fit.components), fit.has_signal
        if has_signal is not None:  # the tests know nothing of the selection
            dimension, has_signal = min(dimension, max(found, 1)), has_signal and found > 0
        components = np.zeros((dimension, len(support)))
        components[:, support] = fit.components[:dimension]
        if whole:
            covariances = whole.whitened.score_covariances(components)
        else:
            centred = factor.rows.to_array() - factor.mean
            weights = 1.0 if design.weights is None else design.weights
            covariances = (components @ centred.T * weights) @ centred / design.size.total
        return fit._replace(
            score_covariances=covariances,
            components=components,
            mean=factor.mean,
            scale=factor.deviation,
            has_signal=has_signal,
            support=support,
        )

    def without_envelope(self) -> Direct:
        raise TypeError("SparseSIR has no kernel of all the features. Pass SIR instead.")

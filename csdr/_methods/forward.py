"""Forward regression; docs/forward.md explains it."""

from dataclasses import dataclass, replace
from typing import Self

from sklearn.exceptions import ConvergenceWarning

from csdr._data.targets import Targets
from csdr._design.design import Design
from csdr._forward.choices import for_the_mean, parts_of
from csdr._forward.descent import Problem
from csdr._forward.links import Noise
from csdr._forward.ordering import has_trend, readable
from csdr._forward.prior import learned_precision, standard_columns
from csdr._forward.rows import Subsample, basis_of, take_subsample
from csdr._forward.sandwich import sandwich_of
from csdr._forward.search import MOST_DIMENSIONS, Found, Search
from csdr._forward.whole import on_all_rows
from csdr._forward.with_w import helped_by_w, slopes_of_w
from csdr._methods.direct import Direct, check_dimension, make_fit
from csdr._methods.protocol import Fit
from csdr._methods.soft_envelope import SoftEnvelope
from csdr._moments.sample import Sample
from csdr._support.errors import warn
from csdr._support.progress import Progress, progress_bar
from csdr._support.resources import check_memory
from csdr._support.subspaces import gram_schmidt
from csdr._support.typing import Floats

# Nats a row that a further direction must bring to show that too few were asked for. The errors of
# a link's own approximation brought at most 0.019 on the tuning models.
TOO_FEW = 0.03
LEAST_ROWS = 8  # a cubic link and its noise take five
KEPT_TREND = 0.85  # with this share of the trend, the search for a further one is spared


@dataclass(frozen=True)
class Forward(SoftEnvelope):
    """The soft envelope's pass gives the whitening, the prior, W's index and a first guess."""

    of_mean: bool
    verbose: bool
    tested: bool = True

    def design(self, targets: Targets, columns: int, threads: int) -> Design:
        if self.of_mean and targets.y[0].censored:
            raise ValueError('A censored y has no known mean. Use target="distribution".')
        width = (3 if isinstance(self.n_components, str) else self.n_components) * columns
        check_memory(40 * width**2, "Use fewer columns, or SoftEnvelopeSDR")
        return SoftEnvelope(self.rules, 1, "learned").design(targets, columns, threads)

    def solve(self, sample: Sample) -> Fit:
        wanted = None if isinstance(self.n_components, str) else self.n_components
        if wanted:
            check_dimension(self, sample, wanted, sample.whitened.dimensions)
        if min(sample.n, sample.independent_rows()) < LEAST_ROWS:
            return super().solve(sample)
        with progress_bar(self.verbose, "Fitting the directions", "step") as progress:
            guess = replace(self, n_components=1).spectrum(sample).vectors[:MOST_DIMENSIONS]
            subsample = take_subsample(sample, slopes_of_w(sample), guess[0])
            search = self._search(sample, subsample, gram_schmidt(guess), progress)
            search = for_the_mean(search, wanted) if self.of_mean else search
            found = search.run(wanted)
            if _shows_no_link(sample, subsample, search, found):
                return super().solve(sample)
            too_few = bool(wanted) and not self.of_mean and _misses_trend(sample, search, found)

            passed = on_all_rows(sample, subsample, search.problem, found.model)
            if subsample.boosts is not None and not found.supported:
                found = found._replace(supported=int(passed.has_signal()))
            is_tested = self.tested and found.supported == len(found.model.basis) and not too_few
            sandwich = sandwich_of(sample, passed, found.model) if is_tested else None

            if subsample.rows.noise is not None:
                noise = Noise.ADDS if self.of_mean else Noise.INTERACTS
                problem = search.problem._replace(rows=subsample.rows, noise=noise)
                if helped := helped_by_w(search, found, problem, wanted):
                    same = len(helped.model.basis) == len(found.model.basis)
                    found, sandwich = helped, sandwich if same else None
                    passed = on_all_rows(sample, subsample, problem, found.model)

        if not passed.model.converged:
            warn("ForwardSDR did not converge. Try fewer components.", ConvergenceWarning)
        spectrum = readable(sample, passed.problem, passed.model, search.trend, too_few=too_few)
        has_signal = None if wanted else found.supported > 0
        fit = make_fit(self.rules, sample, spectrum, len(spectrum.vectors), has_signal, None)
        return fit._replace(sandwich=sandwich)

    def _search(
        self, sample: Sample, subsample: Subsample, guess: Floats, progress: Progress | None
    ) -> Search:
        """Without W."""
        rows, precision = subsample.rows._replace(noise=None), learned_precision(sample.whitened)
        size = rows.weights.sum()
        problem = Problem(rows, size, precision, Noise.ABSENT, sample.threads, progress)
        columns = enumerate(basis_of(sample.design).targets.y)
        choices = [
            part for own in columns for part in parts_of(problem, *own, guess, of_mean=self.of_mean)
        ]
        return Search(problem, choices, [guess], standard_columns(sample.whitened))

    def fixed(self, fit: Fit) -> Self:
        return replace(self, n_components=len(fit.components), verbose=False, tested=False)

    def without_envelope(self) -> Direct:
        raise TypeError(
            'ForwardSDR has no kernel of slices. Use n_components="auto" for its dimension.'
        )


def _shows_no_link(sample: Sample, subsample: Subsample, search: Search, found: Found) -> bool:
    """If the directions alone fit the rows, or the trend is so weak that it takes all the rows."""
    assert found.model.step is not None
    if found.model.step.known > search.problem.size / 2:
        return True
    is_unseen = subsample.boosts is not None and not found.supported
    return is_unseen and len(found.model.basis) == 1 and has_trend(sample, search.trend)


def _misses_trend(sample: Sample, search: Search, found: Found) -> bool:
    """Whether the directions are too few, and have spent themselves on something else."""
    if ((found.model.basis @ search.trend) ** 2).sum() > KEPT_TREND:
        return False
    if not has_trend(sample, search.trend):
        return False
    return found.cost - search.grown(found, fully=True).cost > TOO_FEW * search.problem.size + 10

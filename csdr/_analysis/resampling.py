"""What the permutation test, the ladle and the intervals share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from csdr._data.targets import Data
from csdr._design.draws import Bootstrap, draw
from csdr._design.edges import apply_edges
from csdr._design.planning import checked_design
from csdr._methods.direct import Direct
from csdr._methods.pipeline import take_sample
from csdr._moments.sample import Sample
from csdr._moments.sources import InMemory
from csdr._support.resources import core_threads


@contextmanager
def sampled(
    method: Direct, data: Data, n_jobs: int | None, bootstrap: Bootstrap | None = None
) -> Iterator[Sample]:
    """The method's sample, with these resamples and nothing that only its tests would need."""
    method = replace(method, rules=method.rules._replace(tested=False))
    design = checked_design(method, apply_edges(data.targets, method.rules), data.table.n_columns)
    design = design._replace(draws=bootstrap and draw(design, bootstrap))
    with core_threads(n_jobs) as threads:
        yield take_sample(method, InMemory(data, threads), design)


def check_unshrunk(sample: Sample, name: str) -> None:
    if sample.whitened.shrinkage:
        raise ValueError(
            f"{name} needs an unshrunk fit, but the shrinkage is {sample.whitened.shrinkage:.2g}. "
            "If there are more rows than features, pass an estimator with shrinkage=0."
        )

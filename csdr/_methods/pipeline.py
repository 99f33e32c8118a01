"""The one way from data to a fit, whether the rows are in memory, in a stream or on Dask."""

from csdr._design.design import Design
from csdr._methods.protocol import Fit, MomentMethod
from csdr._moments.sample import Sample, whiten
from csdr._moments.sources import Source
from csdr._moments.stream import Stream, Streamed
from csdr._moments.summary import Summary
from csdr._moments.wild import warn_of_wild_values


def run(method: MomentMethod, source: Source) -> Fit:
    design = source.plan(method)  # from y and W alone
    sample = take_sample(method, source, design)  # the pass over X
    fit = method.solve(sample)
    warn_of_wild_values(
        fit.mean, fit.scale, sample.summary.extremes, sample.summary.glimpse, sample.n
    )
    stream = _stream_after(method, source, sample, fit)
    return fit._replace(stream=stream) if stream else fit


def take_sample(method: MomentMethod, source: Source, design: Design) -> Sample:
    """One pass over X, and a second if the first shows that the method needs it."""
    sample = _whiten(method, source, *source.summarise(design))
    revision = method.revision(sample)
    if revision is None:
        return sample
    return _whiten(method, source, *source.summarise(design, revision))._replace(revision=revision)


def _whiten(method: MomentMethod, source: Source, design: Design, summary: Summary) -> Sample:
    if method.shrinkage != "learned":
        return whiten(source, design, summary, method.rules.kernel, method.shrinkage)
    sample = whiten(source, design, summary, method.rules.kernel, 0)
    return sample._replace(whitened=method.learn_prior(sample), plain=sample.whitened)


def _stream_after(method: MomentMethod, source: Source, sample: Sample, fit: Fit) -> Stream | None:
    """What further rows could be added to."""
    design, summary = sample.design, sample.summary
    if isinstance(source, Streamed):
        stream = source.stream
    elif design.keys:
        summary = (
            summary if design.draws and design.draws.kept else summary._replace(replicates=None)
        )
        stream = Stream.of(design.keys, summary, method.rules, design.layout.columns)
    else:
        return None
    tails = fit.evidence.tails if fit.evidence else None
    return stream.measured(tails, keep_few_rows=isinstance(source, Streamed))

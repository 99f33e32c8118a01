// The soft envelope of many responses on one X, one in each lane. Compiled once for each target.
#pragma once

#include "generic/resampling/batch.hpp"
#include "generic/sdr/soft_envelope.hpp"

namespace csdr::CSDR_TARGET {

// Calls visit(z, responses, first) for each batch. `sample` is any one of them, unshrunk.
template <class Visit>
void for_each_response(const Sample& sample, const Basis& basis, const ManyResponses& many,
                       Team& team, const Visit& visit) {
  Batch batch;
  for (Index first = 0; first < many.moments.count; first += kLanes) {
    team.checkpoint();
    const Replicates drawn = batch.draw(many.moments, first, sample.layout, sample.whitening, team);
    Responses responses = responses_of(drawn.z, basis);
    responses.oddness = gather(many.oddness, first, many.moments.count);
    visit(drawn.z, responses, first);
  }
}

// A row of each array for each response.
inline CanonicalAnalysis analyse_each(const Sample& sample, const Basis& basis,
                                      const ManyResponses& many, Team& team) {
  const Index size = length(basis.kind) * sample.whitening.root.rows;
  CanonicalAnalysis found{Array(many.moments.count, size), Array(many.moments.count, size)};
  const auto analyse = [&](const Standardized& z, const Responses& responses, Index first) {
    const LearnedPrior prior(responses, basis.sample_size);
    const Canonical canonical(z, basis, prior);
    scatter(canonical.means.rows[0], size, first, found.means);
    scatter(canonical.directions()[0], size, first, found.directions);
  };
  for_each_response(sample, basis, many, team, analyse);
  return found;
}

// Each response learns a prior of its own. The signs are left open.
inline Estimates learn_each(const Sample& sample, const Method& method, const ManyResponses& many,
                            const std::vector<double>& copies, Team& team) {
  const std::vector<double>& deviation = sample.whitening.deviation;
  const Index count = many.moments.count, rank = sample.whitening.root.rows;
  const double n = method.basis.sample_size;
  Estimates found{Array(count, rank), Array(count, method.dimension * sample.layout.columns),
                  Array(count, 1)};
  const auto learn = [&](const Standardized& z, const Responses& responses, Index first) {
    const Matrix loadings = loadings_of(z);
    const Matrix spread = learn_spread(responses, loadings, deviation, copies, n, team);
    const LearnedPrior prior(responses, loadings, spread, n);
    const Spectrum spectrum = soft_sir_kernel(z, method.basis, prior, method.dimension).spectrum();
    const View leading = spectrum.vectors.top(std::min(method.dimension, spectrum.vectors.rows()));
    const Matrix directions = product(product(leading, prior.axes.vectors.t()),
                                      root_of_axes(z, prior.axes, loadings, spread, deviation));
    const Real shrinkage = prior.shrinkage();
    scatter(spectrum.values[0], spectrum.values.size(), first, found.values);
    scatter(directions[0], directions.size(), first, found.directions);
    scatter(&shrinkage, 1, first, found.shrinkage);
  };
  for_each_response(sample, method.basis, many, team, learn);
  return found;
}

}  // namespace csdr::CSDR_TARGET

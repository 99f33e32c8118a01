// The replicate loop: lanes hold resamples, or the xi of one sample. Compiled once for each target.
#pragma once

#include "generic/resampling/batch.hpp"
#include "generic/sdr/estimate.hpp"

namespace csdr::CSDR_TARGET {

// Calls visit(stages, first) with the full sample's first stage solved for xi[first], and on.
template <class Visit>
void for_each_xi(const Sample& sample, const Method& method, const std::vector<double>& xi,
                 Index most, Team& team, const Visit& visit) {
  const Index batches = divide_up(length(xi), kLanes);
  // Starting a thread costs more than a batch of tiny problems.
  const Index shares = sample.whitening.root.rows < 16 ? 1 : std::min(team.size(), batches);
  team.parallel_for(shares, [&](Index share, Index) {
    Batch batch;
    const Standardized z = batch.repeat(sample, team);
    TwoStage stages(z, method, Matrix::identity(z.rank()));
    for (Index first = share * kLanes; first < length(xi); first += shares * kLanes) {
      team.checkpoint();
      stages.set_xi(gather(xi.data(), first, length(xi)), most);
      visit(stages, first);
    }
  });
}

// A row for each xi: the eigenvalues of K(xi) or, given a nu for each, those of EE'K_Y EE'.
inline Array spectra(const Sample& sample, const Method& method, const std::vector<double>& xi,
                     const std::vector<Index>& nu, Team& team) {
  Array values(length(xi), sample.whitening.root.rows);
  const Index most = nu.empty() ? 1 : *std::max_element(nu.begin(), nu.end());
  for_each_xi(sample, method, xi, most, team, [&](TwoStage& stages, Index first) {
    if (nu.empty()) return scatter(stages.envelope_values()[0], stages.size(), first, values);
    const Real kept = gather(nu.data(), first, length(nu));
    Matrix target = stages.rotated_target();
    for (Index i = 0; i < target.rows(); ++i) {
      scale(target[i], if_less(double(i), kept, 1.0, 0.0), i + 1);
    }
    target.mirror_lower();
    const Matrix found = KernelMatrix{std::move(target), false}.spectrum().values;
    scatter(found[0], found.size(), first, values);
  });
  return values;
}

// tr(P1 P2), for orthonormal rows.
inline Real overlap(const Matrix& span, const double* reference) {
  Real total = 0.0;
  for (Index k = 0; k < span.rows(); ++k, reference += span.cols()) {
    for (Index i = 0; i < span.rows(); ++i) {
      Real cosine = 0.0;
      for (Index j = 0; j < span.cols(); ++j) cosine += span[i][j] * reference[j];
      total += cosine * cosine;
    }
  }
  return total;
}

// The sum over resamples of 1 - r^2, for each (nu, xi).
inline Array variability(const Sample& sample, const Method& method, const Grid& grid,
                         const Resamples& resamples, Team& team) {
  const Index rank = sample.whitening.root.rows, span_size = method.dimension * rank;
  const Index nus = length(grid.nu), xis = length(grid.xi);
  const Index most = largest_envelope(grid, method, rank);
  Array references(xis, nus * span_size);
  for_each_xi(sample, method, grid.xi, most, team, [&](TwoStage& stages, Index first) {
    for (Index row = 0; row < nus; ++row) {
      scatter(stages.span(grid.nu[row])[0], span_size, first, references, row * span_size);
    }
  });

  Array by_batch(divide_up(resamples.count, kLanes), nus * xis);
  std::vector<Batch> batches(team.size());
  team.parallel_for(by_batch.rows, [&](Index task, Index worker) {
    const Index first = task * kLanes, used = used_lanes(first, resamples.count);
    const Replicates drawn =
        batches[worker].draw(resamples, first, sample.layout, sample.whitening, team);
    TwoStage stages(drawn.z, method, drawn.frame);
    for (Index col = 0; col < xis; ++col) {
      stages.set_xi(grid.xi[col], most);
      for (Index row = 0; row < nus; ++row) {
        if (row % 8 == 0) team.checkpoint();
        const Real shared = overlap(stages.span(grid.nu[row]), references[col] + row * span_size);
        by_batch[task][row * xis + col] = used - add_lanes(shared, used) / method.dimension;
      }
    }
    team.finished(used);
  });
  return add_surfaces(by_batch, grid);
}

// Each resample's eigenvalues, and its first directions on the full sample's Z scale.
inline std::pair<Array, Array> replicate(const Sample& sample, const Method& method,
                                         const Resamples& resamples, Index vectors, Team& team) {
  const Index rank = sample.whitening.root.rows;
  Array values(resamples.count, rank), directions(resamples.count, vectors * rank);
  std::vector<Batch> batches(team.size());
  team.parallel_for(divide_up(resamples.count, kLanes), [&](Index task, Index worker) {
    const Index first = task * kLanes;
    const Replicates drawn =
        batches[worker].draw(resamples, first, sample.layout, sample.whitening, team);
    const Spectrum found = estimate(drawn.z, method);
    scatter(found.values[0], found.values.size(), first, values);
    const Matrix framed =
        product(found.vectors.top(std::min(vectors, found.vectors.rows())), drawn.frame);
    scatter(framed[0], framed.size(), first, directions);
    team.finished(used_lanes(first, resamples.count));
  });
  return {std::move(values), std::move(directions)};
}

}  // namespace csdr::CSDR_TARGET

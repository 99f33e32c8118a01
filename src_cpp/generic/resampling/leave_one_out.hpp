// Leave-one-out accuracy of quadratic discriminant analysis on each candidate's scores.
// Compiled once for each target.
#pragma once

#include "generic/resampling/batch.hpp"
#include "generic/sdr/envelope.hpp"

namespace csdr::CSDR_TARGET {

// Classifies one held-out row in each lane. The classes are the slices of y.
class Discriminant {
 public:
  Discriminant(const Standardized& z, Matrix held_out) : classes_(z.slices(z.layout().y)) {
    held_out.add(-1.0, z.centred.mean);
    const Matrix position = product(held_out, z.root.t());
    gaps_ = classes_.means;
    for (Index c = 0; c < classes_.count(); ++c) {
      add_scaled(gaps_[c], -1.0, position[0], z.rank());
      covariances_.push_back(z.covariance(classes_, c));
    }
  }

  Real predict(const Matrix& span) {
    constexpr double kRidge = 1e-12;  // keeps a class of very few rows finite
    Real best = 0.0, best_score = -std::numeric_limits<double>::infinity();
    multiply(gaps_, span.t(), projected_gaps_);
    for (Index c = 0; c < classes_.count(); ++c) {
      multiply(span, covariances_[c], half_);
      multiply_symmetric(half_, span.t(), covariance_);
      for (Index i = 0; i < span.rows(); ++i) covariance_[i][i] += kRidge;
      inverse_cholesky(covariance_, kTiny, root_, factor_);
      Real height = classes_.share(c), distance = 0.0;
      for (Index i = 0; i < span.rows(); ++i) {
        const Real standardized = dot(root_[i], projected_gaps_[c], i + 1);
        distance += standardized * standardized;
        height *= root_[i][i];
      }
      const Real score = logarithm(height) - 0.5 * distance;
      best = if_less(best_score, score, double(c), best);
      best_score = larger(best_score, score);
    }
    return best;
  }

 private:
  Slices classes_;
  Matrix gaps_;
  std::vector<Matrix> covariances_;
  Matrix projected_gaps_, half_, covariance_, root_, factor_;
};

// The credit earned by correct predictions, for each (nu, xi).
inline Array leave_one_out(const Sample& sample, const Method& method, const Grid& grid,
                           const std::vector<Folds>& all_folds, Team& team) {
  const Index rank = sample.whitening.root.rows, columns = sample.layout.columns;
  const Index nus = length(grid.nu), xis = length(grid.xi);
  const Index most = largest_envelope(grid, method, rank);
  std::vector<std::pair<const Folds*, Index>> tasks;
  for (const Folds& folds : all_folds) {
    for (Index first = 0; first < folds.count; first += kLanes) tasks.emplace_back(&folds, first);
  }

  Array by_batch(length(tasks), nus * xis);
  std::vector<Batch> batches(team.size());
  team.parallel_for(length(tasks), [&](Index task, Index worker) {
    const Folds& folds = *tasks[task].first;
    const Index first = tasks[task].second, used = used_lanes(first, folds.count);
    const Replicates drawn =
        batches[worker].draw(left_out_rows(folds), first, folds.layout, sample.whitening, team);
    Matrix held_out(1, columns);
    for (Index j = 0; j < columns; ++j) {
      held_out[0][j] = gather(folds.rows + j, first, folds.count, columns) - folds.origin[j];
    }
    Real truth = -1.0;
    for (Index l = 0; l < used; ++l) {
      set_lane(truth, l, folds.layout.y.of_cell[folds.cells[first + l]]);
    }
    const Real credit = gather(folds.credit, first, folds.count);

    Discriminant discriminant(drawn.z, std::move(held_out));
    TwoStage stages(drawn.z, method, Matrix::identity(rank));
    for (Index col = 0; col < xis; ++col) {
      team.checkpoint();
      stages.set_xi(grid.xi[col], most);
      for (Index row = 0; row < nus; ++row) {
        const Real miss = magnitude(discriminant.predict(stages.span(grid.nu[row])) - truth);
        by_batch[task][row * xis + col] = add_lanes(if_less(miss, 0.5, credit, 0.0), used);
      }
    }
    team.finished(used);
  });
  return add_surfaces(by_batch, grid);
}

}  // namespace csdr::CSDR_TARGET

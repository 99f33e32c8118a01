// Learns a scale of the prior for each column of X. Compiled once for each target.
#pragma once

#include "generic/sdr/regression.hpp"

namespace csdr::CSDR_TARGET {

// The covariances of Z with the columns of X.
inline Matrix loadings_of(const Standardized& z) {
  return product(z.root, z.centred.covariance_of_x());
}

// The prior's principal axes in this sample, and the regression on them.
struct LearnedPrior {
  Spectrum axes;
  Priors priors;
  Responses responses;
  Regression regression;

  // All directions of Z are alike.
  LearnedPrior(Responses given, double n)
      : axes(unit_axes(given.cross.cols())),
        priors(axes.values.cols(), n),
        responses(std::move(given)),
        regression(responses, axes, priors) {}

  // `spread` has the scale of each column's coefficient.
  LearnedPrior(Responses given, const Matrix& loadings, const Matrix& spread, double n)
      : axes(principal_axes(scale_columns(loadings, spread[0]))),
        priors(axes.values, n),
        responses(std::move(given)),
        regression(responses, axes, priors) {}

  LearnedPrior(const LearnedPrior&) = delete;  // the regression refers to the other members

  Real shrinkage() const {
    return 1.0 - sum(regression.posterior.shrinks[0], priors.rank()) / double(priors.rank());
  }

 private:
  static Spectrum unit_axes(Index rank) {
    return {broadcast(std::vector<double>(rank, 1)), Matrix::identity(rank)};
  }
};

// One step of MacKay's (1992) fixed point for the most likely variances: each column's squared
// coefficient over the degrees of freedom that it uses.
inline void update_variances(const LearnedPrior& prior, const Matrix& loadings,
                             const std::vector<double>& copies, Matrix& variances) {
  // The variances' own prior is worth this many observations of 1, as in Student's t with 3 degrees
  // of freedom. 6 adds 2% to the regret on real tasks, and 1.5 falls behind SIR on one.
  constexpr double kPriorCount = 3;
  const Regression& fit = prior.regression;
  const Matrix on_axes = product(prior.axes.vectors, loadings);
  Matrix coefficients = fit.correlations, residuals = fit.correlations, used(1, on_axes.rows());
  for (Index f = 0; f < coefficients.rows(); ++f) {
    for (Index i = 0; i < used.cols(); ++i) {
      const Real shrink = fit.posterior.shrinks[f][i];
      coefficients[f][i] *= shrink / prior.axes.values[0][i];
      residuals[f][i] *= prior.priors.n * (1.0 - shrink) / fit.posterior.noise[0][f];
      used[0][i] += shrink / prior.axes.values[0][i];
    }
  }
  coefficients = product(coefficients, on_axes);
  residuals = product(residuals, on_axes);
  used = product(used, squared(on_axes));
  for (Index j = 0; j < variances.cols(); ++j) {
    Real energy = 0.0;
    for (Index f = 0; f < coefficients.rows(); ++f) {
      energy += larger(coefficients[f][j] * residuals[f][j], 0.0);
    }
    variances[0][j] = (kPriorCount + copies[j] * energy * variances[0][j]) /
                      (kPriorCount + copies[j] * used[0][j]);
  }
}

// The scale of each coefficient, in a single row. `copies` says how many columns share each prior.
inline Matrix learn_spread(const Responses& responses, const Matrix& loadings,
                           const std::vector<double>& deviation, const std::vector<double>& copies,
                           double n, Team& team) {
  constexpr Index kSteps = 3;  // 6 change the regret on real tasks by under 1%
  Matrix variances = broadcast(std::vector<double>(copies.size(), 1)), spread = variances;
  for (Index step = 0;; ++step) {
    team.checkpoint();
    for (Index j = 0; j < spread.cols(); ++j) {
      spread[0][j] =
          square_root(variances[0][j] * reciprocal(copies[j])) * reciprocal(deviation[j], 0.0);
    }
    if (step == kSteps) return spread;
    update_variances({responses, loadings, spread, n}, scale_columns(loadings, spread[0]), copies,
                     variances);
  }
}

// From X to the scores on the prior's axes. Where columns are dependent, many coefficients give
// the same scores; these are the likeliest, which is what new rows will see.
inline Matrix root_of_axes(const Standardized& z, const Spectrum& axes, const Matrix& loadings,
                           const Matrix& spread, const std::vector<double>& deviation) {
  Matrix root = product(axes.vectors, z.root);
  if (z.rank() + std::count(deviation.begin(), deviation.end(), 0.0) == root.cols()) return root;
  Matrix likeliest = product(axes.vectors, loadings);
  for (Index i = 0; i < likeliest.rows(); ++i) {
    for (Index j = 0; j < likeliest.cols(); ++j) {
      likeliest[i][j] = likeliest[i][j] * spread[0][j] * spread[0][j] / axes.values[0][i];
    }
  }
  root.add(1.0, likeliest);
  root.add(-1.0, product(product(likeliest, loadings.t()), z.root));
  return root;
}

}  // namespace csdr::CSDR_TARGET

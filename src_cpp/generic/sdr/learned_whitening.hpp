// Learns a scale of the prior for each column of X, and whitens along the axes that those scales
// give. LAPACK target only.
#pragma once

#include "generic/sdr/regression.hpp"
#include "generic/sdr/whitening.hpp"

namespace csdr::CSDR_TARGET {

// For each column, how many share its prior. Copies of a column share one. A column that a few
// earlier ones determine, as a total or the last of a set of indicators is, gets none and counts 0.
// Dependence that involves most columns comes from too few rows, and is left alone.
inline std::vector<double> count_copies(const Standardized& z, const std::vector<Index>& varying,
                                        const std::vector<double>& deviation, double n) {
  std::vector<double> copies(deviation.size());
  for (Index j : varying) copies[j] = 1;
  if (length(varying) == z.rank() || length(varying) > 3 * z.rank() || n < z.rank() + 2)
    return copies;
  const Matrix correlation = correlation_of(z.centred, varying, deviation);
  const Matrix root = inverse_cholesky(correlation, kDependent);
  const Matrix coefficients = product(product(correlation, root.t()), root);
  std::vector<Index> original(varying);
  for (Index k = 0; k < length(varying); ++k) {
    if (root[k][k] > 0) continue;
    std::vector<Index> terms;
    for (Index i = 0; i < k; ++i) {
      if (magnitude(coefficients[k][i]) > square_root(kDependent)) terms.push_back(varying[i]);
    }
    if (length(terms) == 1) {
      ++copies[original[k] = terms[0]];
    } else if (length(terms) <= std::max<Index>(z.rank() / 2, 2)) {
      copies[varying[k]] = 0;
    }
  }
  for (Index k = 0; k < length(varying); ++k) copies[varying[k]] = copies[original[k]];
  return copies;
}

// One step of MacKay's (1992) fixed point for the most likely variances: each column's squared
// coefficient over the degrees of freedom that it uses.
inline void update_variances(const Regression& fit, const Spectrum& axes, const Matrix& loadings,
                             double n, const std::vector<double>& copies,
                             std::vector<double>& variances) {
  // The variances' own prior is worth this many observations of 1, as in Student's t with 3 degrees
  // of freedom. 6 adds 2% to the regret on real tasks, and 1.5 falls behind SIR on one.
  constexpr double kPriorCount = 3;
  const Matrix on_axes = product(axes.vectors, loadings);
  Matrix coefficients = fit.correlations, residuals = fit.correlations, used(1, axes.values.cols());
  for (Index f = 0; f < coefficients.rows(); ++f) {
    for (Index i = 0; i < used.cols(); ++i) {
      const double shrink = fit.posterior.shrinks[f][i];
      coefficients[f][i] *= shrink / axes.values[0][i];
      residuals[f][i] *= n * (1 - shrink) / fit.posterior.noise[0][f];
      used[0][i] += shrink / axes.values[0][i];
    }
  }
  coefficients = product(coefficients, on_axes);
  residuals = product(residuals, on_axes);
  used = product(used, squared(on_axes));
  for (Index j = 0; j < length(variances); ++j) {
    double energy = 0;
    for (Index f = 0; f < coefficients.rows(); ++f) {
      energy += larger(coefficients[f][j] * residuals[f][j], 0);
    }
    variances[j] =
        (kPriorCount + copies[j] * energy * variances[j]) / (kPriorCount + copies[j] * used[0][j]);
  }
}

// Where columns are dependent, many coefficients give the same scores. This adds to `root` what
// takes it to the likeliest of them, which is what new rows will see.
inline void add_null_part(Matrix& root, const Spectrum& axes, const Matrix& cross,
                          const std::vector<double>& spread, const Matrix& plain_root) {
  Matrix likeliest = product(axes.vectors, cross);
  for (Index i = 0; i < likeliest.rows(); ++i) {
    for (Index j = 0; j < likeliest.cols(); ++j) {
      likeliest[i][j] = likeliest[i][j] * spread[j] * spread[j] / axes.values[0][i];
    }
  }
  root.add(1.0, likeliest);
  root.add(-1.0, product(product(likeliest, cross.t()), plain_root));
}

// `z` is not shrunk. With `shrinks` the result is, for kernels that do not apply the prior
// themselves.
inline Whitening learn_whitening(const Standardized& z, Whitening whitening,
                                 const Responses& responses, double n, bool shrinks) {
  constexpr Index kSteps = 3;  // 6 change the regret on real tasks by under 1%
  const Matrix cross = product(z.root, z.centred.covariance_of_x());
  std::vector<Index> varying;
  for (Index j = 0; j < cross.cols(); ++j) {
    if (whitening.deviation[j] > 0) varying.push_back(j);
  }
  const std::vector<double> copies = count_copies(z, varying, whitening.deviation, n);
  std::vector<double> variances(copies.size(), 1), spread(copies.size());
  Spectrum axes;
  Matrix kept;
  for (Index step = 0; step <= kSteps; ++step) {
    z.team.checkpoint();
    for (Index j = 0; j < length(spread); ++j) {
      spread[j] =
          square_root(variances[j] * reciprocal(copies[j])) * reciprocal(whitening.deviation[j], 0);
    }
    const Matrix loadings = scale_columns(cross, spread.data());
    axes = principal_axes(loadings);
    const Priors priors(axes.values, n);
    const Regression fit(responses, axes, priors);
    kept.assign(fit.posterior.shrinks.top(1));
    if (step < kSteps) update_variances(fit, axes, loadings, priors.n, copies, variances);
  }

  Matrix root = product(axes.vectors, z.root);
  if (z.rank() < length(varying)) add_null_part(root, axes, cross, spread, z.root);
  for (Index i = 0; shrinks && i < z.rank(); ++i) {
    const double relative = kept[0][i] / kept[0][0];  // only the ratios change a direction
    scale(root[i], square_root(relative), root.cols());
    whitening.filler.push_back(1 - relative);
  }
  std::copy_n(root[0], root.size(), whitening.root[0]);
  whitening.spread = std::move(spread);
  whitening.shrinkage = 1 - sum(kept[0], z.rank()) / double(z.rank());
  return whitening;
}

}  // namespace csdr::CSDR_TARGET

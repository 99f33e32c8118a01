// Whitens along the axes of a learned prior. LAPACK target only.
#pragma once

#include "generic/sdr/learned_prior.hpp"
#include "generic/sdr/whitening.hpp"

namespace csdr::CSDR_TARGET {

// For each column, how many share its prior. Copies of a column share one. A column that a few
// earlier ones determine, as a total or the last of a set of indicators is, gets none and counts 0.
// Dependence that involves most columns comes from too few rows, and is left alone.
inline std::vector<double> count_copies(const Standardized& z, const std::vector<double>& deviation,
                                        double n) {
  std::vector<double> copies(deviation.size());
  std::vector<Index> varying;
  for (Index j = 0; j < length(deviation); ++j) {
    if (deviation[j] > 0) varying.push_back(j);
  }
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

// `z` is not shrunk. With `shrinks` the result is, for kernels that do not apply the prior
// themselves.
inline Whitening learn_whitening(const Standardized& z, Whitening whitening,
                                 const Responses& responses, double n, bool shrinks) {
  const std::vector<double>& deviation = whitening.deviation;
  const Matrix loadings = loadings_of(z);
  const Matrix spread =
      learn_spread(responses, loadings, deviation, count_copies(z, deviation, n), n, z.team);
  const LearnedPrior prior(responses, loadings, spread, n);
  const Matrix& kept = prior.regression.posterior.shrinks;
  Matrix root = root_of_axes(z, prior.axes, loadings, spread, deviation);
  for (Index i = 0; shrinks && i < z.rank(); ++i) {
    const double relative = kept[0][i] / kept[0][0];  // only the ratios change a direction
    scale(root[i], square_root(relative), root.cols());
    whitening.filler.push_back(1 - relative);
  }
  std::copy_n(root[0], root.size(), whitening.root[0]);
  whitening.spread.assign(spread[0], spread[0] + spread.size());
  whitening.shrinkage = prior.shrinkage();
  return whitening;
}

}  // namespace csdr::CSDR_TARGET

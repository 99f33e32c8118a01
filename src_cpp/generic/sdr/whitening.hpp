// The full sample's whitening: constant and dependent columns, and shrinkage. LAPACK target only.
#pragma once

#include "generic/sdr/kernels.hpp"

namespace csdr::CSDR_TARGET {

// Squares that overflow or underflow would pass for a constant column.
inline void check_range(const Centred& centred, Index column) {
  const double variance = centred.covariance[column][column];
  bool underflows = false;
  for (Index cell = 0; variance < 1e-290 && cell < centred.layout.cells(); ++cell) {
    underflows |= centred.moments.sum(cell)[column] != 0;
  }
  if (underflows || !std::isfinite(variance)) {
    throw std::invalid_argument("X has values whose squares " +
                                std::string(underflows ? "underflow" : "overflow") + " in column " +
                                std::to_string(column) + ". Rescale it.");
  }
}

// Fills `whitening.deviation`, and lists the columns that vary by more than their own rounding.
inline std::vector<Index> find_varying(const Centred& centred, const double* origin,
                                       Whitening& whitening) {
  std::vector<Index> varying;
  for (Index j = 0; j < centred.layout.columns; ++j) {
    const double mean = origin[j] + centred.mean[0][j];
    const double deviation = square_root(larger(centred.covariance[j][j], 0));
    check_range(centred, j);
    const bool varies = deviation > kRounding * magnitude(mean);
    whitening.mean.push_back(mean);
    whitening.deviation.push_back(varies ? deviation : 0);
    if (varies) varying.push_back(j);
  }
  return varying;
}

inline Matrix correlation_of(const Centred& centred, const std::vector<Index>& varying,
                             const std::vector<double>& deviation) {
  const Index size = length(varying);
  Matrix correlation(size, size), inverse(1, size);
  for (Index i = 0; i < size; ++i) inverse[0][i] = 1 / deviation[varying[i]];
  for (Index i = 0; i < size; ++i) {
    const double* row = centred.covariance[varying[i]];
    for (Index j = 0; j < size; ++j) {
      correlation[i][j] = row[varying[j]] * inverse[0][i] * inverse[0][j];
    }
  }
  return correlation;
}

// Schäfer and Strimmer's intensity, with the variance that a normal sample's correlations have.
inline double estimate_shrinkage(const Matrix& correlation, double sample_size) {
  constexpr double kLeast = 0.01;  // keeps the condition number under 100 p
  double noise = 0, signal = 0;
  for (Index i = 0; i < correlation.rows(); ++i) {
    for (Index j = 0; j < i; ++j) {
      const double square = correlation[i][j] * correlation[i][j];
      noise += (1 - square) * (1 - square) / larger(sample_size - 1, 1);
      signal += square;
    }
  }
  return signal > noise ? larger(noise / signal, kLeast) : 1;
}

// Shrinks towards I, then inflates the result until it is nowhere below the sample's own, so that
// SIR's eigenvalues stay under 1 and I - K_W stays definite.
inline void shrink(Matrix& correlation, Whitening& whitening) {
  const double amount = whitening.shrinkage;
  const double bound = square_root(dot(correlation[0], correlation[0], correlation.size()));
  const double inflation = bound / ((1 - amount) * bound + amount);
  whitening.scale = inflation * (1 - amount);
  scale(correlation[0], whitening.scale, correlation.size());
  for (Index j = 0; j < correlation.rows(); ++j) correlation[j][j] += inflation * amount;
  for (Index j = 0; j < length(whitening.ridge); ++j) {
    whitening.ridge[j] = inflation * amount * whitening.deviation[j] * whitening.deviation[j];
  }
}

struct PivotedFactor {
  Matrix upper;
  std::vector<int> order;
  Index rank;

  explicit PivotedFactor(const Matrix& correlation) : upper(correlation) {
    rank = lapack::pivoted_cholesky(upper.rows(), upper[0], kDependent, order);
    // In the columns' own order the root is triangular, which halves the products of a resample.
    Matrix plain = correlation;
    if (rank == upper.rows() && lapack::cholesky(rank, plain[0])) {
      upper = std::move(plain);
      std::iota(order.begin(), order.end(), 0);
    }
    for (Index i = 0; i < rank; ++i) std::fill_n(upper[i], i, 0.0);
  }

  // Dependent columns share their loading, rather than leave it to an arbitrary one of them.
  void invert() {
    const Index size = upper.rows();
    if (rank == size) return lapack::invert_upper(size, upper[0]);
    const std::vector<double> inverse = lapack::right_inverse(rank, size, upper[0]);
    std::copy(inverse.begin(), inverse.end(), upper[0]);
  }
};

inline Array root_of(PivotedFactor factor, const std::vector<Index>& varying,
                     const std::vector<double>& deviation) {
  factor.invert();
  Array root(factor.rank, length(deviation));
  for (Index i = 0; i < length(varying); ++i) {
    const Index column = varying[factor.order[i]];
    const double inverse = 1 / deviation[column];
    for (Index k = 0; k < factor.rank; ++k) root[k][column] = factor.upper[i][k] * inverse;
  }
  return root;
}

// Repeats or weights can hide that X has fewer distinct rows than columns. It still shows in that
// X then fits every contrast of y's slices exactly.
inline bool fits_slices_exactly(const Standardized& z) {
  const Matrix factor = sir_factor(z.slices(z.layout().y));
  return dot(factor[0], factor[0], factor.size()) > (1 - kExactFit) * double(factor.rows());
}

inline Whitening whiten(const Centred& centred, const double* origin, const WhiteningRule& rule,
                        Team& team) {
  double sample_size = rule.sample_size;
  Whitening whitening;
  whitening.ridge.resize(centred.layout.columns);
  const std::vector<Index> varying = find_varying(centred, origin, whitening);
  if (varying.empty()) return whitening;

  Matrix correlation = correlation_of(centred, varying, whitening.deviation);
  PivotedFactor factor(correlation);
  const Index rank = whitening.rank = factor.rank;
  const bool automatic = !rule.shrinkage && rank > 1;
  const double shrinkage = rule.shrinkage.value_or(0);
  // Below 1.5 rows a column, the least eigenvalue of a sample's covariance is under 1/30 of the
  // truth's: (1 - sqrt(p / n))^2, by Marchenko and Pastur.
  const bool few_rows = sample_size < 1.5 * rank || sample_size - rule.fitted_slices < rank;
  if (automatic ? !few_rows : shrinkage <= 0) {
    whitening.root = root_of(std::move(factor), varying, whitening.deviation);
    const bool suspect = automatic && rank < length(varying);
    if (!suspect ||
        !fits_slices_exactly({centred, broadcast(whitening.root), whitening.rare, team})) {
      return whitening;
    }
    sample_size = double(rank + 1);
  }
  team.checkpoint();
  whitening.shrinkage = automatic ? estimate_shrinkage(correlation, sample_size) : shrinkage;
  shrink(correlation, whitening);
  whitening.root = root_of(PivotedFactor(correlation), varying, whitening.deviation);
  return whitening;
}

}  // namespace csdr::CSDR_TARGET

// The features of y and W that follow X in the moments. Compiled once for each target.
#pragma once

#include "generic/sdr/standardized.hpp"

namespace csdr::CSDR_TARGET {

constexpr double kSlack = 1e-9;  // keeps ratios of vanishing quantities finite

// Rows that take features to orthonormal ones, in order. A feature that those before it nearly
// determine gets a null row.
struct FeatureWhitening {
  Matrix root, kept;

  explicit FeatureWhitening(View covariance) : kept(1, covariance.rows) {
    constexpr double kCollinear = 1e-4;  // what is left then is the error of interpolated ranks
    const Index count = covariance.rows;
    Matrix units(count, count);
    for (Index k = 0; k < count; ++k) {
      units[k][k] = square_root(1.0 / (magnitude(covariance(k, k)) + kSlack));
    }
    root = product(inverse_cholesky(sandwich(units, covariance), kCollinear), units);
    for (Index k = 0; k < count; ++k) kept[0][k] = if_less(0.0, root[k][k], 1.0, 0.0);
  }
};

inline View feature_covariance(const Standardized& z, Index count) {
  return z.centred.covariance.block(z.layout().columns, z.layout().columns, count, count);
}

// The covariance of Z with each of the first features, in rows.
inline Matrix feature_cross(const Standardized& z, Index count) {
  const Index columns = z.layout().columns;
  return product(z.centred.covariance.block(columns, 0, count, columns), z.root.t());
}

// The same for orthonormal features.
struct FeatureMeans {
  FeatureWhitening features;
  Matrix rows;

  FeatureMeans(const Standardized& z, Index count)
      : features(feature_covariance(z, count)),
        rows(product(features.root, feature_cross(z, count))) {}
};

// For each feature, the total of `values` over those with its label.
inline Matrix totals_by(const Labels& labels, const Matrix& values) {
  Matrix totals(1, values.cols()), result(1, values.cols());
  for (Index k = 0; k < values.cols(); ++k) totals[0][labels[k]] += values[0][k];
  for (Index k = 0; k < values.cols(); ++k) result[0][k] = totals[0][labels[k]];
  return result;
}

// Each feature's penalty before any evidence. Those of one kind compete for the same prior.
inline Matrix prior_penalties(const Basis& basis, const Matrix& kept) {
  Matrix penalties = totals_by(basis.kind, kept);
  for (Index k = 0; k < kept.cols(); ++k) {
    penalties[0][k] = basis.penalty[k] * (k < basis.scores ? 1.0 : larger(penalties[0][k], 1.0));
  }
  return penalties;
}

}  // namespace csdr::CSDR_TARGET

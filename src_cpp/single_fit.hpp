// The full sample's estimate, with its signs fixed. LAPACK target only.
#pragma once

#include "estimate.hpp"

namespace csdr::CSDR_TARGET {

inline Standardized standardize(const Sample& sample, Team& team) {
  return {Centred(sample.moments, sample.layout), broadcast(sample.whitening.root), team};
}

inline Array to_array(const Matrix& matrix) {
  Array array(matrix.rows(), matrix.cols());
  std::copy_n(matrix[0], matrix.size(), array[0]);
  return array;
}

// The score's largest correlation with a column of X, with its sign. Ties go to the first.
inline double strongest_correlation(const Centred& centred, const double* direction) {
  double strongest = 0;
  for (Index j = 0; j < centred.layout.columns; ++j) {
    const double* row = centred.covariance[j];
    const double correlation =
        dot(row, direction, centred.layout.columns) * reciprocal_root(row[j], 1e-300);
    if (magnitude(correlation) > (1 + 1e-6) * magnitude(strongest)) strongest = correlation;
  }
  return strongest;
}

// Each score rises with the slice of y. One that has no such trend rises with the column of X
// that it follows most closely. Neither depends on units or on the order of the rows.
inline Estimate signed_estimate(const Standardized& z, const Method& method) {
  constexpr double kNoTrend = 1e-7;
  Spectrum spectrum = estimate(z, method);
  Matrix directions = product(spectrum.vectors, z.root);
  const Slices slices = z.slices(z.layout().y);
  Matrix trend(1, z.rank());
  for (Index slice = 0; slice < slices.count(); ++slice) {
    add_scaled(trend[0], slices.share(slice) * slice / slices.count(), slices.means[slice],
               z.rank());
  }
  for (Index k = 0; k < directions.rows(); ++k) {
    double sign = dot(trend[0], spectrum.vectors[k], z.rank());
    if (magnitude(sign) < kNoTrend) sign = strongest_correlation(z.centred, directions[k]);
    if (sign >= 0) continue;
    scale(spectrum.vectors[k], -1, z.rank());
    scale(directions[k], -1, directions.cols());
  }
  std::vector<double> values(z.rank());
  const bool signed_values = method.kernel == Kernel::phd && method.envelope == Envelope::none;
  for (Index k = 0; k < spectrum.values.size(); ++k) {
    values[k] = signed_values ? spectrum.values[0][k] : larger(spectrum.values[0][k], 0);
  }
  return {std::move(values), to_array(spectrum.vectors), to_array(directions)};
}

inline SliceMoments describe_slices(const Standardized& z, const Partition& partition,
                                    bool covariances) {
  const Slices slices = z.slices(partition);
  SliceMoments result{to_array(slices.shares).values, to_array(slices.means),
                      Array(covariances ? slices.count() : 0, z.rank() * z.rank())};
  for (Index slice = 0; slice < result.covariances.rows; ++slice) {
    z.team.checkpoint();
    const Matrix covariance = z.covariance(slices, slice);
    std::copy_n(covariance[0], covariance.size(), result.covariances[slice]);
  }
  return result;
}

}  // namespace csdr::CSDR_TARGET

// The full sample's estimate, with its signs fixed. LAPACK target only.
#pragma once

#include "generic/sdr/estimate.hpp"

namespace csdr::CSDR_TARGET {

inline Standardized standardize(const Sample& sample, Team& team) {
  return {Centred(sample.moments, sample.layout), broadcast(sample.whitening.root),
          sample.whitening.rare, team};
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
inline Estimate orient(const Standardized& z, Matrix vectors) {
  constexpr double kNoTrend = 1e-7;
  Matrix directions = product(vectors, z.root);
  const Centred& centred = z.centred;
  const Partition& y = z.layout().y;
  Matrix trend(1, directions.cols());
  for (Index cell = 0; cell < z.layout().cells(); ++cell) {
    const double place = y.of_cell[cell] / (centred.weight * double(y.count));
    add_scaled(trend[0], place, centred.moments.sum(cell), trend.cols());
    add_scaled(trend[0], -place * centred.moments.weights[cell], centred.mean[0], trend.cols());
  }
  for (Index k = 0; k < directions.rows(); ++k) {
    double sign = dot(trend[0], directions[k], trend.cols());
    if (magnitude(sign) < kNoTrend) sign = strongest_correlation(z.centred, directions[k]);
    if (sign >= 0) continue;
    scale(vectors[k], -1, z.rank());
    scale(directions[k], -1, directions.cols());
  }
  return {std::vector<double>(z.rank()), to_array(vectors), to_array(directions)};
}

inline Estimate signed_estimate(const Standardized& z, const Method& method) {
  Spectrum spectrum = estimate(z, method);
  Estimate found = orient(z, std::move(spectrum.vectors));
  const bool signed_values = method.kernel.formula == Formula::phd;
  for (Index k = 0; k < spectrum.values.size(); ++k) {
    found.values[k] = signed_values ? spectrum.values[0][k] : larger(spectrum.values[0][k], 0);
  }
  return found;
}

// `covariance` gives that of a slice, if they are wanted.
template <class Covariance>
SliceMoments describe(const Standardized& z, const Slices& slices, bool covariances,
                      const Covariance& covariance) {
  SliceMoments result{to_array(slices.shares).values, to_array(slices.means),
                      Array(covariances ? slices.count() : 0, z.rank() * z.rank())};
  for (Index slice = 0; slice < result.covariances.rows; ++slice) {
    z.team.checkpoint();
    std::copy_n(covariance(slice)[0], result.covariances.cols, result.covariances[slice]);
  }
  return result;
}

inline SliceMoments describe_slices(const Standardized& z, Kernel kernel, bool covariances) {
  if (!kernel.partial) {
    const Slices slices = z.slices(z.layout().y);
    return describe(z, slices, covariances, [&](Index h) { return z.covariance(slices, h); });
  }
  const Conditioned given_w(z);
  const Slices joint = given_w.slices();
  const Slices shown = kernel.formula == Formula::sir ? given_w.stretched_slices() : joint;
  return describe(z, shown, covariances, [&](Index h) {
    Matrix covariance = given_w.covariance(joint, h);  // stretching keeps the second moments
    covariance.add_outer(1.0, joint.means[h]);
    covariance.add_outer(-1.0, shown.means[h]);
    return covariance;
  });
}

inline Correlations describe_correlations(const Standardized& z, const Whitening& whitening) {
  const Slices slices = z.slices(z.layout().y);
  const Index columns = z.layout().columns;
  Correlations result{Array(columns, columns), Array(slices.count(), columns)};
  std::vector<double> inverse(columns);
  for (Index j = 0; j < columns; ++j) inverse[j] = reciprocal(whitening.deviation[j], 0);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < columns; ++i) {
      result.of_columns[j][i] = z.centred.covariance[j][i] * inverse[j] * inverse[i];
    }
    for (Index h = 0; h < slices.count(); ++h) {
      result.slice_means[h][j] = slices.offsets[h][j] * inverse[j];
    }
  }
  return result;
}

// The covariance of Z with the tilts.
inline std::vector<double> tilt_slope(const Standardized& z) {
  const Standardized::TiltSums tilts = z.tilt_sums();
  Matrix centred = tilts.sum;
  add_scaled(centred[0], -tilts.mean, z.centred.mean[0], centred.cols());
  return to_array(product(centred, z.root.t())).values;
}

inline Residuals describe_residuals(const Standardized& z) {
  const Conditioned given_w(z);
  Matrix covariance = z.covariance();
  covariance.add(-1.0, gram(given_w.between()));
  Index features = 0;
  for (Index k = 0; k < given_w.feature_root().rows(); ++k) {
    features += given_w.feature_root()[k][k] > 0;
  }
  return {to_array(given_w.map()), to_array(covariance), features};
}

}  // namespace csdr::CSDR_TARGET

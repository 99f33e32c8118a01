// From sums about an origin to means and covariances, by slice and on the Z scale.
// Compiled once for each target.
#pragma once

#include "generic/algebra/matrix.hpp"

namespace csdr::CSDR_TARGET {

// A slice with less than this share of the weight is what rounding left of an empty one.
constexpr double kEmptyShare = 1e-14;

inline Matrix broadcast(const Array& array) {
  Matrix result(array.rows, array.cols);
  for (Index i = 0; i < result.size(); ++i) result[0][i] = array.values[i];
  return result;
}

inline Matrix broadcast(const std::vector<double>& values) {
  Matrix row(1, length(values));
  for (Index i = 0; i < row.size(); ++i) row[0][i] = values[i];
  return row;
}

// Sums of squares over `groups`, times `factor`, for the first `size` columns.
inline Matrix sum_scatters(Moments<const Real> moments, const Labels& groups, Real factor,
                           Index size) {
  Matrix total(size, size);
  for (Label group : groups) {
    for (Index i = 0; i < size; ++i) {
      add_scaled(total[i], factor, moments.scatter(group) + i * moments.shape.width, i + 1);
    }
  }
  total.mirror_lower();
  return total;
}

// The mean and covariance of all columns, X's and the features', on their own scale.
struct Centred {
  Moments<const Real> moments;
  const Layout& layout;
  Real weight = 0.0;
  Matrix mean, covariance;

  Centred(Moments<const Real> moments, const Layout& layout)
      : moments(moments), layout(layout), mean(1, moments.shape.width) {
    const Index width = moments.shape.width;
    for (Index cell = 0; cell < layout.cells(); ++cell) {
      weight += moments.weights[cell];
      add_scaled(mean[0], 1.0, moments.sum(cell), width);
    }
    scale(mean[0], reciprocal(weight), width);
    Labels groups(moments.shape.groups - (layout.tilted() ? kTiltCells : 0));
    std::iota(groups.begin(), groups.end(), 0);
    covariance = sum_scatters(moments, groups, reciprocal(weight), width);
    covariance.add_outer(-1.0, mean[0]);
  }

  View covariance_of_x() const { return covariance.block(0, 0, layout.columns, layout.columns); }
};

struct Slices {
  const Partition& partition;
  Matrix shares;   // in a single row
  Matrix offsets;  // each slice's mean less the overall one, for X and the features
  Matrix means;    // the same on the Z scale

  Index count() const { return partition.count; }
  const Real& share(Index slice) const { return shares[0][slice]; }
};

struct Standardized {
  Centred centred;
  Matrix root;        // Z = root (x - mean)
  const Array& rare;  // see Whitening
  Team& team;         // long kernels stop when it does

  const Layout& layout() const { return centred.layout; }
  Index rank() const { return root.rows(); }

  Slices slices(const Partition& partition) const {
    const Index columns = centred.moments.shape.width;
    Matrix shares(1, partition.count), offsets(partition.count, columns);
    for (Index cell = 0; cell < layout().cells(); ++cell) {
      shares[0][partition.of_cell[cell]] += centred.moments.weights[cell];
      add_scaled(offsets[partition.of_cell[cell]], 1.0, centred.moments.sum(cell), columns);
    }
    for (Index slice = 0; slice < partition.count; ++slice) {
      Real& weight = shares[0][slice];
      const Real inverse = reciprocal(weight, kEmptyShare * centred.weight);
      add_scaled(offsets[slice], -weight, centred.mean[0], columns);
      scale(offsets[slice], inverse, columns);
      weight = if_less(0.0, inverse, weight / centred.weight, 0.0);
    }
    Matrix means = product(offsets.block(0, 0, partition.count, layout().columns), root.t());
    return {partition, std::move(shares), std::move(offsets), std::move(means)};
  }

  // cov(Z). It is the identity unless the covariance was shrunk.
  Matrix covariance() const { return sandwich(root, centred.covariance_of_x()); }

  // The slice's mean of (v - origin)(v - origin)', for the first `size` columns.
  Matrix second_moment(const Slices& slices, Index slice, Index size) const {
    Labels groups;
    for (Index cell = 0; cell < layout().cells(); ++cell) {
      if (slices.partition.of_cell[cell] == slice) groups.push_back(layout().group_of_cell[cell]);
    }
    std::sort(groups.begin(), groups.end());
    groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
    for (Index cell = 0; cell < layout().cells(); ++cell) {
      if (slices.partition.of_cell[cell] != slice &&
          std::binary_search(groups.begin(), groups.end(), layout().group_of_cell[cell])) {
        throw std::invalid_argument("This kernel needs each scatter to lie within one slice.");
      }
    }
    const Real inverse = reciprocal(slices.share(slice) * centred.weight);
    return sum_scatters(centred.moments, groups, inverse, size);
  }

  // cov(Z given the slice).
  Matrix covariance(const Slices& slices, Index slice) const {
    const Index columns = layout().columns;
    Matrix within = second_moment(slices, slice, columns);
    Matrix mean(centred.mean.block(0, 0, 1, columns));
    add_scaled(mean[0], 1.0, slices.offsets[slice], columns);
    within.add_outer(-1.0, mean[0]);
    return sandwich(root, within);
  }

  struct TiltSums {
    Real mean;   // of the tilts
    Matrix sum;  // the mean of tilt times (x - origin)
  };

  TiltSums tilt_sums() const {
    TiltSums result{0.0, Matrix(1, layout().columns)};
    for (Index side = 0; side < kTiltCells; ++side) {
      const Index cell = layout().cells() + side;
      result.mean += tilt_factor(side) * centred.moments.weights[cell];
      add_scaled(result.sum[0], tilt_factor(side), centred.moments.sum(cell), layout().columns);
    }
    return result;
  }

  Real tilt_factor(Index side) const {
    return (side == 0 ? 1.0 : -1.0) * reciprocal(centred.weight);
  }

  // mean(e z z'), with e the tilt less its mean.
  Matrix tilted_covariance() const {
    const Index columns = layout().columns;
    const Real* mean = centred.mean[0];
    const auto [tilt, sum] = tilt_sums();
    Matrix result(columns, columns);
    for (Index side = 0; side < kTiltCells; ++side) {
      const Label group = layout().group_of_cell[layout().cells() + side];
      result.add(1.0, sum_scatters(centred.moments, {group}, tilt_factor(side), columns));
    }
    for (Index i = 0; i < columns; ++i) {
      add_scaled(result[i], -mean[i], sum[0], columns);
      add_scaled(result[i], tilt * mean[i] - sum[0][i], mean, columns);
      add_scaled(result[i], -tilt, centred.covariance[i], columns);
    }
    return sandwich(root, result);
  }
};

}  // namespace csdr::CSDR_TARGET

// A sample in each lane. Compiled once for each target.
#pragma once

#include "generic/sdr/standardized.hpp"

namespace csdr::CSDR_TARGET {

struct Replicates {
  Standardized z;
  Matrix frame;  // takes directions from each lane's Z scale to the full sample's
};

// One worker's memory for moments in lanes. What it returns lasts until its next call.
class Batch {
 public:
  Standardized repeat(const Sample& sample, Team& team) {
    lanes_.reshape(1, sample.moments.shape.size());
    for (Index l = 0; l < kLanes; ++l) fill_lane(l, sample.moments);
    return {Centred(moments(sample.moments.shape), sample.layout), broadcast(sample.whitening.root),
            sample.whitening.rare, team};
  }

  // Resamples `first` and on, each standardized again. Spare lanes repeat the last one.
  Replicates draw(const Resamples& resamples, Index first, const Layout& layout,
                  const Whitening& whitening, Team& team) {
    const Shape shape = resamples.shape;
    lanes_.reshape(1, shape.size());
    for (Index l = 0; l < kLanes; ++l) {
      const bool spare = first + l >= resamples.count;
      if (!spare) drawn_.assign(shape.size(), 0.0);
      const auto drawn = Moments<double>::packed(shape, drawn_.data());
      if (!spare) resamples.draw(first + l, drawn, scratch_, team);
      fill_lane(l, drawn.read_only());
    }
    return standardize_again(Centred(moments(shape), layout), whitening, team);
  }

 private:
  Moments<const Real> moments(Shape shape) const {
    return Moments<const Real>::packed(shape, lanes_[0]);
  }

  void fill_lane(Index l, Moments<const double> from) {
    const Shape shape = from.shape;
    const auto to = Moments<Real>::packed(shape, lanes_[0]);
    for (Index i = 0; i < shape.cells; ++i) set_lane(to.weights[i], l, from.weights[i]);
    for (Index i = 0; i < shape.sum_size(); ++i) set_lane(to.sums[i], l, from.sums[i]);
    for (Index row = 0; row < shape.groups * shape.width; ++row) {
      const Index start = row * shape.width, end = start + row % shape.width;
      for (Index i = start; i <= end; ++i) set_lane(to.scatters[i], l, from.scatters[i]);
    }
  }

  // On the full sample's Z scale the covariance is near I, so plain Cholesky is safe. A direction
  // in which the resample does not vary is dropped.
  static Replicates standardize_again(Centred centred, const Whitening& whitening, Team& team) {
    constexpr double kLeastVariance = 1e-9;
    const Matrix full_root = broadcast(whitening.root);
    Matrix covariance(centred.covariance_of_x());
    scale(covariance[0], whitening.scale, covariance.size());
    for (Index j = 0; j < covariance.rows(); ++j) covariance[j][j] += whitening.ridge[j];
    covariance = sandwich(full_root, covariance);
    for (Index i = 0; i < length(whitening.filler); ++i) covariance[i][i] += whitening.filler[i];
    Matrix frame = inverse_cholesky(covariance, kLeastVariance);
    Matrix root = product(noting_zeros(frame), full_root);
    return {{std::move(centred), std::move(root), whitening.rare, team}, std::move(frame)};
  }

  Matrix lanes_;
  std::vector<double> drawn_;
  Scratch scratch_;
};

// How many lanes of the batch that starts at `first` hold one of `count` problems.
inline Index used_lanes(Index first, Index count) { return std::min(kLanes, count - first); }

template <class T>
Real gather(const T* values, Index first, Index count, Index step = 1) {
  Real result = 0.0;
  for (Index l = 0; l < kLanes; ++l) {
    set_lane(result, l, static_cast<double>(values[std::min(first + l, count - 1) * step]));
  }
  return result;
}

// Writes each lane's numbers at the start of its own row of `out`.
inline void scatter(const Real* values, Index size, Index first, Array& out, Index offset = 0) {
  for (Index l = 0; l < used_lanes(first, out.rows); ++l) {
    for (Index i = 0; i < size; ++i) out[first + l][offset + i] = lane(values[i], l);
  }
}

inline double add_lanes(const Real& x, Index used) {
  double total = 0;
  for (Index l = 0; l < used; ++l) total += lane(x, l);
  return total;
}

// Adds the batches' surfaces in order, so that the sum does not depend on the threads.
inline Array add_surfaces(const Array& by_batch, const Grid& grid) {
  Array total(length(grid.nu), length(grid.xi));
  for (Index batch = 0; batch < by_batch.rows; ++batch) {
    for (Index i = 0; i < by_batch.cols; ++i) total.values[i] += by_batch[batch][i];
  }
  return total;
}

}  // namespace csdr::CSDR_TARGET

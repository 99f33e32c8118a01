// Z given W, on which the partial kernels work. Compiled once for each target.
//
// The residual e is Z less its mean in the row's slice of W and, if the moments hold features of
// W, less its regression on those inside the slices.
#pragma once

#include "generic/sdr/kernels.hpp"

namespace csdr::CSDR_TARGET {

// A factor of the covariance of the joint slices' means inside the slices of W.
inline Matrix within_w_factor(const Layout& layout, const Slices& joint) {
  Labels w_of_joint(layout.joint.count);
  for (Index cell = 0; cell < layout.cells(); ++cell) {
    w_of_joint[layout.joint.of_cell[cell]] = layout.w.of_cell[cell];
  }
  return contrasts(joint, w_of_joint, layout.w.count);
}

class Conditioned {
 public:
  explicit Conditioned(const Standardized& z)
      : z_(z), strata_(z.slices(z.layout().w)), between_(sir_factor(strata_)) {
    const Index columns = z.layout().columns, width = strata_.offsets.cols();
    map_ = Matrix(z.rank(), width);
    for (Index k = 0; k < z.rank(); ++k) add_scaled(map_[k], 1.0, z.root[k], columns);
    if (width > columns) adjust(columns, width - columns);
    spectrum_ = KernelMatrix::from_factor(between_).spectrum();
  }

  // A factor of cov(Z) - cov(e), which without features is K_W.
  const Matrix& between() const { return between_; }
  // e = map (v - its mean in the slice of W), where v holds X and the features.
  const Matrix& map() const { return map_; }
  // Rows that make the features orthonormal inside the slices; null for one that adds nothing.
  const Matrix& feature_root() const { return feature_root_; }

  // rows cov(e)^(-1/2). A direction that W fixes entirely is dropped.
  Matrix whiten(Matrix rows) const {
    multiply_by_inverse_root(rows, spectrum_);
    return rows;
  }

  Matrix whiten_both_sides(Matrix symmetric) const {
    return whiten(Matrix(whiten(std::move(symmetric)).t()));
  }

  // The joint slices, with the means of e. Their offsets are from the slices of W.
  Slices slices() const {
    const Layout& layout = z_.layout();
    Slices joint = z_.slices(layout.joint);
    for (Index cell = 0; cell < layout.cells(); ++cell) {
      const Index own = layout.joint.of_cell[cell];
      const Real part = share(cell) * reciprocal(joint.share(own));
      add_scaled(joint.offsets[own], -part, strata_.offsets[layout.w.of_cell[cell]], map_.cols());
    }
    joint.means = product(joint.offsets, map_.t());
    return joint;
  }

  // The features explain part of the slices too, which leaves e less to follow. These means are
  // stretched to make up for that, so that SIR on them gives partial canonical correlations.
  Slices stretched_slices() const {
    Slices joint = slices();
    const Index count = feature_root_.rows();
    if (count == 0) return joint;
    Matrix features = product(joint.offsets.block(0, z_.layout().columns, joint.count(), count),
                              feature_root_.t());
    for (Index h = 0; h < joint.count(); ++h) {
      scale(features[h], square_root(joint.share(h)), count);
      scale(joint.means[h], square_root(joint.share(h)), z_.rank());
    }
    Matrix by_direction(joint.means.t());
    multiply_by_inverse_root(by_direction,
                             KernelMatrix::from_factor(Matrix(features.t())).spectrum());
    joint.means.assign(by_direction.t());
    for (Index h = 0; h < joint.count(); ++h) {
      scale(joint.means[h], reciprocal_root(joint.share(h)), z_.rank());
    }
    return joint;
  }

  // cov(e given the joint slice). A slice may gather cells from several slices of W.
  Matrix covariance(const Slices& joint, Index slice) const {
    const Layout& layout = z_.layout();
    const Index width = map_.cols();
    const Real inverse = reciprocal(joint.share(slice));
    Matrix total = z_.second_moment(joint, slice, width), own(1, width), centre(1, width);
    for (Index cell = 0; cell < layout.cells(); ++cell) {
      if (layout.joint.of_cell[cell] != slice) continue;
      const Real* sum = z_.centred.moments.sum(cell);
      const Real part = share(cell) * inverse, per_sum = inverse * reciprocal(z_.centred.weight);
      for (Index j = 0; j < width; ++j) {
        centre[0][j] = z_.centred.mean[0][j] + strata_.offsets[layout.w.of_cell[cell]][j];
        own[0][j] = per_sum * sum[j] - 0.5 * part * centre[0][j];
      }
      for (Index i = 0; i < width; ++i) {
        add_scaled(total[i], -centre[0][i], own[0], width);
        add_scaled(total[i], -own[0][i], centre[0], width);
      }
    }
    total.add_outer(-1.0, joint.offsets[slice]);
    return sandwich(map_, total);
  }

 private:
  Real share(Index cell) const {
    return z_.centred.moments.weights[cell] * reciprocal(z_.centred.weight);
  }

  // rows (I - K)^(-1/2), where K has this spectrum. What K explains entirely is dropped.
  static void multiply_by_inverse_root(Matrix& rows, const Spectrum& explained) {
    Matrix along = product(rows, explained.vectors.t());
    for (Index k = 0; k < along.cols(); ++k) {
      const Real change = reciprocal_root(1.0 - explained.values[0][k], kNullEigenvalue) - 1.0;
      for (Index i = 0; i < along.rows(); ++i) along[i][k] *= change;
    }
    rows.add(1.0, product(along, explained.vectors));
  }

  void adjust(Index columns, Index count) {
    constexpr double kCollinear = 1e-7;  // smaller pivots would carry rounding past 1e-8
    const Matrix& covariance = z_.centred.covariance;
    Matrix within(covariance.block(columns, 0, count, columns + count)), units(count, count);
    for (Index k = 0; k < count; ++k) {
      const Real& mean = z_.centred.mean[0][columns + k];
      units[k][k] = reciprocal_root(covariance[columns + k][columns + k] + mean * mean);
      for (Index w = 0; w < strata_.count(); ++w) {
        const Real* offsets = strata_.offsets[w];
        add_scaled(within[k], -(strata_.share(w) * offsets[columns + k]), offsets, columns + count);
      }
    }
    const Matrix own = sandwich(units, within.block(0, columns, count, count));
    feature_root_ = product(inverse_cholesky(own, kCollinear), units);
    const Matrix slopes =
        product(feature_root_, product(within.block(0, 0, count, columns), z_.root.t()));
    const Matrix coefficients = product(slopes.t(), feature_root_);
    for (Index k = 0; k < z_.rank(); ++k)
      add_scaled(map_[k] + columns, -1.0, coefficients[k], count);
    between_ = stack_rows(between_, slopes);
  }

  const Standardized& z_;
  Slices strata_;
  Matrix between_, map_, feature_root_;
  Spectrum spectrum_;
};

inline Matrix partial_sir_factor(const Standardized& z, const Conditioned& given_w) {
  return given_w.whiten(within_w_factor(z.layout(), given_w.stretched_slices()));
}

inline Matrix partial_save_kernel(const Standardized& z, const Conditioned& given_w) {
  const Slices joint = given_w.slices();
  Matrix overall = z.covariance();
  overall.add(-1.0, gram(given_w.between()));
  const RareSpace rare(z);
  Matrix means = rare.mean_factor(joint);
  if (means.rows() > 0) means = given_w.whiten(std::move(means));
  return mean_square(z, joint, means, [&](Index slice) {
    Matrix gap = given_w.covariance(joint, slice);
    gap.add(-1.0, overall);
    return given_w.whiten_both_sides(rare.without(std::move(gap)));
  });
}

}  // namespace csdr::CSDR_TARGET

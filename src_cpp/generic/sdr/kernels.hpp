// Each kernel, written once, on standardized moments. Compiled once for each target.
#pragma once

#include "generic/sdr/standardized.hpp"

namespace csdr::CSDR_TARGET {

// A positive semi-definite kernel K. While its rank is low it is held as a factor: K = M'M.
struct KernelMatrix {
  Matrix matrix;
  bool factored;

  static KernelMatrix from_factor(Matrix factor) {
    if (factor.rows() >= factor.cols()) return {gram(factor), false};
    return {std::move(factor), true};
  }

  // The kernel in the coordinates of orthonormal rows.
  KernelMatrix within(View basis) const {
    if (factored) return from_factor(product(matrix, basis.t()));
    return {sandwich(basis, matrix), false};
  }

  Matrix dense() const { return factored ? gram(matrix) : matrix; }

  // A factored kernel lists only as many eigenpairs as its factor has rows.
  Spectrum spectrum() const {
    Spectrum result;
    if (!factored) {
      EigenSolver().solve(matrix, matrix.rows(), result);
    } else if (matrix.rows() > 0) {
      const Matrix basis = row_basis(matrix);
      result = within(basis).spectrum();
      result.vectors = product(result.vectors, basis);
    } else {
      result.vectors = matrix;
    }
    return result;
  }
};

// A factor of the covariance of the slices' means about their parents'. Each slice is set against
// the earlier ones of its parent, which takes one row fewer than there are slices in the parent.
inline Matrix contrasts(const Slices& slices, const Labels& parent_of, Index parents) {
  const Index rank = slices.means.cols();
  Matrix factor(slices.count() - parents, rank), shares(1, parents), means(parents, rank);
  std::vector<bool> begun(parents);
  for (Index slice = 0, row = 0; slice < slices.count(); ++slice) {
    const Index parent = parent_of[slice];
    const Real before = shares[0][parent];
    shares[0][parent] += slices.share(slice);
    const Real step = slices.share(slice) * reciprocal(shares[0][parent]);
    const Real size = square_root(before * step);
    for (Index j = 0; j < rank; ++j) {
      const Real gap = slices.means[slice][j] - means[parent][j];
      means[parent][j] += step * gap;
      if (begun[parent]) factor[row][j] = size * gap;
    }
    row += begun[parent];
    begun[parent] = true;
  }
  return factor;
}

inline Matrix sir_factor(const Slices& slices) {
  return contrasts(slices, Labels(slices.count(), 0), 1);
}

inline Matrix cume_factor(const Slices& slices) {
  const Index rank = slices.means.cols();
  Matrix factor(slices.count() - 1, rank), running(1, rank);
  for (Index slice = 0; slice < factor.rows(); ++slice) {
    add_scaled(running[0], slices.share(slice), slices.means[slice], rank);
    add_scaled(factor[slice], square_root(slices.share(slice)), running[0], rank);
  }
  return factor;
}

// The part of Z along which only a few rows vary. Its variance in a slice says no more than its
// mean does, with far more noise, so second-order kernels put the one in the place of the other.
class RareSpace {
 public:
  explicit RareSpace(const Standardized& z) {
    if (z.rare.rows == 0) return;
    Matrix axes = product(broadcast(z.rare), z.root.t());
    for (Index k = 0; k < axes.rows(); ++k) {
      scale(axes[k], reciprocal_root(dot(axes[k], axes[k], z.rank()), 1e-300), z.rank());
    }
    constexpr double kDependent = 1e-9;
    basis_ = product(inverse_cholesky(gram(axes.t()), kDependent), axes);
  }

  // Takes this part out of a symmetric matrix, but leaves its products with the rest of Z.
  Matrix without(Matrix symmetric) const {
    if (basis_.rows() > 0) symmetric.add(-1.0, inside(symmetric));
    return symmetric;
  }

  // The slices' means in this part, in rows whose Gram matrix is SIR's kernel there.
  Matrix mean_factor(const Slices& slices) const {
    if (basis_.rows() == 0) return Matrix(0, slices.means.cols());
    Matrix means = product(product(slices.means, basis_.t()), basis_);
    for (Index h = 0; h < slices.count(); ++h) {
      scale(means[h], square_root(slices.share(h)), means.cols());
    }
    return means;
  }

 private:
  Matrix inside(const Matrix& symmetric) const {
    return sandwich(basis_.t(), sandwich(basis_, symmetric));
  }

  Matrix basis_;
};

// The mean over slices of the square of gap(slice), a symmetric matrix, plus factor'factor.
template <class Gap>
Matrix mean_square(const Standardized& z, const Slices& slices, const Matrix& factor,
                   const Gap& gap) {
  Matrix total = factor.rows() > 0 ? gram(factor) : Matrix(z.rank(), z.rank());
  for (Index slice = 0; slice < slices.count(); ++slice) {
    z.team.checkpoint();
    total.add(slices.share(slice), gram(gap(slice).t()));
  }
  return total;
}

inline Matrix save_kernel(const Standardized& z, const Partition& partition) {
  const Slices slices = z.slices(partition);
  const Matrix overall = z.covariance();
  const RareSpace rare(z);
  return mean_square(z, slices, rare.mean_factor(slices), [&](Index slice) {
    Matrix gap = z.covariance(slices, slice);
    gap.add(-1.0, overall);
    return rare.without(std::move(gap));
  });
}

// Li and Wang (2007): 2 E[(E[ZZ'|y] - I)^2] + 2 K^2 + 2 tr(K) K, where K is SIR's kernel.
inline Matrix directional_kernel(const Standardized& z) {
  const Slices slices = z.slices(z.layout().y);
  const Matrix overall = z.covariance(), sir = gram(sir_factor(slices));
  const RareSpace rare(z);
  Matrix total = mean_square(z, slices, Matrix(), [&](Index slice) {
    Matrix gap = z.covariance(slices, slice);
    gap.add_outer(1.0, slices.means[slice]);
    gap.add(-1.0, overall);
    return rare.without(std::move(gap));
  });
  Real trace = 0.0;
  for (Index i = 0; i < z.rank(); ++i) trace += sir[i][i];
  total.add(1.0, gram(sir));
  total.add(trace, sir);
  scale(total[0], 2.0, total.size());
  return total;
}

// If all of X is rare, as a one-hot table may be, that part is all that there is to go on.
inline Matrix hessian_kernel(const Standardized& z) {
  Matrix curvature = z.tilted_covariance();
  return z.rare.rows < z.rank() ? RareSpace(z).without(std::move(curvature)) : curvature;
}

// K_Y. That of pHd is indefinite, so its square stands for it.
inline KernelMatrix response_kernel(const Standardized& z, Kernel kernel) {
  const Partition& y = z.layout().y;
  switch (kernel.formula) {
    case Formula::sir: return KernelMatrix::from_factor(sir_factor(z.slices(y)));
    case Formula::cume: return KernelMatrix::from_factor(cume_factor(z.slices(y)));
    case Formula::save: return {save_kernel(z, y), false};
    case Formula::dr: return {directional_kernel(z), false};
    case Formula::phd: return KernelMatrix::from_factor(hessian_kernel(z));
  }
  throw std::invalid_argument("The formula is unknown.");
}

}  // namespace csdr::CSDR_TARGET

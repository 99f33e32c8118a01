// The two stages of Hung, Liu and Lu, for many (nu, xi) from one sample.
// Compiled once for each target.
#pragma once

#include "generic/sdr/conditioned.hpp"

namespace csdr::CSDR_TARGET {

// K(xi) = xi of_w + (1 - xi) partial, in the coordinates of `basis`.
struct HybridKernel {
  Matrix basis, of_w, partial;
};

// Every K(xi) lies in the span of the joint slices' means, which is often far smaller than Z's.
inline HybridKernel first_order_hybrid(const Standardized& z, const Method& method) {
  const Conditioned given_w(z);
  const Matrix within = within_w_factor(z.layout(), z.slices(z.layout().joint));
  const Matrix joint = stack_rows(given_w.between(), within, method.dimension);
  Matrix basis = row_basis(joint);
  const auto reduced = [&](const Matrix& factor) { return gram(product(factor, basis.t())); };
  const bool naive = method.envelope == Envelope::joint;
  Matrix of_w = reduced(naive ? joint : given_w.between());
  Matrix partial = naive ? of_w : reduced(given_w.whiten(given_w.whiten(within)));
  return {std::move(basis), std::move(of_w), std::move(partial)};
}

inline HybridKernel second_order_hybrid(const Standardized& z, const Method& method) {
  if (method.envelope == Envelope::joint) {
    const Matrix joint = save_kernel(z, z.layout().joint);
    return {Matrix::identity(z.rank()), joint, joint};
  }
  const Conditioned given_w(z);
  return {Matrix::identity(z.rank()), save_kernel(z, z.layout().w),
          given_w.whiten_both_sides(partial_save_kernel(z, given_w))};
}

class TwoStage {
 public:
  // Bases come back times `frame`, which takes this sample's Z scale to the caller's.
  TwoStage(const Standardized& z, const Method& method, View frame)
      : dimension_(method.dimension),
        rank_(z.rank()),
        hybrid_(method.second_order ? second_order_hybrid(z, method)
                                    : first_order_hybrid(z, method)),
        full_target_(response_kernel(z, method.kernel)),
        target_(full_target_.within(hybrid_.basis)),
        frame_(frame),
        framed_basis_(product(hybrid_.basis, frame)) {}

  Index size() const { return hybrid_.basis.rows(); }
  const Matrix& envelope_values() const { return envelope_.values; }

  // The first stage. `most` is the largest nu that will be asked for.
  void set_xi(const Real& xi, Index most) {
    mixed_.reshape(size(), size());
    for (Index i = 0; i < mixed_.size(); ++i) {
      mixed_[0][i] = xi * hybrid_.of_w[0][i] + (1.0 - xi) * hybrid_.partial[0][i];
    }
    most = std::min(most, size());
    solver_.solve(mixed_, most, envelope_);
    // Null eigenvectors are arbitrary, so they never enter an envelope.
    const Real* values = envelope_.values[0];
    for (Index k = dimension_; k < most; ++k) {
      const Real keep = if_less(kNullEigenvalue * values[0], values[k], 1.0, 0.0);
      if (!all_less(0.0, keep)) scale(envelope_.vectors[k], keep, size());
    }
    const View vectors = envelope_.vectors.top(most);
    multiply(vectors, framed_basis_, framed_envelope_);
    multiply(vectors, target_.matrix.t(), loadings_);
    if (target_.factored) {
      const View first = loadings_.top(std::min(vectors.rows, loadings_.cols()));
      multiply_symmetric(first, first.t(), rotated_);
    } else {
      multiply_symmetric(loadings_, vectors.t(), rotated_);
    }
    summed_rows_ = 0;
  }

  // Orthonormal rows that span B(nu, xi). It is quickest to ask with nu ascending.
  const Matrix& span(Index nu) {
    if (nu >= rank_) return direct_span();
    nu = std::min(nu, size());
    if (nu == dimension_) {
      span_.assign(framed_envelope_.top(nu));
    } else if (nu <= rotated_.rows()) {
      multiply(solver_.leading(rotated_.block(0, 0, nu, nu), dimension_), framed_envelope_.top(nu),
               span_);
    } else {
      multiply(leading_by_factor(nu), framed_envelope_.top(nu), span_);
    }
    orthonormalize(span_);
    return span_;
  }

  // E'K_Y E for all the eigenvectors E that set_xi kept.
  Matrix rotated_target() const { return target_.factored ? gram(loadings_.t()) : rotated_; }

  // The whole spectrum of EE'K_Y EE'.
  Spectrum spectrum(const Real& xi, Index nu) {
    set_xi(xi, nu);
    Spectrum result = KernelMatrix{rotated_target(), false}.spectrum();
    result.vectors = product(result.vectors, framed_envelope_);
    return result;
  }

 private:
  // With G the envelope's loadings on K_Y's factor, GG' is nu x nu, but G'G has the size of
  // K_Y's rank and grows by one term with nu.
  const Matrix& leading_by_factor(Index nu) {
    if (summed_rows_ == 0 || summed_rows_ > nu) {
      multiply_symmetric(loadings_.top(nu).t(), loadings_.top(nu), summed_);
      summed_rows_ = nu;
    }
    for (; summed_rows_ < nu; ++summed_rows_) summed_.add_outer(1.0, loadings_[summed_rows_]);
    multiply(solver_.leading(summed_, dimension_), loadings_.top(nu).t(), coordinates_);
    return coordinates_;
  }

  const Matrix& direct_span() {
    if (direct_.rows() == 0) {
      if (full_target_.factored) {
        multiply(full_target_.spectrum().vectors.top(dimension_), frame_, direct_);
      } else {
        multiply(solver_.leading(full_target_.matrix, dimension_), frame_, direct_);
      }
      orthonormalize(direct_);
    }
    return direct_;
  }

  Index dimension_, rank_;
  HybridKernel hybrid_;
  KernelMatrix full_target_, target_;
  Matrix frame_, framed_basis_;

  EigenSolver solver_;
  Spectrum envelope_;
  Matrix mixed_, framed_envelope_, loadings_, rotated_, summed_, coordinates_, span_, direct_;
  Index summed_rows_ = 0;
};

// The largest nu of the grid that needs an envelope; at least the dimension.
inline Index largest_envelope(const Grid& grid, const Method& method, Index rank) {
  Index most = method.dimension;
  for (Index nu : grid.nu) most = nu < rank ? std::max(most, nu) : most;
  return most;
}

}  // namespace csdr::CSDR_TARGET

// A link's terms and slopes, with a row of the data in each lane. Compiled once for each target.
#pragma once

#include "generic/algebra/matrix.hpp"

namespace csdr::CSDR_TARGET {

// exp(-x) for x >= 0, to 1e-13: the series of its 256th root, squared eight times.
CSDR_INLINE Real decay(const Real& x) {
  const Real small = smaller(x, 200.0) * (-1.0 / 256);
  Real value = 1.0;
  for (Index k = 8; k > 0; --k) value = 1.0 + value * small * (1.0 / double(k));
  for (Index k = 0; k < 8; ++k) value *= value;
  return value;
}

class TermBatch {
 public:
  explicit TermBatch(Terms terms)
      : terms_(terms),
        n_factors_(*std::max_element(terms.factors, terms.factors + terms.count * terms.dimension) +
                   1),
        factors_(terms.dimension, kMostFactors),
        derivatives_(terms.dimension, kMostFactors),
        values_(1, terms.count) {
    for (Index k = 0; k < kMostFactors; ++k) roots_[k] = std::sqrt(double(k));
    for (Index k = 1; k < kMostFactors; ++k) inverse_roots_[k] = 1 / roots_[k];
  }

  // Lanes past the last row repeat it.
  const Real* load(Scores scores, Index first) {
    // The functions are those of a Gaussian kernel under normal scores, for which the square of the
    // stretch is 1 + 4 kEnvelope. Envelopes from 0.12 to 0.25 did alike.
    constexpr double kEnvelope = 0.2, kStretch = 1.3416407864998738;
    for (Index j = 0; j < terms_.dimension; ++j) {
      Real u;
      for (Index i = 0; i < kLanes; ++i) {
        set_lane(u, i, scores.values[std::min(first + i, scores.rows - 1) * terms_.dimension + j]);
      }
      recur(j, 0, kPolynomials, u, 1, 1.0, 0.0);
      recur(j, kPolynomials, n_factors_, u, kStretch, decay(kEnvelope * u * u), -2 * kEnvelope * u);
    }
    for (Index t = 0; t < terms_.count; ++t)
      values_[0][t] = times_others(factor(factors_, t, 0), t, 0);
    return values_[0];
  }

  Real slope(const double* coefficients, Index score) const {
    Real total = 0.0;
    for (Index t = 1; t < terms_.count; ++t) {
      total += coefficients[t] * times_others(factor(derivatives_, t, score), t, score);
    }
    return total;
  }

 private:
  // The orthonormal polynomials of stretch * u, times an envelope with this logarithmic slope.
  CSDR_INLINE void recur(Index score, Index begin, Index end, const Real& u, double stretch,
                         const Real& envelope, const Real& log_slope) {
    Real before = 0.0, now = envelope;
    const Real x = stretch * u;
    for (Index k = 0; begin + k < end; ++k) {
      factors_[score][begin + k] = now;
      derivatives_[score][begin + k] = stretch * roots_[k] * before + log_slope * now;
      const Real next = (x * now - roots_[k] * before) * inverse_roots_[k + 1];
      before = now;
      now = next;
    }
  }

  CSDR_INLINE const Real& factor(const Matrix& table, Index term, Index score) const {
    return table[score][terms_.factors[term * terms_.dimension + score]];
  }

  CSDR_INLINE Real times_others(const Real& own, Index term, Index score) const {
    Real value = own;
    for (Index j = 0; j < terms_.dimension; ++j) {
      if (j != score) value *= factor(factors_, term, j);
    }
    return value;
  }

  Terms terms_;
  Index n_factors_;
  Matrix factors_, derivatives_, values_;
  double roots_[kMostFactors], inverse_roots_[kMostFactors];
};

}  // namespace csdr::CSDR_TARGET

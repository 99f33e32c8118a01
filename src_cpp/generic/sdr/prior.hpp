// A normal prior for the coefficients of a regression on X, and its posterior given the moments.
// docs/soft-envelope.md states the model. Compiled once for each target.
//
// Along each principal axis of X the posterior mean is least squares times a factor between 0 and
// 1, here called a shrink. A response enters by its correlations with those axes alone.
#pragma once

#include "generic/sdr/kernels.hpp"

namespace csdr::CSDR_TARGET {

// `loadings` are the covariances of Z with the columns of X, each column in its prior's units.
inline Spectrum principal_axes(const Matrix& loadings) {
  Spectrum axes;
  EigenSolver().solve(gram(loadings.t()), loadings.rows(), axes);
  // Below this, an eigenvalue is the solver's rounding.
  const Real floor = 1e-14 * axes.values[0][0];
  for (Index i = 0; i < axes.values.size(); ++i) {
    axes.values[0][i] = larger(axes.values[0][i], floor);
  }
  return axes;
}

inline Matrix scale_columns(Matrix matrix, const Real* factors) {
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) matrix[i][j] *= factors[j];
  }
  return matrix;
}

inline Matrix squared(Matrix matrix) {
  for (Index i = 0; i < matrix.size(); ++i) matrix[0][i] *= matrix[0][i];
  return matrix;
}

inline Real sum(const Real* values, Index count) {
  Real total = 0.0;
  for (Index i = 0; i < count; ++i) total += values[i];
  return total;
}

// Turns logarithms of weights into shares, and returns the logarithm of their total.
inline Real normalize_logs(Real* logs, Index count) {
  constexpr double kNegligible = -40;  // below the rounding of 1
  Real most = logs[0];
  for (Index i = 1; i < count; ++i) most = larger(most, logs[i]);
  for (Index i = 0; i < count; ++i) logs[i] = exponential(larger(logs[i] - most, kNegligible));
  const Real total = sum(logs, count);
  scale(logs, 1.0 / total, count);
  return most + logarithm(total);
}

// The priors that are averaged over. Each has a strength, which is the ratio of signal to noise
// that it expects, and a shape, which shares that signal out among the axes.
class Priors {
 public:
  // Strengths are the powers of e from -14 to 18. The lowest are no signal even in a million rows,
  // and the highest reach the least axes of a spectrum.
  static constexpr Index kStrengths = 33, kUnitStrength = 14;

  // One shape, which treats all directions alike.
  Priors(Index rank, double sample_size) : Priors(rank, 1, sample_size) {
    Matrix shape(1, rank);
    for (Index i = 0; i < rank; ++i) shape[0][i] = 1.0;
    fill(0, shape);
  }

  // Shapes that follow the axes' variances to the powers 1/2, 1 (ridge regression) and 3/2. The
  // power 0 trusts axes that hold only the rounding of a column, and added 3% to the regret.
  Priors(const Matrix& variances, double sample_size) : Priors(variances.cols(), 3, sample_size) {
    Matrix roots = variances;
    for (Index i = 0; i < rank(); ++i) roots[0][i] = square_root(roots[0][i]);
    Matrix shape = roots;
    for (Index place = 0; place < shapes(); ++place) {
      fill(place, shape);
      shape = scale_columns(std::move(shape), roots[0]);
    }
  }

  Index rank() const { return shrinks.cols(); }
  Index shapes() const { return shrinks.rows() / kStrengths; }

  double n;
  Matrix shrinks;           // a row for each shape and strength
  Matrix log_determinants;  // in a single row, of the covariance that each gives a response

  // The chance of each strength rises and then falls as its fourth root, about an R^2 of 1/6. Its
  // tails are long, so that the data decide; roots from 2 to 10 move the regret by under 1%.
  static const std::array<double, kStrengths>& log_chances() {
    static const std::array<double, kStrengths> chances = [] {
      std::array<double, kStrengths> logs{};
      double total = 0;
      for (Index k = 0; k < kStrengths; ++k) {
        const double relative = 5 * std::exp(double(k - kUnitStrength));
        logs[k] = std::log(relative) / 4 - std::log1p(relative) / 2;
        total += std::exp(logs[k]);
      }
      for (double& value : logs) value -= std::log(total);
      return logs;
    }();
    return chances;
  }

 private:
  Priors(Index rank, Index shapes, double sample_size)
      : n(std::max(sample_size, 2.0)),
        shrinks(shapes * kStrengths, rank),
        log_determinants(1, shapes * kStrengths) {}

  void fill(Index place, const Matrix& shape) {
    constexpr Index kFactorsAtOnce = 12;  // whose product cannot overflow
    const Real unit = n * reciprocal(sum(shape[0], rank()));
    for (Index k = 0, row = place * kStrengths; k < kStrengths; ++k, ++row) {
      const Real strength = unit * std::exp(double(k - kUnitStrength));
      for (Index first = 0; first < rank(); first += kFactorsAtOnce) {
        Real determinant = 1.0;
        for (Index i = first; i < std::min(first + kFactorsAtOnce, rank()); ++i) {
          const Real signal = strength * shape[0][i];
          shrinks[row][i] = signal / (1.0 + signal);
          determinant *= 1.0 + signal;
        }
        log_determinants[0][row] += logarithm(determinant);
      }
    }
  }
};

// What each of several responses of unit variance says of the priors. They share the shape, and
// each has a strength of its own.
class Posterior {
 public:
  // A row of `energies` has a response's squared correlations with the axes. If it is the mean of
  // several responses that share a strength, `copies` says of how many.
  Posterior(const Priors& priors, const Matrix& energies, const Real* copies = nullptr)
      : priors_(priors),
        unexplained_(product(energies, priors.shrinks.t())),
        weights_(energies.rows(), priors.shrinks.rows()),
        log_evidence_(energies.rows(), priors.shapes()) {
    constexpr double kLeastUnexplained = 1e-12;  // the rounding of an exact fit
    for (Index f = 0; f < energies.rows(); ++f) {
      for (Index k = 0; k < weights_.cols(); ++k) {
        unexplained_[f][k] = larger(1.0 - unexplained_[f][k], kLeastUnexplained);
        const Real deviance =
            priors.log_determinants[0][k] + (priors.n - 1) * logarithm(unexplained_[f][k]);
        weights_[f][k] = Priors::log_chances()[k % Priors::kStrengths] -
                         0.5 * (copies ? copies[f] * deviance : deviance);
      }
      for (Index a = 0; a < priors.shapes(); ++a) {
        log_evidence_[f][a] =
            normalize_logs(weights_[f] + a * Priors::kStrengths, Priors::kStrengths);
      }
    }
  }

  // The chance of each shape, in a single row.
  Matrix shapes() const {
    Matrix chances(1, priors_.shapes());
    for (Index f = 0; f < log_evidence_.rows(); ++f) {
      add_scaled(chances[0], 1.0, log_evidence_[f], chances.cols());
    }
    normalize_logs(chances[0], chances.cols());
    return chances;
  }

  // Of a response, against its having no signal.
  Real log_bayes_factor(Index response, const Matrix& shapes) const {
    Matrix logs(log_evidence_.block(response, 0, 1, shapes.cols()));
    for (Index a = 0; a < shapes.cols(); ++a) logs[0][a] += logarithm(shapes[0][a]);
    return normalize_logs(logs[0], logs.cols());
  }

  struct Means {
    Matrix shrinks;  // a row for each response
    Matrix noise;    // in a single row, the share of each one's variance that is left
  };

  Means means(const Matrix& shapes) const {
    Matrix weights = weights_, noise(1, weights_.rows());
    for (Index f = 0; f < weights.rows(); ++f) {
      for (Index k = 0; k < weights.cols(); ++k) weights[f][k] *= shapes[0][k / Priors::kStrengths];
      noise[0][f] = dot(weights[f], unexplained_[f], weights.cols());
    }
    return {product(weights, priors_.shrinks), std::move(noise)};
  }

 private:
  const Priors& priors_;
  Matrix unexplained_, weights_, log_evidence_;
};

}  // namespace csdr::CSDR_TARGET

// The regression on X of one score of y, with W as a covariate. It gives the soft envelope its
// first direction, and the prior its scales. Compiled once for each target.
#pragma once

#include "generic/sdr/features.hpp"
#include "generic/sdr/prior.hpp"

namespace csdr::CSDR_TARGET {

// Functions of y and W with unit variance: first y's orthonormal scores, then perhaps y itself,
// then the columns of W.
struct Responses {
  Matrix covariance, cross;  // with each other, and with Z
  Index scores;
  bool has_value;  // y itself is among them
  Real oddness;    // of that; see Basis

  Index count() const { return covariance.rows(); }
  Index of_y() const { return scores + has_value; }
};

inline Responses responses_of(const Standardized& z, const Basis& basis) {
  const Index count = basis.regressors.empty() ? basis.scores : basis.regressors.back() + 1;
  const View covariance = feature_covariance(z, count);
  const Matrix root = FeatureWhitening(feature_covariance(z, basis.scores)).root;
  Matrix map(basis.scores + length(basis.regressors), count);
  for (Index k = 0; k < basis.scores; ++k) std::copy_n(root[k], basis.scores, map[k]);
  for (Index k = 0; k < length(basis.regressors); ++k) {
    const Index place = basis.regressors[k];
    map[basis.scores + k][place] = reciprocal_root(covariance(place, place), kSlack);
  }
  return {sandwich(map, covariance), product(map, feature_cross(z, count)), basis.scores,
          basis.oddness.has_value(), basis.oddness.value_or(0)};
}

// `scores` has a row for each score, with its value in each slice of y.
inline Responses responses_of(const Standardized& z, const Matrix& scores) {
  const Slices slices = z.slices(z.layout().y);
  const Matrix weighted = scale_columns(scores, slices.shares[0]);
  Matrix covariance = product(weighted, scores.t());
  covariance.add_outer(-1.0, product(slices.shares, scores.t())[0]);
  const Matrix root = FeatureWhitening(covariance).root;
  return {sandwich(root, covariance), product(root, product(weighted, slices.means)), scores.rows(),
          false, 0.0};
}

// The score is split in two: the part that W explains given X, and the rest. The rest has less
// noise than y, and each part is shrunk as its own evidence asks.
class Regression {
 public:
  Regression(const Responses& responses, const Spectrum& axes, const Priors& priors)
      : responses_(responses), priors_(priors), cross_(product(responses.cross, axes.vectors.t())) {
    constexpr Index kRounds = 2;  // the split depends on the shrinks, and they on it
    fit(best_score(axes.values[0]));
    for (Index round = 0; round < kRounds && responses.count() > 1; ++round) fit(split());
  }

  // The posterior mean of the coefficients, on the axes.
  Matrix coefficients() const {
    Matrix total(1, priors_.rank());
    for (Index f = 0; f < correlations.rows(); ++f) {
      for (Index i = 0; i < total.cols(); ++i) {
        total[0][i] += sizes_[0][f] * correlations[f][i] * posterior.shrinks[f][i];
      }
    }
    return total;
  }

  // The sum of their sampling variances.
  Real variance() const {
    Real total = 0.0;
    for (Index f = 0; f < correlations.rows(); ++f) {
      const Real degrees = dot(posterior.shrinks[f], posterior.shrinks[f], priors_.rank());
      total += sizes_[0][f] * sizes_[0][f] * posterior.noise[0][f] * degrees / priors_.n;
    }
    return total;
  }

  Matrix correlations;  // of each part with the axes
  Matrix shapes;
  Posterior::Means posterior;

 private:
  void fit(const Matrix& parts) {
    const Matrix covariance = sandwich(parts, responses_.covariance);
    correlations = product(parts, cross_);
    sizes_ = Matrix(1, parts.rows());
    for (Index f = 0; f < parts.rows(); ++f) {
      sizes_[0][f] = square_root(larger(covariance[f][f], 0.0));
      scale(correlations[f], reciprocal(sizes_[0][f], kSlack), correlations.cols());
    }
    const Posterior found(priors_, squared(correlations));
    shapes = found.shapes();
    posterior = found.means(shapes);
  }

  // The combination of y's scores that X explains best, with the axes weighted so.
  Matrix best_score(const Real* weights) const {
    Matrix score(1, responses_.count()), roots(1, priors_.rank());
    score[0][0] = 1.0;
    if (responses_.scores == 1) return score;
    for (Index i = 0; i < roots.cols(); ++i) roots[0][i] = square_root(weights[i]);
    const Matrix weighted = scale_columns(Matrix(cross_.top(responses_.scores)), roots[0]);
    const Spectrum found = KernelMatrix::from_factor(Matrix(weighted.t())).spectrum();
    std::copy_n(found.vectors[0], responses_.scores, score[0]);
    return score;
  }

  Matrix split() const {
    // The columns of W are expected to explain a sixth of y between them.
    constexpr double kRidgePerColumn = 6;
    const Index of_y = responses_.of_y(), of_w = responses_.count() - of_y;
    Matrix left = responses_.covariance;  // given X
    left.add(-1.0, product(scale_columns(cross_, posterior.shrinks[0]), cross_.t()));
    Matrix slopes(of_y, of_w), noise(left.block(0, 0, of_y, of_y));
    if (of_w > 0) {
      Matrix among_w(left.block(of_y, of_y, of_w, of_w));
      for (Index k = 0; k < of_w; ++k) among_w[k][k] += kRidgePerColumn * double(of_w) / priors_.n;
      const Matrix root = inverse_cholesky(among_w, kTiny);
      const Matrix half = product(left.block(0, of_y, of_y, of_w), root.t());
      slopes = product(half, root);
      noise.add(-1.0, gram(half.t()));
    }
    const Matrix score =
        responses_.has_value ? rank_or_value(noise) : best_score(posterior.shrinks[0]);
    if (of_w == 0) return score;
    const Matrix by_w = product(score.block(0, 0, 1, of_y), slopes);
    Matrix parts = stack_rows(score, Matrix(1, score.cols()));
    add_scaled(parts[0] + of_y, -1.0, by_w[0], of_w);
    add_scaled(parts[1] + of_y, 1.0, by_w[0], of_w);
    return parts;
  }

  // Ranks are safe, but they bend a y that is linear in X. So y itself is preferred as far as it
  // leaves less noise, by the ratio of normal likelihoods.
  Matrix rank_or_value(const Matrix& noise) const {
    // A skewed y fits its few large rows well and orders the others badly. A factor of 1 adds 2% to
    // the regret on real tasks.
    constexpr double kDistrust = 3;
    const Real ratio = larger(noise[0][0], kSlack) / larger(noise[1][1], kSlack);
    Matrix score(1, responses_.count());
    score[0][1] = priors_.n * (0.5 * logarithm(ratio) - kDistrust * responses_.oddness);
    normalize_logs(score[0], 2);
    scale(score[0], reciprocal_root(sandwich(score, responses_.covariance)[0][0]), 2);
    return score;
  }

  const Responses& responses_;
  const Priors& priors_;
  Matrix cross_, sizes_;
};

}  // namespace csdr::CSDR_TARGET

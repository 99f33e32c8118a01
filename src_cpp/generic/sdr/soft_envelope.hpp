// The soft envelope of means; docs/soft-envelope.md explains it. Compiled once for each target.
//
// The moments hold features of y, then features of W and of both. The covariances of Z with all
// of them are denoised together, and those with y's alone then make the kernel.
#pragma once

#include "generic/sdr/learned_prior.hpp"

namespace csdr::CSDR_TARGET {

// With the scales that the basis brings, if it has any.
inline LearnedPrior given_prior(const Standardized& z, const Basis& basis) {
  if (basis.spread.empty()) return {responses_of(z, basis), basis.sample_size};
  return {responses_of(z, basis), loadings_of(z), broadcast(basis.spread), basis.sample_size};
}

// A canonical analysis of Z and the features, in which each feature pays a penalty that falls away
// with the evidence for its group.
class Canonical {
 public:
  Canonical(const Standardized& z, const Basis& basis, const LearnedPrior& prior)
      : means(z, length(basis.kind)), basis_(basis), prior_(prior) {
    const Matrix cross = product(means.rows, prior.axes.vectors.t());
    weigh_axes();
    const Matrix signal = signal_of(cross), relief = relief_of(cross);
    const Matrix expected = prior_penalties(basis, means.features.kept);
    solve(signal, scale_columns(expected, relief[0]));
    solve(signal, scale_columns(updated(expected), relief[0]));
    correlations = product(components.vectors, cross);
  }

  // The posterior mean of the covariance of each feature with the axes.
  Matrix denoised() const {
    const Index count = correlations.rows(), rank = correlations.cols();
    // A component keeps the share of its signal that is not spent on penalties.
    const Matrix paid = product(penalty_, squared(components.vectors).t());
    Matrix energies = squared(correlations), net(1, count);
    for (Index f = 0; f < count; ++f) {
      const Real gain = larger(components.values[0][f], 0.0);
      const Real explained = smaller(dot(energies[f], shrinks_[0], rank), 1 - kSlack);
      net[0][f] = gain * reciprocal(gain + paid[0][f]);
      scale(energies[f], net[0][f] / (1.0 - explained + net[0][f] * explained), rank);
    }
    Matrix shrunk = Posterior(prior_.priors, energies).means(prior_.regression.shapes).shrinks;
    // Each leaves a trace, so that directions past the signal are the likeliest ones.
    constexpr double kTrace = 0.02;
    for (Index f = 0; f < count; ++f) {
      const Real trace = kTrace * noise() / (noise() + paid[0][f]), share = relevance(f);
      for (Index i = 0; i < rank; ++i) {
        const Real own = if_less(0.0, net[0][f], shrunk[f][i], 0.0);
        shrunk[f][i] = share * correlations[f][i] * larger(own, trace * shrinks_[0][i]);
      }
    }
    return product(components.vectors.t(), shrunk);
  }

  // Of Z, strongest first.
  Matrix directions() const { return product(components.vectors, means.rows); }

  // The chi-square of a feature without signal.
  Real noise() const { return used_degrees() / shrinks_[0][0]; }

  FeatureMeans means;
  Spectrum components;  // over the features
  Matrix correlations;  // of each component with the axes

 private:
  // By the regression's shrinks, but as if for an R^2 of at least a half: y's score may have no
  // signal where another feature has much.
  void weigh_axes() {
    const Priors& priors = prior_.priors;
    shrinks_ = Matrix(1, priors.rank());
    for (Index a = 0; a < priors.shapes(); ++a) {
      add_scaled(shrinks_[0], prior_.regression.shapes[0][a],
                 priors.shrinks[a * Priors::kStrengths + Priors::kUnitStrength], priors.rank());
    }
    for (Index i = 0; i < priors.rank(); ++i) {
      shrinks_[0][i] = larger(shrinks_[0][i], prior_.regression.posterior.shrinks[0][i]);
    }
  }

  // Near 0 if y's part in a component is what chance would give. A strong direction of W alone
  // would otherwise outweigh a weak one of y.
  Real relevance(Index component) const {
    const Real gain = larger(components.values[0][component], noise());
    Real admitted = 0.0;
    for (Index k = 0; k < basis_.of_y; ++k) {
      admitted += means.features.kept[0][k] * gain / (gain + penalty_[0][k]);
    }
    const Real part =
        dot(components.vectors[component], components.vectors[component], basis_.of_y);
    const Real by_chance = larger(admitted * (1.0 - part) / prior_.priors.n, kSlack);
    const Real ratio = part / by_chance;
    return ratio * ratio / (1.0 + ratio * ratio);
  }

  Real used_degrees() const { return sum(shrinks_[0], shrinks_.cols()); }

  // Explained over unexplained covariance of the features, in units of a chi-square.
  Matrix signal_of(const Matrix& cross) const {
    const Index count = cross.rows();
    Matrix left = Matrix::identity(count);
    left.add(-1 + kSlack, product(scale_columns(cross, shrinks_[0]), cross.t()));
    Matrix signal = gram(inverse_cholesky(left, kTiny));
    for (Index k = 0; k < count; ++k) signal[k][k] -= 1.0;
    const Real free_rows = larger(prior_.priors.n - 1 - used_degrees(), 1.0);
    scale(signal[0], free_rows / shrinks_[0][0], signal.size());
    return signal;
  }

  // The chance that each feature's group has no signal.
  Matrix relief_of(const Matrix& cross) const {
    constexpr double kCertain = 50;  // a logarithm of odds
    const Index count = cross.rows(), groups = basis_.group.back() + 1;
    const Matrix squares = squared(cross);
    Matrix sizes(1, groups), energies(groups, cross.cols()), chances(1, count);
    for (Index k = 0; k < count; ++k) sizes[0][basis_.group[k]] += means.features.kept[0][k];
    for (Index k = 0; k < count; ++k) {
      const Index group = basis_.group[k];
      add_scaled(energies[group], reciprocal(sizes[0][group]), squares[k], cross.cols());
    }
    const Posterior posterior(prior_.priors, energies, sizes[0]);
    for (Index k = 0; k < count; ++k) {
      // Evidence counts twice for y's features and the index, without which nothing is gained.
      const Real odds = (k <= basis_.of_y ? 2.0 : 1.0) *
                        posterior.log_bayes_factor(basis_.group[k], prior_.regression.shapes);
      chances[0][k] = 1.0 / (1.0 + exponential(smaller(odds, kCertain)));
    }
    return chances;
  }

  void solve(Matrix signal, Matrix penalty) {
    for (Index k = 0; k < signal.rows(); ++k) signal[k][k] -= penalty[0][k];
    EigenSolver().solve(signal, signal.rows(), components);
    penalty_ = std::move(penalty);
  }

  // One of MacKay's steps for each group's penalty, from the components that stand above noise.
  // It takes 2% off the error on the paper's second model.
  Matrix updated(Matrix penalties) const {
    constexpr double kPriorCount = 0.2;
    const Index count = penalties.cols();
    Matrix used(1, count), energy(1, count);
    for (Index f = 0; f < count; ++f) {
      const Real gain = larger(components.values[0][f], 0.0), weight = gain / (gain + noise());
      for (Index k = 0; k < count; ++k) {
        used[0][k] += weight * means.features.kept[0][k] * gain / (gain + penalty_[0][k] + kSlack);
        energy[0][k] += weight * components.vectors[f][k] * components.vectors[f][k];
      }
    }
    used = totals_by(basis_.group, used);
    energy = totals_by(basis_.group, energy);
    for (Index k = 0; k < count; ++k) {
      penalties[0][k] = (kPriorCount + used[0][k]) / (kPriorCount / penalties[0][k] + energy[0][k]);
    }
    return penalties;
  }

  const Basis& basis_;
  const LearnedPrior& prior_;
  Matrix shrinks_, penalty_;
};

// The chance that the regression's line is the better first direction, and that it is not. The
// canonical analysis can see any link, and W reversing one, but pays for that in noise. So it must
// explain several times what the line does, and stand clear of that noise.
inline Matrix weigh_line(const Real& line, const Real& analysis, const Real& noise) {
  // Lower factors cost up to 40% in regret on real tasks whose y has clusters. With higher ones the
  // error on a link that turns back passes SIR's at 100 rows.
  constexpr double kTimesLine = 6, kTimesNoise = 2, kSteepness = 10;
  Matrix chances(1, 2);
  chances[0][1] =
      kSteepness * logarithm(larger(analysis, kTiny) / (kTimesLine * line + kTimesNoise * noise));
  normalize_logs(chances[0], 2);
  return chances;
}

// Stein's rule, towards the analysis's direction. That has less noise but more bias, and the gap
// between the two shows which matters. A weak line is left alone: its own shrinkage does better.
inline void draw_line_towards(const Real* direction, const Real& variance, Matrix& line) {
  constexpr double kHalvingSignal = 60;  // over noise; at 20 the paper's first model loses 3%
  const Index rank = line.cols();
  Matrix gap = line;
  reflect(gap[0], direction, 1.0, rank);
  const Real share = smaller(variance * reciprocal(dot(gap[0], gap[0], rank)), 1.0);
  const Real weakness = kHalvingSignal * variance * reciprocal(dot(line[0], line[0], rank));
  line.add(-share / (1.0 + weakness * weakness), gap);
}

inline KernelMatrix soft_sir_kernel(const Standardized& z, const Basis& basis,
                                    const LearnedPrior& prior, Index dimension) {
  const Canonical canonical(z, basis, prior);
  const Matrix denoised = canonical.denoised();
  Matrix curves(denoised.top(basis.of_y)), line = prior.regression.coefficients();
  const Spectrum found = KernelMatrix::from_factor(curves).spectrum();
  const Real by_line = dot(line[0], line[0], z.rank());
  const Real strongest = larger(found.values[0][0], by_line);
  Real by_analysis = found.values[0][0];
  for (Label k : basis.products) {
    const Real along = dot(denoised[k], found.vectors[0], z.rank());
    by_analysis += along * along;
  }
  const Matrix trust = weigh_line(by_line, by_analysis, canonical.noise() / prior.priors.n);

  draw_line_towards(found.vectors[0], prior.regression.variance(), line);
  if (dimension > 1) {  // then the analysis knows the space better, and the line only orders it
    const View span = found.vectors.top(std::min(dimension, found.vectors.rows()));
    line = product(product(line, span.t()), span);
  }
  orthonormalize(line);
  Matrix across = curves;
  for (Index k = 0; k < across.rows(); ++k) reflect(across[k], line[0], 1.0, z.rank());
  scale(line[0], square_root(strongest), z.rank());
  Matrix trusted = stack_rows(line, across);
  scale(trusted[0], square_root(trust[0][0]), trusted.size());
  scale(curves[0], square_root(trust[0][1]), curves.size());
  return KernelMatrix::from_factor(product(stack_rows(trusted, curves), prior.axes.vectors));
}

}  // namespace csdr::CSDR_TARGET

// The soft envelope; docs/soft-envelope.md explains it. Compiled once for each target.
//
// The moments hold features of y, then features of W and of both. The covariances of Z with all
// of them are denoised together, and those with y's alone then make the kernel.
#pragma once

#include "generic/sdr/kernels.hpp"

namespace csdr::CSDR_TARGET {

constexpr double kSlack = 1e-9;  // keeps ratios of vanishing quantities finite

// Rows that take features to orthonormal ones, in order. A feature that those before it nearly
// determine gets a null row.
struct FeatureWhitening {
  Matrix root, kept;

  explicit FeatureWhitening(View covariance) : kept(1, covariance.rows) {
    constexpr double kCollinear = 1e-4;
    const Index count = covariance.rows;
    Matrix units(count, count);
    for (Index k = 0; k < count; ++k) {
      units[k][k] = square_root(1.0 / (magnitude(covariance(k, k)) + kSlack));
    }
    root = product(inverse_cholesky(sandwich(units, covariance), kCollinear), units);
    for (Index k = 0; k < count; ++k) kept[0][k] = if_less(0.0, root[k][k], 1.0, 0.0);
  }
};

// The covariance of Z with each orthonormal feature, in rows.
struct FeatureMeans {
  FeatureWhitening features;
  Matrix rows;

  FeatureMeans(const Standardized& z, Index count)
      : features(z.centred.covariance.block(z.layout().columns, z.layout().columns, count, count)) {
    const View cross = z.centred.covariance.block(z.layout().columns, 0, count, z.layout().columns);
    rows = product(features.root, product(cross, z.root.t()));
  }
};

// Each feature's prior penalty, relaxed as far as its group's chi-square energy exceeds what noise
// on `df` degrees of freedom would give. Features of one kind compete for the same prior.
inline Matrix penalties(const Matrix& energy, double df, const Matrix& kept, const Basis& basis) {
  constexpr double kHalvingEvidence = 1.5, kLeastPenalty = 0.25;
  const Index count = energy.cols();
  Matrix sizes(1, count), energies(1, count), rivals(1, count), result(1, count);
  for (Index k = 0; k < count; ++k) {
    sizes[0][basis.group[k]] += kept[0][k];
    energies[0][basis.group[k]] += energy[0][k];
    rivals[0][basis.kind[k]] += basis.kind[k] == 0 ? 0.0 : kept[0][k];
  }
  for (Index k = 0; k < count; ++k) {
    const Real expected = df * larger(sizes[0][basis.group[k]], 1.0);
    const Real excess = larger(energies[0][basis.group[k]] / expected, 1.0);
    const Real evidence = expected * (excess - 1.0 - logarithm(excess)) / (2 * kHalvingEvidence);
    const Real prior = basis.penalty[k] * larger(rivals[0][basis.kind[k]], 1.0);
    result[0][k] = kLeastPenalty + prior / (1.0 + evidence * evidence);
  }
  return result;
}

inline Real trust_in(const Real& penalty) {
  constexpr double kHalvingPenalty = 4;
  return 1.0 / (1.0 + penalty / kHalvingPenalty);
}

// James-Stein weights from each component's strength over its threshold. None may outweigh the
// components that carry y, however well W measures it.
inline Matrix stein_weights(Matrix ratios, const Matrix& relevance) {
  constexpr double kWeightAtThreshold = 0.18, kLeastWeight = 0.01;
  Real first = 0.0, second = 0.0;
  for (Index k = 0; k < ratios.cols(); ++k) {
    const Real ratio = larger(ratios[0][k], kLeastWeight / kWeightAtThreshold);
    const Real weight = larger(1.0 - 1.0 / ratio, kWeightAtThreshold * smaller(ratio, 1.0));
    first += weight * relevance[0][k];
    second += weight * weight * relevance[0][k];
    ratios[0][k] = weight;
  }
  for (Index k = 0; k < ratios.cols(); ++k)
    ratios[0][k] = smaller(ratios[0][k] * first / second, 1.0);
  return ratios;
}

// A canonical analysis of Z and the features, in which each feature pays its penalty.
struct Canonical {
  FeatureMeans means;
  Matrix energy, penalty;
  Spectrum components;  // over the features
  Matrix directions;    // the same components on the Z scale

  Canonical(const Standardized& z, const Basis& basis)
      : means(z, length(basis.kind)), energy(1, length(basis.kind)) {
    const Index count = energy.cols();
    Matrix residual = Matrix::identity(z.rank());
    scale(residual[0], 1 + 1 / basis.sample_size, residual.size());
    residual.add(-1.0, gram(means.rows));
    Real free_rows = basis.sample_size - z.rank();
    for (Index k = 0; k < count; ++k) free_rows -= means.features.kept[0][k];
    // On noise, this is nearly Wishart on as many degrees of freedom as Z has dimensions.
    Matrix signal = gram(product(inverse_cholesky(residual, kTiny), means.rows.t()));
    scale(signal[0], larger(free_rows, 1.0), signal.size());
    for (Index k = 0; k < count; ++k) energy[0][k] = signal[k][k];
    penalty = penalties(energy, double(z.rank()), means.features.kept, basis);
    for (Index k = 0; k < count; ++k) signal[k][k] -= penalty[0][k];
    EigenSolver().solve(signal, count, components);
    directions = product(components.vectors, means.rows);
  }
};

inline KernelMatrix soft_sir_kernel(const Standardized& z, const Basis& basis) {
  constexpr double kStein = 1.85;  // under 2 is minimax
  constexpr double kHalvingRelevance = 2.5;
  Canonical canonical(z, basis);
  const Index count = canonical.energy.cols(), rank = z.rank();
  const double n = basis.sample_size;

  Matrix trust(1, basis.of_y), of_y(canonical.means.rows.top(basis.of_y));
  Real total_trust = kSlack;
  for (Index k = 0; k < basis.of_y; ++k) {
    trust[0][k] = canonical.means.features.kept[0][k] * trust_in(canonical.penalty[0][k]);
    total_trust += trust[0][k];
    scale(of_y[k], square_root(trust[0][k]), rank);
  }
  // About 1 / (1 - R^2) of y on X: where y is well explained, the chi-squares understate.
  const Real gain = 1.0 + dot(trust[0], canonical.energy[0], basis.of_y) / n;
  const Matrix with_y = product(canonical.directions, of_y.t());
  Matrix relevance(1, count), ratios = canonical.components.values;
  for (Index j = 0; j < count; ++j) {
    const Real size = dot(canonical.directions[j], canonical.directions[j], rank) + kSlack;
    const Real chi_square = gain * n * dot(with_y[j], with_y[j], basis.of_y) / (total_trust * size);
    relevance[0][j] = chi_square * chi_square + kSlack;
  }
  scale(ratios[0], 1 / (kStein * double(std::max<Index>(rank - 2, 1))), count);
  const Matrix weights = stein_weights(std::move(ratios), relevance);
  for (Index j = 0; j < count; ++j) {
    const Real share = relevance[0][j] / (relevance[0][j] + kHalvingRelevance * kHalvingRelevance);
    scale(canonical.directions[j], weights[0][j] * share, rank);
  }
  Matrix factor = product(canonical.components.vectors.block(0, 0, count, basis.of_y).t(),
                          canonical.directions);
  for (Index k = 0; k < basis.of_y; ++k) scale(factor[k], square_root(trust[0][k]), rank);
  return KernelMatrix::from_factor(std::move(factor));
}

// With g = Z - E[Z given y's slice], the covariance of gg' with each orthonormal feature, flat in
// a row. Features enter by their means in the joint slices.
struct FeatureSquares {
  Matrix rows, kept;

  FeatureSquares(const Standardized& z, const Basis& basis) {
    const Layout& layout = z.layout();
    const Slices by_y = z.slices(layout.y), joint = z.slices(layout.joint);
    const Index count = length(basis.kind), rank = z.rank();
    const Matrix overall = z.covariance();
    const RareSpace rare(z);
    Matrix features(joint.count(), count), squares(joint.count(), rank * rank);
    for (Index cell = 0; cell < layout.cells(); ++cell) {
      z.team.checkpoint();
      const Index own = layout.joint.of_cell[cell], slice = layout.y.of_cell[cell];
      const Real root = square_root(joint.share(own));
      for (Index k = 0; k < count; ++k) {
        // y's features are averaged over y's whole slice, or they would leak W's directions.
        const Real* offsets = k < basis.of_y ? by_y.offsets[slice] : joint.offsets[own];
        features[own][k] = root * offsets[layout.columns + k];
      }
      Matrix gap = z.covariance(joint, own), shift(joint.means.block(own, 0, 1, rank));
      add_scaled(shift[0], -1.0, by_y.means[slice], rank);
      gap.add_outer(1.0, shift[0]);
      gap.add(-1.0, overall);
      gap = rare.without(std::move(gap));
      for (Index i = 0; i < gap.size(); ++i) squares[own][i] = root * gap[0][i];
    }
    FeatureWhitening whitening(gram(features));
    rows = product(product(whitening.root, features.t()), squares);
    kept = std::move(whitening.kept);
  }
};

inline KernelMatrix soft_save_kernel(const Standardized& z, const Basis& basis) {
  constexpr double kStein = 1.3, kHalvingR2 = 0.2;
  const Index count = length(basis.kind), rank = z.rank();
  const double n = basis.sample_size;
  const FeatureMeans means(z, count);
  const FeatureSquares squares(z, basis);

  Matrix energy(1, count);
  for (Index k = 0; k < count; ++k) {
    energy[0][k] = n * (0.5 * dot(squares.rows[k], squares.rows[k], rank * rank) +
                        dot(means.rows[k], means.rows[k], rank));
  }
  const Matrix penalty = penalties(energy, 0.5 * double(rank * (rank + 3)), squares.kept, basis);
  // W's features count as far as its index, the first of them, is explained by y's.
  const Index first = z.layout().columns;
  const Matrix index_on_y =
      product(z.centred.covariance.block(first + basis.of_y, first, 1, basis.of_y),
              means.features.root.block(0, 0, basis.of_y, basis.of_y).t());
  const Real r2 = dot(index_on_y[0], index_on_y[0], basis.of_y);
  const Real related = r2 * r2 / (r2 * r2 + kHalvingR2 * kHalvingR2);

  Matrix of_y, of_all(rank, rank);
  Real total_trust = kSlack;
  for (Index k = 0; k < count; ++k) {
    if (k == basis.of_y) of_y = of_all;
    // Evidence in second moments comes late, so y's features never wait for it.
    const Real earned = trust_in(penalty[0][k]);
    const Real trust = squares.kept[0][k] * (k < basis.of_y ? 1.0 + earned : related * earned);
    of_all.add(trust, gram(View{squares.rows[k], rank, rank, rank}));
    of_all.add_outer(trust, means.rows[k]);
    total_trust += trust;
  }

  Spectrum envelope = KernelMatrix{std::move(of_all), false}.spectrum();
  Matrix rotated = sandwich(envelope.vectors, of_y), relevance(1, rank);
  for (Index j = 0; j < rank; ++j)
    relevance[0][j] = rotated[j][j] * rotated[j][j] + kSlack * kSlack;
  scale(envelope.values[0], n / (kStein * double(rank + 2) * total_trust), rank);
  const Matrix weights = stein_weights(envelope.values, relevance);
  for (Index j = 0; j < rank; ++j) scale(envelope.vectors[j], weights[0][j], rank);
  return {sandwich(envelope.vectors.t(), rotated), false};
}

inline KernelMatrix soft_kernel(const Standardized& z, const Method& method) {
  return method.kernel.formula == Formula::save ? soft_save_kernel(z, method.basis)
                                                : soft_sir_kernel(z, method.basis);
}

}  // namespace csdr::CSDR_TARGET

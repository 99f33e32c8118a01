// The soft envelope of second moments; docs/soft-envelope.md explains it. Compiled once for each
// target. Its constants were tuned together on the models of benchmarks/models.py's TUNING.
#pragma once

#include "generic/sdr/features.hpp"
#include "generic/sdr/kernels.hpp"

namespace csdr::CSDR_TARGET {

// Each feature's prior penalty, relaxed as far as its group's chi-square energy exceeds what noise
// on `df` degrees of freedom would give.
inline Matrix penalties(const Matrix& energy, double df, const Matrix& kept, const Basis& basis) {
  constexpr double kHalvingEvidence = 1.5, kLeastPenalty = 0.25;
  const Matrix sizes = totals_by(basis.group, kept), energies = totals_by(basis.group, energy);
  Matrix result = prior_penalties(basis, kept);
  for (Index k = 0; k < result.cols(); ++k) {
    const Real expected = df * larger(sizes[0][k], 1.0);
    const Real excess = larger(energies[0][k] / expected, 1.0);
    const Real evidence = expected * (excess - 1.0 - logarithm(excess)) / (2 * kHalvingEvidence);
    result[0][k] = kLeastPenalty + result[0][k] / (1.0 + evidence * evidence);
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

}  // namespace csdr::CSDR_TARGET

// The sums over rows that SAVE's and pHd's null laws need. Compiled once for each target.
#pragma once

#include "generic/rows/gram.hpp"

namespace csdr::CSDR_TARGET {

inline FourthMoments fourth_moments(const FourthRows& rows, Team& team) {
  constexpr Index kTileRows = 64, kSquares = FourthMoments::kSquares;
  const Index width = rows.width, stride = padded_stride(width);
  FourthMoments found{Array(kSquares * width, width), Array(2, width)};
  std::vector<double> staged((kSquares * kTileRows + 1) * stride), own(width);
  double *trend = found.sums[0], *fourths = found.sums[1];
  for (Index first = 0; first < rows.count; first += kTileRows) {
    team.checkpoint();
    const Index count = std::min(kTileRows, rows.count - first);
    for (Index i = 0, row = first; i < count; ++i, ++row) {
      const double *x = rows.scores + row * width, *weights = rows.weights + row * (kSquares + 1);
      const double* excess = rows.excess ? rows.excess + row * width : own.data();
      for (Index j = 0; j < width; ++j) own[j] = x[j] * x[j] - 1;
      double *influence = &staged[i * stride], *pooled = influence + kTileRows * stride,
             *alone = pooled + kTileRows * stride;
      const double factor = rows.factors[row], tilted = weights[0] * factor, self = weights[3];
      const double a = std::sqrt(weights[0]), b = std::sqrt(weights[1]), c = std::sqrt(weights[2]);
      for (Index j = 0; j < width; ++j) influence[j] = factor * excess[j] - rows.slopes[j] * x[j];
      for (Index j = 0; j < width; ++j) {
        const double value = influence[j], square = value * value;
        trend[j] += tilted * value;
        fourths[j] += self * (square * square);
        influence[j] = a * value;
      }
      for (Index j = 0; j < width; ++j) pooled[j] = b * excess[j];
      for (Index j = 0; j < width; ++j) alone[j] = c * (x[j] * x[j]) * (x[j] * x[j]);
    }
    for (Index k = 0; k < kSquares; ++k) {
      add_gram(&staged[k * kTileRows * stride], count, stride, width, found.squares[k * width],
               staged.data());
    }
  }
  mirror_scatters({{0, kSquares, width}, nullptr, nullptr, found.squares[0]});
  return found;
}

}  // namespace csdr::CSDR_TARGET

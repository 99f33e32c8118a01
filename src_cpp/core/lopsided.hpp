// Columns whose variance comes from a few rows: rare indicators, and those with wild values.
#pragma once

#include "core/problem.hpp"

namespace csdr {

struct Lopsided {
  std::vector<Index> columns;
  std::vector<Index> rare;  // those of them whose variance in a slice would be mostly noise
};

inline Lopsided find_lopsided(const std::vector<double>& mean, const std::vector<double>& deviation,
                              const double* extremes, double sample_size) {
  // In standard deviations from the mean. An indicator of a tenth of the rows ends at 1/3, and a
  // log-normal with sigma = 1 at 3/4. A normal passes 5 once in two million rows.
  constexpr double kNearEnd = 1.0 / 3, kFarEnd = 5, kFarShare = 0.25;
  // An indicator of k rows gives SAVE with ten slices an eigenvalue of about 9 / k from noise.
  constexpr double kEnoughRows = 200;
  Lopsided found;
  for (Index j = 0, count = length(mean); j < count; ++j) {
    if (deviation[j] == 0) continue;
    const double below = (mean[j] - extremes[j]) / deviation[j];
    const double above = (extremes[count + j] - mean[j]) / deviation[j];
    const double far = std::max(below, above), share = far * far / sample_size;
    if (std::min(below, above) < kNearEnd - 1e-9 || (far > kFarEnd && share > kFarShare)) {
      found.columns.push_back(j);
      if (share * kEnoughRows > 1) found.rare.push_back(j);
    }
  }
  return found;
}

// The direction of each rare column, as Whitening holds them.
inline Array rare_directions(const Whitening& whitening, const double* extremes,
                             double sample_size) {
  const auto rare = find_lopsided(whitening.mean, whitening.deviation, extremes, sample_size).rare;
  Array directions(length(rare), length(whitening.mean));
  for (Index k = 0; k < length(rare); ++k) directions[k][rare[k]] = 1;
  return directions;
}

}  // namespace csdr

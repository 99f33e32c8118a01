// The forward regression's passes over the rows. Compiled once for each target.
#pragma once

#include "generic/forward/terms.hpp"
#include "generic/rows/gram.hpp"

namespace csdr::CSDR_TARGET {

inline void evaluate_links(Terms terms, Scores scores, const Array& coefficients, double* values,
                           double* slopes) {
  TermBatch batch(terms);
  for (Index first = 0; first < scores.rows; first += kLanes) {
    const Real* term = batch.load(scores, first);
    const Index count = std::min(kLanes, scores.rows - first);
    for (Index k = 0; k < coefficients.rows; ++k) {
      Real total = 0.0;
      for (Index t = 0; t < terms.count; ++t) total += coefficients[k][t] * term[t];
      for (Index i = 0; i < count; ++i) values[k * scores.rows + first + i] = lane(total, i);
    }
    for (Index j = 0; slopes && j < terms.dimension; ++j) {
      const Real slope = batch.slope(coefficients[0], j);
      for (Index i = 0; i < count; ++i) slopes[(first + i) * terms.dimension + j] = lane(slope, i);
    }
  }
}

// Writes the next rows of the regression, each times the root of its weight.
inline void stage_link_rows(TermBatch& batch, Terms terms, const LinkRows& rows, Range range,
                            double* staged, Index stride) {
  const Index count = range.end - range.begin, columns = rows.n_columns;
  const Real* term = batch.load(rows.scores, range.begin);
  Real root = 0.0;
  for (Index i = 0; i < count; ++i) set_lane(root, i, rows.weights[range.begin + i]);
  root = square_root(root);
  for (Index t = 0; t < terms.count; ++t) {
    const Real weighted = root * term[t];
    for (Index i = 0; i < kLanes; ++i) staged[i * stride + t] = lane(weighted, i);
  }
  for (Index i = 0; i < count; ++i) {
    staged[i * stride + terms.count] = lane(root, i) * rows.response[range.begin + i];
  }
  for (Index j = 0; j < rows.n_directions; ++j) {
    const Real slope = root * batch.slope(rows.coefficients, j);
    for (Index i = 0; i < count; ++i) {
      const double *x = rows.columns + (range.begin + i) * columns, factor = lane(slope, i);
      double* to = staged + i * stride + terms.count + 1 + j * columns;
      for (Index c = 0; c < columns; ++c) to[c] = factor * x[c];
    }
  }
}

inline Array link_products(Terms terms, const LinkRows& rows, Team& team) {
  constexpr Index kTileRows = 64, kMostParts = 4;
  constexpr Index kPartWork = 1 << 24;  // multiply-adds, which pay for starting a thread
  const Index n = rows.scores.rows, width = terms.count + 1 + rows.n_directions * rows.n_columns;
  const Index stride = padded_stride(width);
  const Index parts = std::clamp<Index>(n * width * width / 2 / kPartWork, 1, kMostParts);
  std::vector<Array> products(parts, Array(width, width));
  team.parallel_for(parts, [&](Index part, Index) {
    TermBatch batch(terms);
    Matrix tile(divide_up(kTileRows * stride, kLanes) + 1, 1);  // for its alignment
    double* staged = reinterpret_cast<double*>(tile[0]);
    const Index end = n * (part + 1) / parts;
    for (Index first = n * part / parts; first < end; first += kTileRows) {
      const Index count = std::min(kTileRows, end - first);
      for (Index i = 0; i < count; i += kLanes) {
        const Range range{first + i, std::min(first + i + kLanes, end)};
        stage_link_rows(batch, terms, rows, range, staged + i * stride, stride);
      }
      add_gram(staged, count, stride, width, products[part][0], staged);
      team.checkpoint();
    }
  });
  Array& total = products[0];
  for (Index i = 0; i < width; ++i) {
    for (Index j = 0; j <= i; ++j) {
      for (Index part = 1; part < parts; ++part) total[i][j] += products[part][i][j];
      total[j][i] = total[i][j];
    }
  }
  return std::move(total);
}

}  // namespace csdr::CSDR_TARGET

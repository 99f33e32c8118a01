// The scatter of a tile of rows, tiled in registers. Compiled once for each target.
#pragma once

namespace csdr::CSDR_TARGET {

inline Vector load(const double* from) { return *reinterpret_cast<const Unaligned*>(from); }
inline void store(double* to, Vector vector) { *reinterpret_cast<Unaligned*>(to) = vector; }

constexpr Index kGramRows = 4;

// An odd number of cache lines spreads a column over all the cache's sets.
inline Index padded_stride(Index width) { return (divide_up(width, kLine) | 1) * kLine; }

struct Tile {
  const double* data;
  Index count, stride, width;
  double* scatter;
  std::uintptr_t upcoming;  // the next rows of X, fetched while the multipliers are busy
  std::uintptr_t upcoming_end;
};

// Adds kGramRows rows by kVectors vectors of the scatter. The tile's padding may be read, but
// what comes of it is never stored.
template <Index kVectors>
void add_gram_block(Tile& tile, Index row, Index column, Index vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return add_gram_block<kVectors - 1>(tile, row, column, vectors);
  }
  Vector totals[kGramRows][kVectors] = {};
  std::uintptr_t upcoming = tile.upcoming;
  const std::uintptr_t advance = upcoming < tile.upcoming_end ? 64 : 0;
  const double* x = tile.data;
  for (Index k = 0; k < tile.count; ++k, x += tile.stride, upcoming += advance) {
    prefetch(upcoming);
    Vector right[kVectors];
    for (Index v = 0; v < kVectors; ++v) right[v] = load(x + column + v * kWidth);
    for (Index i = 0; i < kGramRows; ++i) {
      for (Index v = 0; v < kVectors; ++v) totals[i][v] += x[row + i] * right[v];
    }
  }
  tile.upcoming = upcoming;

  const Index width = tile.width;
  for (Index i = 0; i < kGramRows; ++i) {
    if (row + i >= width) continue;
    for (Index v = 0; v < kVectors; ++v) {
      const Index first = column + v * kWidth;
      double* to = tile.scatter + (row + i) * width + first;
      if (first + kWidth <= width) {
        store(to, load(to) + totals[i][v]);
      } else {
        double edge[kWidth];
        store(edge, totals[i][v]);
        for (Index j = 0; j < width - first; ++j) to[j] += edge[j];
      }
    }
  }
}

// Adds rows'rows to the lower triangle of `scatter`; entries above it are left meaningless.
inline void add_gram(const double* rows, Index count, Index stride, Index width, double* scatter,
                     const double* upcoming) {
  if constexpr (kWidth == 1) {
    lapack::add_gram(width, count, {rows, stride}, scatter);
  } else {
    const auto next = reinterpret_cast<std::uintptr_t>(upcoming);
    Tile tile{rows, count, stride, width, scatter, next, next + count * width * sizeof(double)};
    for (Index column = 0; column < width; column += kGramVectors * kWidth) {
      for (Index row = column; row < width; row += kGramRows) {
        add_gram_block<kGramVectors>(tile, row, column, (row - column) / kWidth + 1);
      }
    }
  }
}

}  // namespace csdr::CSDR_TARGET

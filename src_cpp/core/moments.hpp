// The one pass over X, and what it leaves: weighted sums about a common origin.
//
// Rows fall into cells, and cells into groups. A cell keeps its weight and its sum, a group its
// scatter. All three are linear in the rows' weights, so threads, chunks and resamples add up.
#pragma once

#include "core/parallel.hpp"
#include "core/table.hpp"

namespace csdr {

struct Shape {
  Index cells;
  Index groups;
  Index width;

  Index sum_size() const { return cells * width; }
  Index scatter_size() const { return groups * width * width; }
  Index size() const { return cells + sum_size() + scatter_size(); }
};

template <class T>
struct Moments {
  Shape shape;
  T* weights;
  T* sums;
  T* scatters;  // the core reads only lower triangles

  static Moments packed(Shape shape, T* data) {
    return {shape, data, data + shape.cells, data + shape.cells + shape.sum_size()};
  }
  T* sum(Index cell) const { return sums + cell * shape.width; }
  T* scatter(Index group) const { return scatters + group * shape.width * shape.width; }
  Moments<const T> read_only() const { return {shape, weights, sums, scatters}; }

  // In a stack of moments of one shape, the one at `index`.
  Moments operator[](Index index) const {
    return {shape, weights + index * shape.cells, sums + index * shape.sum_size(),
            scatters + index * shape.scatter_size()};
  }
};

// pHd needs moments weighted by a signed "tilt". A tilted row is counted once more, with weight
// |tilt|, in one of the two cells that follow its block's own: the second if the tilt is negative.
constexpr Index kTiltCells = 2;

struct Rows {
  Table table;
  Table features;  // further columns, if any; apart, so that X can be read in place
  const double* origin = nullptr;
  const Label* cells = nullptr;
  const Label* group_of_cell = nullptr;
  const double* weights = nullptr;  // null for equal weights
  const double* tilts = nullptr;
  Index block_cells = 0;  // cells in one block of rows, with its tilt cells
  // If set, receives each row's squared distance from the origin, times `precision` by column.
  double* distances = nullptr;
  const double* precision = nullptr;
};

struct Range {
  Index begin;
  Index end;
};

// One worker's buffers, kept between calls.
struct Scratch {
  std::vector<double> span, feature_span, staged;
  std::vector<Index> filled;
  // Each column's least value and then each one's greatest. They are kept only if this is not
  // empty.
  std::vector<double> extremes;
};

void clear(Moments<double> moments);
void mirror_scatters(Moments<double> moments);

// A point among the rows. Sums about it do not cancel, however far X is from zero.
void choose_origin(const Table& table, const double* weights, double* origin);

// The inverse of each column's rough variance. Where a column seems constant, any row that
// differs is an outlier.
std::vector<double> rough_precision(const Table& table, const double* origin);

// Overwrites `out` with the moments of all rows. The result does not depend on the team's size.
// Writes the least and the greatest values of the table's columns, and returns whether all is
// finite.
bool accumulate(const Rows& rows, Moments<double> out, double* extremes, Team& team);

// out = mixture (count x blocks) times the stack of blocks, each a row of `size` numbers.
void mix_blocks(const double* mixture, Index count, Index blocks, const double* stack, Index size,
                double* out, Team& team);

}  // namespace csdr

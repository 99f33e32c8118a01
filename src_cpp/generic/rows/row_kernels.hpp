// The loops that touch every row of X. Compiled once for each target; see targets/dispatch.hpp.
#pragma once

#include "generic/rows/gram.hpp"

namespace csdr::CSDR_TARGET {

template <bool kWeighted>
CSDR_INLINE void centre(const double* x, const double* origin, Index width, double weight,
                        double* sum, double* staged) {
  const double root = kWeighted ? std::sqrt(weight) : 1;
  Index j = 0;
  for (; j + kWidth <= width; j += kWidth) {
    const Vector centred = load(x + j) - load(origin + j);
    store(sum + j, load(sum + j) + (kWeighted ? weight * centred : centred));
    store(staged + j, kWeighted ? root * centred : centred);
  }
  // The fixed bound keeps the compiler from vectorising what is less than one vector.
  for (Index k = 1; k < kWidth && j < width; ++k, ++j) {
    const double centred = x[j] - origin[j];
    sum[j] += kWeighted ? weight * centred : centred;
    staged[j] = kWeighted ? root * centred : centred;
  }
}

// Stages centred rows by group, and adds each full tile to its group's scatter.
class Accumulator {
 public:
  Accumulator(const Rows& rows, Range groups, Moments<double> out, Scratch& scratch)
      : rows_(rows),
        groups_(groups),
        out_(out),
        stride_(padded_stride(out.shape.width)),
        tile_(tile_rows(out.shape)) {
    const Index count = groups.end - groups.begin;
    const Index size = count * tile_ * stride_ + kLine;
    if (length(scratch.staged) < size) scratch.staged.resize(size);
    scratch.filled.assign(count, 0);
    const auto address = reinterpret_cast<std::uintptr_t>(scratch.staged.data());
    staged_ = scratch.staged.data() + (kLine - address / sizeof(double) % kLine) % kLine;
    filled_ = scratch.filled.data();
  }

  bool holds(Index cell) const {
    return rows_.group_of_cell[cell] >= groups_.begin && rows_.group_of_cell[cell] < groups_.end;
  }

  template <bool kWeighted>
  void add(const double* x, const double* features, Index cell, double weight) {
    if (!holds(cell)) return;
    const Index slot = rows_.group_of_cell[cell] - groups_.begin, columns = rows_.table.columns;
    double *staged = staged_ + (slot * tile_ + filled_[slot]) * stride_, *sum = out_.sum(cell);
    centre<kWeighted>(x, rows_.origin, columns, weight, sum, staged);
    if (features) {
      centre<kWeighted>(features, rows_.origin + columns, rows_.features.columns, weight,
                        sum + columns, staged + columns);
    }
    out_.weights[cell] += weight;
    if (++filled_[slot] == tile_) flush(slot, x);
  }

  void finish() {
    for (Index slot = 0; slot < groups_.end - groups_.begin; ++slot) {
      if (filled_[slot] > 0) flush(slot, staged_);
    }
  }

 private:
  // Long enough to pay for visiting the scatter, short enough for the tiles to stay in cache.
  static Index tile_rows(Shape shape) {
    if (shape.width > 96) return shape.groups > 128 ? 32 : 128;
    return shape.groups > 24 ? 32 : 64;
  }

  void flush(Index slot, const double* upcoming) {
    add_gram(staged_ + slot * tile_ * stride_, filled_[slot], stride_, out_.shape.width,
             out_.scatter(groups_.begin + slot), upcoming);
    filled_[slot] = 0;
  }

  const Rows& rows_;
  const Range groups_;
  const Moments<double> out_;
  const Index stride_, tile_;
  double* staged_;
  Index* filled_;
};

inline double squared_distance(const Rows& rows, const double* x) {
  const Index width = rows.table.columns;
  Vector squares{};
  Index j = 0;
  for (; j + kWidth <= width; j += kWidth) {
    const Vector centred = load(x + j) - load(rows.origin + j);
    squares += centred * centred * load(rows.precision + j);
  }
  double total = add_elements(squares);
  for (; j < width; ++j)
    total += (x[j] - rows.origin[j]) * (x[j] - rows.origin[j]) * rows.precision[j];
  return total;
}

constexpr Index kRun = 8;  // rows whose addresses stay in registers while their columns are walked

// A short run repeats its last row, and the last vector of a row may overlap the one before it.
inline void widen_extremes(RowSpan x, Range rows, Index width, double* extremes) {
  const double* row[kRun];
  for (Index i = 0; i < kRun; ++i) row[i] = x[std::min(rows.begin + i, rows.end - 1)];
  for (Index j = 0; j < width && width < kWidth; ++j) {
    for (Index i = 0; i < kRun; ++i) {
      extremes[j] = std::min(extremes[j], row[i][j]);
      extremes[width + j] = std::max(extremes[width + j], row[i][j]);
    }
  }
  for (Index next = 0; next < width && width >= kWidth; next += kWidth) {
    const Index j = std::min(next, width - kWidth);
    Vector low = load(extremes + j), high = load(extremes + width + j);
    for (Index i = 0; i < kRun; i += 2) {
      const Vector a = load(row[i] + j), b = load(row[i + 1] + j);
      low = lesser(low, lesser(a, b));
      high = greater(high, greater(a, b));
    }
    store(extremes + j, low);
    store(extremes + width + j, high);
  }
}

inline void add_weighted(const Rows& rows, Index first, Range run, RowSpan x, RowSpan features,
                         Accumulator& accumulator) {
  // A resample leaves out rows at random, and a branch on each would be mispredicted.
  Index present[kMostSpanRows], size = 0;
  for (Index i = run.begin; i < run.end; ++i) {
    present[size] = i;
    size += !rows.weights || rows.weights[first + i] != 0;
  }
  for (Index k = 0; k < size; ++k) {
    const Index i = present[k], cell = rows.cells[first + i];
    const double weight = rows.weights ? rows.weights[first + i] : 1;
    accumulator.add<true>(x[i], features[i], cell, weight);
    if (!rows.tilts) continue;
    const double tilt = rows.tilts[first + i];
    const Index tilt_cell = round_up(cell + 1, rows.block_cells) - kTiltCells + (tilt < 0);
    accumulator.add<true>(x[i], features[i], tilt_cell, weight * std::fabs(tilt));
  }
}

inline void accumulate_rows(const Rows& rows, Range range, Range groups, Moments<double> out,
                            Scratch& scratch, Team& team) {
  Accumulator accumulator(rows, groups, out, scratch);
  const Index step = span_rows(rows.table);
  const bool extremes = !scratch.extremes.empty() && groups.begin == 0;
  for (Index first = range.begin; first < range.end; first += step) {
    if (first > range.begin) team.checkpoint();
    const Index count = std::min(step, range.end - first), run_rows = extremes ? kRun : count;
    const RowSpan x = read_rows(rows.table, first, count, scratch.span);
    RowSpan features{nullptr, 0};
    if (rows.features.columns) {
      features = read_rows(rows.features, first, count, scratch.feature_span);
    }
    for (Index begin = 0; begin < count; begin += run_rows) {
      const Range run{begin, std::min(begin + run_rows, count)};
      if (rows.weights || rows.tilts) {
        add_weighted(rows, first, run, x, features, accumulator);
      } else {
        for (Index i = run.begin; i < run.end; ++i) {
          accumulator.add<false>(x[i], features[i], rows.cells[first + i], 1);
        }
      }
      if (extremes) widen_extremes(x, run, rows.table.columns, scratch.extremes.data());
      for (Index i = run.begin; rows.distances && i < run.end; ++i) {
        if (!accumulator.holds(rows.cells[first + i])) continue;
        rows.distances[first + i] = squared_distance(rows, x[i]);
      }
    }
  }
  accumulator.finish();
}

// Adds each row to the total of its label. The rows are a whole number of cache lines wide.
inline void add_by_label(const double* rows, Index count, Index width, const Label* labels,
                         double* totals) {
  for (Index i = 0; i < count; ++i, rows += width) {
    double* total = totals + labels[i] * width;
    for (Index j = 0; j < width; j += kWidth) store(total + j, load(total + j) + load(rows + j));
  }
}

template <Index kCount>
void project_row(const double* x, const double* mean, const double* components, Index width,
                 double* scores) {
  Vector totals[kCount] = {};
  Index j = 0;
  for (; j + kWidth <= width; j += kWidth) {
    const Vector centred = load(x + j) - load(mean + j);
    for (Index k = 0; k < kCount; ++k) totals[k] += centred * load(components + k * width + j);
  }
  double sums[kCount];
  for (Index k = 0; k < kCount; ++k) sums[k] = add_elements(totals[k]);
  for (; j < width; ++j) {
    for (Index k = 0; k < kCount; ++k) sums[k] += (x[j] - mean[j]) * components[k * width + j];
  }
  for (Index k = 0; k < kCount; ++k) scores[k] = sums[k];
}

// scores = (rows - mean) components'. A few components are cheaper as dot products than in BLAS.
inline void project_rows(RowSpan span, Index rows, Index width, const double* mean,
                         const double* components, Index count, double* scores,
                         std::vector<double>& centred) {
  constexpr Index kMostDotProducts = kWidth > 1 ? 8 : 0;
  if (count > kMostDotProducts) {
    centred.resize(rows * width);
    for (Index i = 0; i < rows; ++i) {
      const double* x = span[i];
      for (Index j = 0; j < width; ++j) centred[i * width + j] = x[j] - mean[j];
    }
    lapack::multiply(rows, count, width, {centred.data(), width}, {components, width, true}, scores,
                     count);
    return;
  }
  for (Index i = 0; i < rows; ++i, scores += count) {
    const double* x = span[i];
    Index k = 0;
    for (; k + 2 <= count; k += 2)
      project_row<2>(x, mean, components + k * width, width, scores + k);
    if (k < count) project_row<1>(x, mean, components + k * width, width, scores + k);
  }
}

}  // namespace csdr::CSDR_TARGET

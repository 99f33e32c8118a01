#include "core/moments.hpp"

#include <algorithm>

#include "core/lapack.hpp"
#include "targets/dispatch.hpp"

namespace csdr {
namespace {

constexpr Index kPilotRows = 32;
constexpr Index kMaxParts = 64;

// Parts of the rows are summed apart and added in order. Their number depends on the data alone,
// and is small enough that adding them costs little beside the pass.
Index count_parts(Index rows, Shape shape) {
  const Index least_rows = std::max(2048 * shape.groups, 32 * shape.cells);
  Index parts = 1;
  while (parts < kMaxParts && rows >= 2 * parts * least_rows) parts *= 2;
  return parts;
}

Range part_of(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

void add(const double* from, Index count, double* to) {
  for (Index i = 0; i < count; ++i) to[i] += from[i];
}

// With too few rows to part, each worker takes some of the groups and skips the others' rows.
void accumulate_by_groups(const Rows& rows, Moments<double> out, std::vector<Scratch>& scratch,
                          Team& team) {
  const Index shares = std::min(team.size(), out.shape.groups);
  team.parallel_for(shares, [&](Index share, Index worker) {
    row_kernels().accumulate(rows, {0, rows.table.rows}, part_of(out.shape.groups, share, shares),
                             out, scratch[worker], team);
  });
}

void accumulate_by_parts(const Rows& rows, Index parts, Moments<double> out,
                         std::vector<Scratch>& scratch, Team& team) {
  const Shape shape = out.shape;
  std::vector<std::vector<double>> totals(team.size());
  std::atomic<Index> turn{0};
  team.parallel_for(parts, [&](Index part, Index worker) {
    totals[worker].assign(shape.size(), 0.0);
    const auto own = Moments<double>::packed(shape, totals[worker].data());
    row_kernels().accumulate(rows, part_of(rows.table.rows, part, parts), {0, shape.groups}, own,
                             scratch[worker], team);
    while (turn != part) {
      team.checkpoint();
      std::this_thread::yield();
    }
    add(own.weights, shape.cells, out.weights);
    add(own.sums, shape.sum_size(), out.sums);
    add(own.scatters, shape.scatter_size(), out.scatters);
    ++turn;
  });
}

}  // namespace

void clear(Moments<double> moments) {
  std::fill_n(moments.weights, moments.shape.cells, 0.0);
  std::fill_n(moments.sums, moments.shape.sum_size(), 0.0);
  std::fill_n(moments.scatters, moments.shape.scatter_size(), 0.0);
}

void mirror_scatters(Moments<double> moments) {
  const Index width = moments.shape.width;
  for (Index group = 0; group < moments.shape.groups; ++group) {
    double* scatter = moments.scatter(group);
    for (Index i = 0; i < width; ++i) {
      for (Index j = i + 1; j < width; ++j) scatter[i * width + j] = scatter[j * width + i];
    }
  }
}

void choose_origin(const Table& table, const double* weights, double* origin) {
  std::fill_n(origin, table.columns, 0.0);
  std::vector<double> buffer;
  const Index strata = std::min(kPilotRows, table.rows);
  double total = 0;
  for (Index stratum = 0; stratum < strata; ++stratum) {
    const auto [begin, end] = part_of(table.rows, stratum, strata);
    const Index row = weights ? std::max_element(weights + begin, weights + end) - weights : begin;
    const double weight = weights ? weights[row] : 1;
    if (!(weight > 0)) continue;
    total += weight;
    // A running mean stays exactly on the value of a constant column.
    const double* x = read_rows(table, row, 1, buffer)[0];
    const double share = weight / total;
    for (Index j = 0; j < table.columns; ++j) origin[j] += share * (x[j] - origin[j]);
  }
}

std::vector<double> rough_precision(const Table& table, const double* origin) {
  std::vector<double> precision(table.columns), buffer;
  const Index strata = std::min(8 * kPilotRows, table.rows);
  for (Index stratum = 0; stratum < strata; ++stratum) {
    const double* x = read_rows(table, part_of(table.rows, stratum, strata).begin, 1, buffer)[0];
    for (Index j = 0; j < table.columns; ++j) precision[j] += std::fabs(x[j] - origin[j]) / strata;
  }
  for (double& entry : precision) entry = entry > 1e-140 ? 1 / (entry * entry) : 1e280;
  return precision;
}

bool accumulate(const Rows& rows, Moments<double> out, double* extremes, Team& team) {
  const Index columns = rows.table.columns;
  clear(out);
  std::fill_n(extremes, columns, HUGE_VAL);
  std::fill_n(extremes + columns, columns, -HUGE_VAL);
  std::vector<Scratch> scratch(team.size());
  for (Scratch& own : scratch) own.extremes.assign(extremes, extremes + 2 * columns);
  const Index parts = count_parts(rows.table.rows, out.shape), width = out.shape.width;
  if (parts == 1) {
    accumulate_by_groups(rows, out, scratch, team);
  } else {
    accumulate_by_parts(rows, parts, out, scratch, team);
  }
  for (const Scratch& own : scratch) {
    for (Index j = 0; j < columns; ++j) {
      extremes[j] = std::min(extremes[j], own.extremes[j]);
      extremes[columns + j] = std::max(extremes[columns + j], own.extremes[columns + j]);
    }
  }
  mirror_scatters(out);
  double squares = 0;
  for (Index row = 0; row < out.shape.groups * width; ++row) {
    squares += out.scatters[row * width + row % width];
  }
  return std::isfinite(squares);
}

void mix_blocks(const double* mixture, Index count, Index blocks, const double* stack, Index size,
                double* out, Team& team) {
  constexpr Index kPanel = 256;
  team.parallel_for(divide_up(size, kPanel), [&](Index panel, Index) {
    const Index first = panel * kPanel;
    lapack::multiply(count, std::min(kPanel, size - first), blocks, {mixture, blocks},
                     {stack + first, size}, out + first, size);
  });
}

}  // namespace csdr

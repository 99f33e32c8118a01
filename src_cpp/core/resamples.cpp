#include "core/resamples.hpp"

#include "targets/dispatch.hpp"

namespace csdr {
namespace {

void add_rows(const Rows& rows, Moments<double> out, Scratch& scratch, Team& team) {
  row_kernels().accumulate(rows, {0, rows.table.rows}, {0, out.shape.groups}, out, scratch, team);
}

// out = moments - out.
void subtract_from(Moments<const double> moments, Moments<double> out) {
  const auto subtract = [](const double* from, Index count, double* to) {
    for (Index i = 0; i < count; ++i) to[i] = from[i] - to[i];
  };
  subtract(moments.weights, out.shape.cells, out.weights);
  subtract(moments.sums, out.shape.sum_size(), out.sums);
  subtract(moments.scatters, out.shape.scatter_size(), out.scatters);
}

}  // namespace

Resamples reweighted_rows(const Rows& rows, Shape shape, const double* weights, Index count) {
  return {count, shape, [=](Index index, Moments<double> out, Scratch& scratch, Team& team) {
            Rows resample = rows;
            resample.weights = weights + index * rows.table.rows;
            add_rows(resample, out, scratch, team);
          }};
}

Resamples permuted_rows(const Rows& rows, Shape shape, const Index* orders, Index count) {
  return {count, shape, [=](Index index, Moments<double> out, Scratch& scratch, Team& team) {
            Rows resample = rows;
            resample.table.order = orders + index * rows.table.rows;
            add_rows(resample, out, scratch, team);
          }};
}

Resamples stored_moments(Moments<const double> stack, Index count) {
  return {count, stack.shape, [=](Index index, Moments<double> out, Scratch&, Team&) {
            subtract_from(stack[index], out);
          }};
}

Resamples left_out_rows(const Folds& folds) {
  return {folds.count, folds.moments.shape,
          [&folds](Index index, Moments<double> out, Scratch& scratch, Team& team) {
            const Index width = out.shape.width, size = sizeof(double);
            const auto* x = reinterpret_cast<const char*>(folds.rows + index * width);
            const Table table{{{x, Element::float64, width, width * size, size}}, 1, width};
            add_rows({table,
                      {},
                      folds.origin,
                      folds.cells + index,
                      folds.layout.group_of_cell.data(),
                      folds.removed + index},
                     out, scratch, team);
            subtract_from(folds.moments, out);
          }};
}

Resamples part_of(const Resamples& resamples, Range range) {
  return {range.end - range.begin, resamples.shape,
          [=](Index index, Moments<double> out, Scratch& scratch, Team& team) {
            resamples.draw(range.begin + index, out, scratch, team);
          }};
}

void store_moments(const Resamples& resamples, Moments<double> stack, Team& team) {
  std::vector<Scratch> scratch(team.size());
  team.parallel_for(resamples.count, [&](Index index, Index worker) {
    clear(stack[index]);
    resamples.draw(index, stack[index], scratch[worker], team);
    mirror_scatters(stack[index]);
  });
}

}  // namespace csdr

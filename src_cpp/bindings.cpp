// The only file that knows Python. A binding makes views, allocates the output, releases the GIL
// and makes one call. csdr/_native/_core.pyi documents the interface.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "core/checks.hpp"
#include "core/lopsided.hpp"
#include "targets/dispatch.hpp"

namespace py = pybind11;

namespace csdr {
namespace {

template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Doubles = Input<double>;
using MaybeDoubles = std::optional<Doubles>;
using MaybeIndices = std::optional<Input<Index>>;

// Before Python 3.14, a daemon thread that asks for the GIL while the interpreter exits is ended
// by unwinding its stack, which would run our destructors without the GIL. It waits here instead.
template <class Call>
void park_at_exit(const Call& call) {
  struct Guard {
    bool unwinding = true;
    ~Guard() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  call();
  guard.unwinding = false;
}

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil() {
    if (state_) acquire();
  }

  // Takes the GIL back for a moment, for Ctrl-C and the progress bar.
  void poll(const py::object& progress, Index steps) {
    acquire();
    bool failed = false;
    park_at_exit([&] {
      failed = PyErr_CheckSignals() != 0;
      if (failed || steps == 0 || progress.is_none()) return;
      PyObject* result = PyObject_CallFunction(progress.ptr(), "n", Py_ssize_t{steps});
      failed = result == nullptr;
      Py_XDECREF(result);
    });
    if (failed) throw py::error_already_set();
    state_ = PyEval_SaveThread();
  }

 private:
  void acquire() {
    park_at_exit([state = std::exchange(state_, nullptr)] { PyEval_RestoreThread(state); });
  }

  PyThreadState* state_;
};

template <class Work>
auto without_gil(Index threads, const py::object& progress, const Work& work) {
  ReleasedGil gil;
  Team team(threads, [&](Index steps) { gil.poll(progress, steps); });
  auto result = work(team);
  if (!progress.is_none()) team.report();
  return result;
}

template <class T>
std::vector<T> to_vector(const Input<T>& array) {
  return {array.data(), array.data() + array.size()};
}

Array to_rows(const Doubles& matrix, Index width) {
  require(matrix.ndim() == 2 && matrix.shape(0) > 0 && matrix.shape(1) == width,
          "A matrix has no rows, or the wrong number of columns.");
  Array rows(matrix.shape(0), width);
  rows.values = to_vector(matrix);
  return rows;
}

Doubles to_numpy(const std::vector<double>& values) {
  return Doubles(length(values), values.data());
}
Doubles to_numpy(const Array& array) { return Doubles({array.rows, array.cols}, array[0]); }

const double* per_row(const MaybeDoubles& values, Index rows) {
  require(!values || values->size() == rows, "There must be one value for each row.");
  return values ? values->data() : nullptr;
}

Element element_of(const py::array& block) {
  if (py::isinstance<py::array_t<double>>(block)) return Element::float64;
  if (py::isinstance<py::array_t<float>>(block)) return Element::float32;
  if (py::isinstance<py::array_t<std::int64_t>>(block)) return Element::int64;
  if (py::isinstance<py::array_t<std::int32_t>>(block)) return Element::int32;
  require(py::isinstance<py::array_t<std::uint8_t>>(block), "A block has an unreadable dtype.");
  return Element::uint8;
}

Table view_table(const std::vector<py::array>& blocks, const MaybeIndices& rows = {}) {
  Table table;
  for (const py::array& block : blocks) {
    require(block.ndim() == 2 && block.shape(0) == blocks[0].shape(0),
            "Blocks must be matrices with the same rows.");
    table.blocks.push_back({static_cast<const char*>(block.data()), element_of(block),
                            block.shape(1), block.strides(0), block.strides(1)});
    table.rows = block.shape(0);
    table.columns += block.shape(1);
  }
  require(table.columns > 0, "There must be at least one column.");
  if (rows) {
    check_labels(rows->data(), rows->size(), table.rows);
    table.order = rows->data();
    table.rows = rows->size();
  }
  return table;
}

// The arrays of a csdr Moments. With `stacked` they have a leading axis, and `view` is of its first
// entry.
struct OwnedMoments {
  Doubles origin, weights, sums, scatters;
  Moments<const double> view;

  explicit OwnedMoments(const py::handle& moments, bool stacked = false)
      : origin(moments.attr("origin")),
        weights(moments.attr("weights")),
        sums(moments.attr("sums")),
        scatters(moments.attr("scatters")) {
    require(weights.ndim() == 1 + stacked && scatters.ndim() == 3 + stacked,
            "The moments have the wrong number of axes.");
    const Shape shape{weights.shape(stacked), scatters.shape(stacked), origin.size()};
    const Index count = stacked ? weights.shape(0) : 1;
    require(
        sums.size() == count * shape.sum_size() && scatters.size() == count * shape.scatter_size(),
        "The moments' shapes disagree.");
    view = {shape, weights.data(), sums.data(), scatters.data()};
  }
};

Layout read_layout(const py::handle& from, const py::handle& moments, Shape shape) {
  const auto labels = [](const py::object& array) { return to_vector(Input<Label>(array)); };
  Layout layout{from.attr("columns").cast<Index>(), Partition(labels(from.attr("y"))),
                Partition(labels(from.attr("w"))), Partition(labels(from.attr("joint"))),
                labels(moments.attr("groups"))};
  check_layout(layout, shape);
  return layout;
}

Method direct_method(Kernel kernel) { return {kernel}; }

Method two_stage_method(Kernel kernel, bool hybrid, bool second_order, Index dimension,
                        std::optional<Index> nu, double xi) {
  const Envelope envelope = hybrid ? Envelope::hybrid : Envelope::joint;
  return {kernel, envelope, second_order, dimension, nu.value_or(dimension), xi};
}

Method soft_method(Kernel kernel, const Input<Label>& kind, const Input<Label>& group,
                   const Doubles& penalty, Index scores, Index of_y, const Input<Label>& products,
                   const Input<Label>& regressors, std::optional<double> oddness,
                   double sample_size, const MaybeDoubles& spread, Index dimension) {
  Method method{kernel, Envelope::soft, false, dimension};
  method.basis = {to_vector(kind),
                  to_vector(group),
                  to_vector(penalty),
                  scores,
                  of_y,
                  to_vector(products),
                  to_vector(regressors),
                  oddness,
                  spread ? to_vector(*spread) : std::vector<double>(),
                  sample_size};
  return method;
}

// Each of these three keeps alive the arrays that its views point into.
struct OwnedResamples {
  py::object owner;
  Resamples resamples;
};

class OwnedRows {
 public:
  OwnedRows(std::vector<py::array> blocks, MaybeIndices chosen, std::vector<py::array> features,
            Input<Label> cells, Input<Label> group_of_cell, MaybeDoubles weights,
            MaybeDoubles tilts, Index row_blocks)
      : owner_(py::make_tuple(blocks, chosen, features, cells, group_of_cell, weights, tilts)) {
    rows_.table = view_table(blocks, chosen);
    if (!features.empty()) rows_.features = view_table(features);
    const Index count = rows_.table.rows;
    require(features.empty() || rows_.features.rows == count, "The features lack rows.");
    shape_ = {group_of_cell.size(), Partition(to_vector(group_of_cell)).count,
              rows_.table.columns + rows_.features.columns};
    require(cells.size() == count, "There must be one cell for each row.");
    require(row_blocks > 0 && shape_.cells % row_blocks == 0 &&
                shape_.cells / row_blocks > (tilts ? kTiltCells : 0) &&
                shape_.groups <= shape_.cells,
            "The cells do not make whole blocks.");
    check_labels(cells.data(), count, shape_.cells);
    check_labels(group_of_cell.data(), shape_.cells, shape_.groups);
    origin_ = Doubles(shape_.width);
    rows_ = {rows_.table,           rows_.features,           origin_.data(),
             cells.data(),          group_of_cell.data(),     per_row(weights, count),
             per_row(tilts, count), shape_.cells / row_blocks};
    choose_origin(rows_.table, rows_.weights, origin_.mutable_data());
    if (!features.empty())
      choose_origin(rows_.features, rows_.weights, origin_.mutable_data() + rows_.table.columns);
  }

  py::tuple moments(Index threads, bool with_distances) const {
    const auto [cells, groups, width] = shape_;
    Doubles weights(cells), sums({cells, width}), scatters({groups, width, width});
    const Moments<double> out{shape_, weights.mutable_data(), sums.mutable_data(),
                              scatters.mutable_data()};
    Rows rows = rows_;
    Doubles distances(with_distances ? rows.table.rows : 0);
    std::vector<double> precision;
    if (with_distances) {
      precision = rough_precision(rows.table, rows.origin);
      rows.precision = precision.data();
      rows.distances = distances.mutable_data();
    }
    Doubles extremes({Index{2}, rows.table.columns});
    double* bounds = extremes.mutable_data();
    const bool finite = without_gil(
        threads, py::none(), [&](Team& team) { return accumulate(rows, out, bounds, team); });
    return py::make_tuple(finite, distances, extremes, origin_, weights, sums, scatters);
  }

  OwnedResamples reweighted(const Doubles& weights) const {
    const Index count = count_resamples(weights);
    return {py::make_tuple(owner_, origin_, weights),
            reweighted_rows(rows_, shape_, weights.data(), count)};
  }

  OwnedResamples permuted(const Input<Index>& orders) const {
    const Index count = count_resamples(orders);
    require(!rows_.table.order, "Only a whole table can be permuted.");
    check_labels(orders.data(), orders.size(), rows_.table.rows);
    return {py::make_tuple(owner_, origin_, orders),
            permuted_rows(rows_, shape_, orders.data(), count)};
  }

 private:
  Index count_resamples(const py::array& array) const {
    require(array.ndim() == 2 && array.shape(1) == rows_.table.rows,
            "A resample must have one entry for each row.");
    return array.shape(0);
  }

  py::object owner_;
  Doubles origin_;
  Rows rows_;
  Shape shape_;
};

OwnedResamples bind_part(const OwnedResamples& self, Index begin, Index end) {
  require(begin >= 0 && begin < end && end <= self.resamples.count, "There is no such part.");
  return {self.owner, part_of(self.resamples, {begin, end})};
}

py::tuple bind_stack(const OwnedResamples& self, Index threads) {
  const Index count = self.resamples.count;
  const auto [cells, groups, width] = self.resamples.shape;
  Doubles weights({count, cells}), sums({count, cells, width});
  Doubles scatters({count, groups, width, width});
  const Moments<double> out{self.resamples.shape, weights.mutable_data(), sums.mutable_data(),
                            scatters.mutable_data()};
  without_gil(threads, py::none(), [&](Team& team) {
    store_moments(self.resamples, out, team);
    return true;
  });
  return py::make_tuple(weights, sums, scatters);
}

struct OwnedSample {
  OwnedMoments moments;
  Sample sample;
};

OwnedSample make_sample(const py::object& from, const py::object& slices, double sample_size,
                        Index fitted_slices, std::optional<double> shrinkage,
                        const MaybeDoubles& extremes, const MaybeDoubles& rare) {
  OwnedMoments moments(from);
  Layout layout = read_layout(slices, from, moments.view.shape);
  require(!shrinkage || (*shrinkage >= 0 && *shrinkage <= 1), "The shrinkage is outside [0, 1].");
  require(!extremes || extremes->size() == 2 * layout.columns, "A column must have two extremes.");
  require(!rare || (rare->ndim() == 2 && rare->shape(1) == layout.columns),
          "The rare directions must have X's columns.");
  const double* origin = moments.origin.data();
  Whitening whitening = without_gil(1, py::none(), [&](Team& team) {
    return whiten(moments.view, layout, origin, {sample_size, fitted_slices, shrinkage}, team);
  });
  whitening.rare = Array(rare ? rare->shape(0) : 0, layout.columns);
  if (rare) whitening.rare.values = to_vector(*rare);
  if (extremes) whitening.rare = rare_directions(whitening, extremes->data(), sample_size);
  Sample sample{moments.view, std::move(layout), std::move(whitening)};
  return {std::move(moments), std::move(sample)};
}

// Calls one of the single fit's functions, which take a sample, these arguments and a team.
template <class Function, class... Arguments>
auto on_sample(Function function, const OwnedSample& self, const Arguments&... arguments) {
  return without_gil(1, py::none(),
                     [&](Team& team) { return function(self.sample, arguments..., team); });
}

template <class Function, class... Arguments>
OwnedSample with_prior(Function learn, const OwnedSample& self, const Arguments&... arguments) {
  const Whitening& plain = self.sample.whitening;
  require(plain.shrinkage == 0 && plain.rank > 0, "A prior is learned from unshrunk moments.");
  return {self.moments,
          {self.sample.moments, self.sample.layout, on_sample(learn, self, arguments...)}};
}

OwnedSample bind_learn_from_features(const OwnedSample& self, const Method& method) {
  require(method.envelope == Envelope::soft, "Only the soft envelope has features.");
  check_method(self.sample, method);
  return with_prior(learn_from_features, self, method.basis);
}

OwnedSample bind_learn_from_slices(const OwnedSample& self, const Doubles& scores, double size) {
  return with_prior(learn_from_slices, self, to_rows(scores, self.sample.layout.y.count), size);
}

const Solver& checked_solver(const Sample& sample, const Method& method) {
  check_method(sample, method);
  return solver_for(sample, method);
}

const Resamples& resamples_of(const Sample& sample, const OwnedResamples& owned) {
  const Shape a = owned.resamples.shape, b = sample.moments.shape;
  require(a.cells == b.cells && a.groups == b.groups && a.width == b.width,
          "The resamples have another shape than the sample.");
  return owned.resamples;
}

Grid read_grid(const Input<Index>& nu, const Doubles& xi, const Method& method) {
  Grid grid{to_vector(nu), to_vector(xi)};
  check_grid(grid, method);
  return grid;
}

py::tuple bind_fit(const OwnedSample& self, const Method& method) {
  check_method(self.sample, method);
  const Estimate found = on_sample(fit, self, method);
  return py::make_tuple(to_numpy(found.values), to_numpy(found.vectors),
                        to_numpy(found.directions));
}

py::tuple bind_orient(const OwnedSample& self, const Doubles& vectors) {
  const Estimate found = on_sample(orient, self, to_rows(vectors, self.sample.whitening.root.rows));
  return py::make_tuple(to_numpy(found.vectors), to_numpy(found.directions));
}

py::tuple bind_canonical(const OwnedSample& self, const Method& method) {
  require(method.envelope == Envelope::soft, "Only the soft envelope has features.");
  check_method(self.sample, method);
  const CanonicalAnalysis found = on_sample(canonical_analysis, self, method.basis);
  return py::make_tuple(to_numpy(found.means), to_numpy(found.directions));
}

py::tuple bind_slices(const OwnedSample& self, Kernel kernel, bool covariances) {
  const SliceMoments found = on_sample(slice_moments, self, kernel, covariances);
  return py::make_tuple(to_numpy(found.shares), to_numpy(found.means), to_numpy(found.covariances));
}

py::tuple bind_residuals(const OwnedSample& self) {
  const Residuals found = on_sample(residuals, self);
  return py::make_tuple(to_numpy(found.map), to_numpy(found.covariance), found.features);
}

py::tuple bind_correlations(const OwnedSample& self) {
  const Correlations found = on_sample(correlations, self);
  return py::make_tuple(to_numpy(found.of_columns), to_numpy(found.slice_means));
}

Doubles bind_score_covariances(const OwnedSample& self, const Doubles& directions) {
  return to_numpy(
      on_sample(score_covariances, self, to_rows(directions, self.sample.layout.columns)));
}

Doubles bind_tilt_slope(const OwnedSample& self) {
  require(self.sample.layout.tilted(), "The moments have no tilts.");
  return to_numpy(on_sample(tilt_slope, self));
}

Doubles bind_spectra(const OwnedSample& self, const Method& method, const Doubles& xi,
                     const MaybeIndices& nu, Index threads) {
  const Solver& solver = checked_solver(self.sample, method);
  const Grid grid = read_grid(nu.value_or(Input<Index>(0)), xi, method);
  require(!nu || grid.nu.size() == grid.xi.size(), "There must be one nu for each xi.");
  return to_numpy(without_gil(threads, py::none(), [&](Team& team) {
    return solver.spectra(self.sample, method, grid.xi, grid.nu, team);
  }));
}

Doubles bind_variability(const OwnedSample& self, const Method& method, const Input<Index>& nu,
                         const Doubles& xi, const OwnedResamples& owned, Index threads,
                         const py::object& progress) {
  const Solver& solver = checked_solver(self.sample, method);
  const Grid grid = read_grid(nu, xi, method);
  const Resamples& resamples = resamples_of(self.sample, owned);
  return to_numpy(without_gil(threads, progress, [&](Team& team) {
    return solver.variability(self.sample, method, grid, resamples, team);
  }));
}

struct OwnedFolds {
  OwnedMoments moments;
  Doubles rows, removed, credit;
  Input<Label> cells;
  Layout layout;

  explicit OwnedFolds(const py::handle& folds)
      : moments(folds.attr("moments")),
        rows(folds.attr("rows")),
        removed(folds.attr("removed")),
        credit(folds.attr("credit")),
        cells(folds.attr("cells")),
        layout(read_layout(folds.attr("layout"), folds.attr("moments"), moments.view.shape)) {}

  Folds view(const Sample& sample) const {
    const Index count = cells.size(), columns = sample.layout.columns;
    require(moments.view.shape.width == columns && layout.columns == columns && !layout.tilted() &&
                rows.size() == count * columns && removed.size() == count &&
                credit.size() == count && layout.y.count == sample.layout.y.count,
            "The folds do not match the sample.");
    check_nested(layout);
    check_labels(cells.data(), count, layout.cells());
    return {moments.view, layout,         moments.origin.data(), rows.data(),
            cells.data(), removed.data(), credit.data(),         count};
  }
};

Doubles bind_leave_one_out(const OwnedSample& self, const Method& method, const Input<Index>& nu,
                           const Doubles& xi, const py::list& sets, Index threads,
                           const py::object& progress) {
  const Solver& solver = checked_solver(self.sample, method);
  const Grid grid = read_grid(nu, xi, method);
  std::vector<OwnedFolds> owned;
  std::vector<Folds> folds;
  for (const py::handle& set : sets) folds.push_back(owned.emplace_back(set).view(self.sample));
  return to_numpy(without_gil(threads, progress, [&](Team& team) {
    return solver.leave_one_out(self.sample, method, grid, folds, team);
  }));
}

py::tuple bind_replicate(const OwnedSample& self, const Method& method, const OwnedResamples& owned,
                         Index vectors, Index threads) {
  const Solver& solver = checked_solver(self.sample, method);
  const Resamples& resamples = resamples_of(self.sample, owned);
  require(vectors >= 0 && vectors <= self.sample.whitening.root.rows, "Too many vectors.");
  const auto [values, directions] = without_gil(threads, py::none(), [&](Team& team) {
    return solver.replicate(self.sample, method, resamples, vectors, team);
  });
  return py::make_tuple(to_numpy(values), to_numpy(directions));
}

ManyResponses view_responses(const Sample& sample, const Method& method,
                             const OwnedResamples& owned, const Doubles& oddness) {
  require(method.envelope == Envelope::soft && sample.whitening.shrinkage == 0 &&
              oddness.size() == owned.resamples.count,
          "Many responses need the soft envelope, unshrunk moments and an oddness for each.");
  return {resamples_of(sample, owned), oddness.data()};
}

py::tuple bind_analyse_each(const OwnedSample& self, const Method& method,
                            const OwnedResamples& owned, const Doubles& oddness) {
  const Solver& solver = checked_solver(self.sample, method);
  const ManyResponses many = view_responses(self.sample, method, owned, oddness);
  const CanonicalAnalysis found = on_sample(solver.analyse_each, self, method.basis, many);
  return py::make_tuple(to_numpy(found.means), to_numpy(found.directions));
}

py::tuple bind_learn_each(const OwnedSample& self, const Method& method,
                          const OwnedResamples& owned, const Doubles& oddness) {
  const Solver& solver = checked_solver(self.sample, method);
  const ManyResponses many = view_responses(self.sample, method, owned, oddness);
  const std::vector<double> copies = on_sample(count_copies, self, method.basis.sample_size);
  const Estimates found = on_sample(solver.learn_each, self, method, many, copies);
  return py::make_tuple(to_numpy(found.values), to_numpy(found.directions),
                        to_numpy(found.shrinkage));
}

OwnedResamples bind_stored(const py::object& from) {
  const OwnedMoments stack(from, true);
  return {py::make_tuple(stack.weights, stack.sums, stack.scatters),
          stored_moments(stack.view, stack.weights.shape(0))};
}

Doubles bind_mix(const Doubles& mixture, const Doubles& stack, Index threads) {
  require(mixture.ndim() == 2 && stack.ndim() > 1 && mixture.shape(1) == stack.shape(0) &&
              stack.size() > 0,
          "The mixture must have a column for each block.");
  const Index count = mixture.shape(0), blocks = stack.shape(0), size = stack.size() / blocks;
  std::vector<Index> shape(stack.shape(), stack.shape() + stack.ndim());
  shape[0] = count;
  Doubles out(shape);
  double* to = out.mutable_data();
  without_gil(threads, py::none(), [&](Team& team) {
    mix_blocks(mixture.data(), count, blocks, stack.data(), size, to, team);
    return true;
  });
  return out;
}

py::tuple bind_project(const std::vector<py::array>& blocks, const MaybeIndices& rows,
                       const Doubles& mean, const Doubles& components, Index threads) {
  const Table table = view_table(blocks, rows);
  require(mean.size() == table.columns && components.ndim() == 2 &&
              components.shape(1) == table.columns,
          "The mean and the components must have X's columns.");
  const Index count = components.shape(0);
  Doubles scores({table.rows, count});
  double* out = scores.mutable_data();
  const bool finite = without_gil(threads, py::none(), [&](Team& team) {
    return project(table, mean.data(), components.data(), count, out, team);
  });
  return py::make_tuple(finite, scores);
}

Doubles bind_totals_by_label(const Doubles& rows, const Input<Label>& labels, Index count) {
  require(rows.ndim() == 2 && rows.shape(1) % kLine == 0 && labels.ndim() == 2 &&
              labels.shape(1) == rows.shape(0) && count > 0,
          "Each set must have a label for each row, and the rows must fill whole cache lines.");
  const Index sets = labels.shape(0), n = rows.shape(0), width = rows.shape(1);
  Doubles totals({sets, count, width});
  double* out = totals.mutable_data();
  without_gil(1, py::none(), [&](Team&) {
    check_labels(labels.data(), labels.size(), count);
    std::fill_n(out, sets * count * width, 0.0);
    for (Index j = 0; j < sets; ++j) {
      row_kernels().add_by_label(rows.data(), n, width, labels.data() + j * n,
                                 out + j * count * width);
    }
    return true;
  });
  return totals;
}

py::tuple bind_fourth_moments(const Doubles& scores, const MaybeDoubles& excess,
                              const Doubles& factors, const Doubles& slopes,
                              const Doubles& weights) {
  require(scores.ndim() == 2, "The scores must be a matrix.");
  const Index count = scores.shape(0), width = scores.shape(1);
  require((!excess || excess->size() == scores.size()) && slopes.size() == width &&
              weights.size() == count * (FourthMoments::kSquares + 1),
          "The excess, the slopes and the weights must match the scores.");
  const FourthRows rows{count,
                        width,
                        scores.data(),
                        excess ? excess->data() : nullptr,
                        per_row(factors, count),
                        slopes.data(),
                        weights.data()};
  const FourthMoments found = without_gil(
      1, py::none(), [&](Team& team) { return row_kernels().fourth_moments(rows, team); });
  return py::make_tuple(to_numpy(found.squares), to_numpy(found.sums));
}

std::vector<Index> bind_lopsided(const Doubles& mean, const Doubles& deviation,
                                 const Doubles& extremes, double sample_size) {
  require(deviation.size() == mean.size() && extremes.size() == 2 * mean.size(),
          "There must be a deviation and two extremes for each mean.");
  return find_lopsided(to_vector(mean), to_vector(deviation), extremes.data(), sample_size).columns;
}

Doubles bind_batched_eigen(const Doubles& stack, std::optional<Index> leading) {
  require(stack.ndim() == 3 && stack.shape(1) == stack.shape(2) && stack.size() > 0 &&
              leading.value_or(1) >= 1 && leading.value_or(1) <= stack.shape(1),
          "There must be square matrices, each with that many eigenvectors.");
  Array symmetric(stack.shape(0), stack.shape(1) * stack.shape(2));
  symmetric.values = to_vector(stack);
  const Index size = stack.shape(1);
  return to_numpy(without_gil(1, py::none(), [&](Team&) {
    return active_target().solver.eigen(symmetric, size, leading);
  }));
}

Terms view_terms(const Input<Label>& factors) {
  require(factors.ndim() == 2 && factors.size() > 0, "There must be terms of at least one score.");
  check_labels(factors.data(), factors.size(), kMostFactors);
  return {factors.data(), factors.shape(0), factors.shape(1)};
}

Scores view_scores(const Doubles& scores, Terms terms) {
  require(scores.ndim() == 2 && scores.shape(1) == terms.dimension, "The terms have other scores.");
  return {scores.data(), scores.shape(0)};
}

py::tuple bind_evaluate_links(const Input<Label>& factors, const Doubles& values,
                              const Doubles& coefficients, bool with_slopes) {
  const Terms terms = view_terms(factors);
  const Scores scores = view_scores(values, terms);
  const Array links = to_rows(coefficients, terms.count);
  Doubles found({links.rows, scores.rows}),
      slopes({with_slopes ? scores.rows : 0, terms.dimension});
  double *out = found.mutable_data(), *own = with_slopes ? slopes.mutable_data() : nullptr;
  without_gil(1, py::none(), [&](Team&) {
    active_target().links.evaluate(terms, scores, links, out, own);
    return true;
  });
  return py::make_tuple(found, slopes);
}

Doubles bind_link_products(const Input<Label>& factors, const Doubles& values,
                           const Doubles& response, const Doubles& weights,
                           const MaybeDoubles& coefficients, const MaybeDoubles& columns,
                           Index directions, Index threads) {
  const Terms terms = view_terms(factors);
  const Scores scores = view_scores(values, terms);
  LinkRows rows{scores, per_row(response, scores.rows), per_row(weights, scores.rows)};
  if (columns) {
    require(coefficients && coefficients->size() == terms.count && columns->ndim() == 2 &&
                columns->shape(0) == scores.rows && directions >= 0 &&
                directions <= terms.dimension,
            "Derivatives need a coefficient for each term, and the columns of each row.");
    rows.coefficients = coefficients->data();
    rows.columns = columns->data();
    rows.n_columns = columns->shape(1);
    rows.n_directions = directions;
  }
  return to_numpy(without_gil(threads, py::none(), [&](Team& team) {
    return active_target().links.products(terms, rows, team);
  }));
}

py::tuple bind_fit_link(const Doubles& products, const Doubles& shapes, const Doubles& strengths,
                        std::optional<double> rows, Index rounds) {
  require(
      shapes.ndim() == 2 && products.ndim() == 2 && shapes.shape(1) > 0 &&
          shapes.shape(1) < products.shape(0) && strengths.size() == shapes.shape(0) && rounds >= 0,
      "The prior must have a strength for each shape, and fewer terms than there are products.");
  Array square = to_rows(products, products.shape(0));
  LinkPrior prior{to_rows(shapes, shapes.shape(1)), to_vector(strengths)};
  const LinkFit fit = without_gil(1, py::none(), [&](Team&) {
    return active_target().links.fit(std::move(square), std::move(prior), rows, rounds);
  });
  return py::make_tuple(to_numpy(fit.swept), to_numpy(fit.strengths), fit.log_determinant,
                        fit.degrees, fit.penalty);
}

template <class Member>
auto whitening_array(Member member) {
  return [member](const OwnedSample& self) { return to_numpy(self.sample.whitening.*member); };
}

}  // namespace
}  // namespace csdr

PYBIND11_MODULE(_core, module) {
  using namespace csdr;
  using namespace py::literals;
  const py::capsule routines = py::module_::import("csdr._native._lapack").attr("routines");
  lapack::install(*routines.get_pointer<lapack::Routines>());

  module.attr("TILT_CELLS") = kTiltCells;
  module.attr("MOST_COLUMNS") = kMostColumns;
  module.attr("LINE") = kLine;
  module.attr("POLYNOMIALS") = kPolynomials;
  module.attr("ROUNDING") = kRounding;
  module.attr("NULL_EIGENVALUE") = kNullEigenvalue;
  module.attr("EXACT_FIT") = kExactFit;

  py::enum_<Formula>(module, "Formula")
      .value("sir", Formula::sir)
      .value("save", Formula::save)
      .value("dr", Formula::dr)
      .value("cume", Formula::cume)
      .value("phd", Formula::phd);
  py::class_<Kernel>(module, "Kernel").def(py::init<Formula, bool>(), "formula"_a, "partial"_a);
  py::class_<Method>(module, "Method")
      .def_static("direct", direct_method, "kernel"_a)
      .def_static("two_stage", two_stage_method, "kernel"_a, "hybrid"_a, "second_order"_a,
                  "dimension"_a, "nu"_a = py::none(), "xi"_a = 0.0)
      .def_static("soft", soft_method, "kernel"_a, "kind"_a, "group"_a, "penalty"_a, "scores"_a,
                  "of_y"_a, "products"_a, "regressors"_a, "oddness"_a, "size"_a,
                  "spread"_a = py::none(), "dimension"_a = 1);
  py::class_<OwnedResamples>(module, "Resamples")
      .def("moments", bind_stack, "threads"_a)
      .def("part", bind_part, "begin"_a, "end"_a)
      .def("__len__", [](const OwnedResamples& self) { return self.resamples.count; });
  py::class_<OwnedRows>(module, "Rows")
      .def(py::init<std::vector<py::array>, MaybeIndices, std::vector<py::array>, Input<Label>,
                    Input<Label>, MaybeDoubles, MaybeDoubles, Index>(),
           "blocks"_a, "rows"_a, "features"_a, "cells"_a, "groups"_a, "weights"_a = py::none(),
           "tilts"_a = py::none(), "row_blocks"_a = 1)
      .def("moments", &OwnedRows::moments, "threads"_a, "distances"_a = false)
      .def("reweighted", &OwnedRows::reweighted, "weights"_a)
      .def("permuted", &OwnedRows::permuted, "orders"_a);
  py::class_<OwnedSample>(module, "Whitened")
      .def(py::init(&make_sample), "moments"_a, "layout"_a, "size"_a, "fitted_slices"_a = 1,
           "shrinkage"_a = 0.0, "extremes"_a = py::none(), "rare"_a = py::none())
      .def_property_readonly("mean", whitening_array(&Whitening::mean))
      .def_property_readonly("deviation", whitening_array(&Whitening::deviation))
      .def_property_readonly("root", whitening_array(&Whitening::root))
      .def_property_readonly("spread", whitening_array(&Whitening::spread))
      .def_property_readonly("rare", whitening_array(&Whitening::rare))
      .def_property_readonly("rank", [](const OwnedSample& s) { return s.sample.whitening.rank; })
      .def_property_readonly("dimensions",
                             [](const OwnedSample& s) { return s.sample.whitening.root.rows; })
      .def_property_readonly("shrinkage",
                             [](const OwnedSample& s) { return s.sample.whitening.shrinkage; })
      .def("is_saturated", [](const OwnedSample& self) { return on_sample(is_saturated, self); })
      .def("learn_from_features", bind_learn_from_features, "method"_a)
      .def("learn_from_slices", bind_learn_from_slices, "scores"_a, "size"_a)
      .def("correlations", bind_correlations)
      .def("score_covariances", bind_score_covariances, "directions"_a)
      .def("residuals", bind_residuals)
      .def("tilt_slope", bind_tilt_slope)
      .def("slices", bind_slices, "kernel"_a, "covariances"_a = false)
      .def("fit", bind_fit, "method"_a)
      .def("orient", bind_orient, "vectors"_a)
      .def("canonical", bind_canonical, "method"_a)
      .def("spectra", bind_spectra, "method"_a, "xi"_a, "nu"_a = py::none(), "threads"_a = 1)
      .def("variability", bind_variability, "method"_a, "nu"_a, "xi"_a, "resamples"_a, "threads"_a,
           "progress"_a = py::none())
      .def("leave_one_out", bind_leave_one_out, "method"_a, "nu"_a, "xi"_a, "folds"_a, "threads"_a,
           "progress"_a = py::none())
      .def("analyse_each", bind_analyse_each, "method"_a, "responses"_a, "oddness"_a)
      .def("learn_each", bind_learn_each, "method"_a, "responses"_a, "oddness"_a)
      .def("replicate", bind_replicate, "method"_a, "resamples"_a, "vectors"_a, "threads"_a);

  module.def("stored", bind_stored, "stack"_a);
  module.def("lopsided", bind_lopsided, "mean"_a, "deviation"_a, "extremes"_a, "size"_a);
  module.def("totals_by_label", bind_totals_by_label, "rows"_a, "labels"_a, "count"_a);
  module.def("fourth_moments", bind_fourth_moments, "scores"_a, "excess"_a, "factors"_a, "slopes"_a,
             "weights"_a);
  module.def("mix", bind_mix, "mixture"_a, "stack"_a, "threads"_a);
  module.def("project", bind_project, "blocks"_a, "rows"_a, "mean"_a, "components"_a, "threads"_a);
  module.def("evaluate_links", bind_evaluate_links, "factors"_a, "scores"_a, "coefficients"_a,
             "slopes"_a = false);
  module.def("link_products", bind_link_products, "factors"_a, "scores"_a, "response"_a,
             "weights"_a, "coefficients"_a = py::none(), "columns"_a = py::none(),
             "directions"_a = 0, "threads"_a = 1);
  module.def("fit_link", bind_fit_link, "products"_a, "shapes"_a, "strengths"_a, "rows"_a,
             "rounds"_a);
  module.def("batched_eigen", bind_batched_eigen, "stack"_a, "leading"_a = py::none());
  module.def("use_simd_path", use_target, "name"_a);
  module.def("simd_path", [] { return active_target().name; });
  module.def("simd_paths", [] {
    std::vector<std::string> names;
    for (const Target* target : supported_targets()) names.emplace_back(target->name);
    return names;
  });
}

#include "core/checks.hpp"

#include <stdexcept>

namespace csdr {
namespace {

void check_partition(const Partition& partition, Index cells) {
  require(length(partition.of_cell) == cells, "A partition must label every cell.");
  require(partition.count <= cells, "Slices must be numbered without gaps.");
  check_labels(partition.of_cell.data(), cells, partition.count);
  std::vector<bool> used(partition.count);
  for (Label slice : partition.of_cell) used[slice] = true;
  require(std::find(used.begin(), used.end(), false) == used.end(),
          "Slices must be numbered without gaps.");
}

void check_basis(const Basis& basis, Index features, Index columns) {
  const Index count = length(basis.kind);
  require(count <= features && length(basis.group) == count && length(basis.penalty) == count &&
              basis.scores >= 1 && basis.scores <= basis.of_y && basis.of_y <= count &&
              basis.sample_size > 0 && std::is_sorted(basis.group.begin(), basis.group.end()),
          "The basis does not match the moments' features.");
  check_labels(basis.kind.data(), count, count);
  check_labels(basis.group.data(), count, count);
  check_labels(basis.products.data(), length(basis.products), count);
  const Labels& regressors = basis.regressors;
  check_labels(regressors.data(), length(regressors), features);
  require(std::is_sorted(regressors.begin(), regressors.end()) &&
              (regressors.empty() || regressors[0] >= basis.scores) &&
              (!basis.oddness || (basis.scores == 1 && !regressors.empty())),
          "The regressors do not follow the scores.");
  require(basis.spread.empty() || length(basis.spread) == columns,
          "The prior must have a scale for each column.");
}

}  // namespace

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

void check_layout(const Layout& layout, Shape shape) {
  const Index cells = layout.cells(), extra = layout.tilted() ? kTiltCells : 0;
  require(cells > 0 && cells + extra == shape.cells && shape.groups > extra &&
              shape.groups <= shape.cells && length(layout.group_of_cell) == shape.cells,
          "The layout and the moments have different cells.");
  require(layout.columns > 0 && layout.columns <= shape.width, "The moments lack columns.");
  check_labels(layout.group_of_cell.data(), shape.cells, shape.groups);
  for (const Partition* partition : {&layout.y, &layout.w, &layout.joint}) {
    check_partition(*partition, cells);
  }
}

void check_nested(const Layout& layout) {
  std::vector<std::optional<Label>> w_of_joint(layout.joint.count);
  for (Index cell = 0; cell < layout.cells(); ++cell) {
    std::optional<Label>& w = w_of_joint[layout.joint.of_cell[cell]];
    require(!w || *w == layout.w.of_cell[cell], "A joint slice must lie in one slice of W.");
    w = layout.w.of_cell[cell];
  }
}

void check_method(const Sample& sample, const Method& method) {
  const Layout& layout = sample.layout;
  const Formula formula = method.kernel.formula;
  const Index rank = sample.whitening.root.rows,
              features = sample.moments.shape.width - layout.columns;
  require(method.dimension >= 1 && method.dimension <= rank, "The dimension is out of range.");
  require(formula != Formula::phd || (layout.tilted() && method.envelope == Envelope::none),
          "pHd needs tilted moments, and has no envelope.");
  require(!method.kernel.partial || ((formula == Formula::sir || formula == Formula::save) &&
                                     method.envelope == Envelope::none),
          "Only SIR and SAVE have partial forms, and those have no envelope.");
  const bool hard = method.envelope == Envelope::hybrid || method.envelope == Envelope::joint;
  if (hard || (method.kernel.partial && formula == Formula::sir)) check_nested(layout);
  if (method.envelope == Envelope::soft) {
    check_basis(method.basis, features, layout.columns);
    require(formula != Formula::save || method.basis.of_y < length(method.basis.kind),
            "The soft envelope of SAVE needs features of W.");
  } else if (method.envelope != Envelope::none) {
    const bool first_order = formula == Formula::sir || formula == Formula::cume;
    require(!first_order || method.dimension < layout.y.count, "The dimension is out of range.");
    require(method.nu >= method.dimension, "nu is below the dimension.");
    require(method.xi >= 0 && method.xi <= 1, "xi is outside [0, 1].");
  }
}

void check_grid(const Grid& grid, const Method& method) {
  require(method.envelope == Envelope::hybrid || method.envelope == Envelope::joint,
          "Only a hard envelope has a grid.");
  require(
      std::all_of(grid.nu.begin(), grid.nu.end(), [&](Index nu) { return nu >= method.dimension; }),
      "nu is below the dimension.");
  require(!grid.xi.empty() && std::all_of(grid.xi.begin(), grid.xi.end(),
                                          [](double xi) { return xi >= 0 && xi <= 1; }),
          "xi is outside [0, 1].");
}

}  // namespace csdr

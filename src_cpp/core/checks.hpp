// What the core assumes of its arguments. Each check throws std::invalid_argument.
#pragma once

#include "core/problem.hpp"

namespace csdr {

void require(bool condition, const char* message);

template <class Integer>
void check_labels(const Integer* labels, Index count, Index bound) {
  std::make_unsigned_t<Integer> largest = 0;  // negative labels wrap to large ones
  for (Index i = 0; i < count; ++i) largest = std::max(largest, decltype(largest)(labels[i]));
  require(count == 0 || std::uint64_t{largest} < std::uint64_t(bound), "A label is out of range.");
}

void check_layout(const Layout& layout, Shape shape);
void check_nested(const Layout& layout);
void check_method(const Sample& sample, const Method& method);
void check_grid(const Grid& grid, const Method& method);

}  // namespace csdr

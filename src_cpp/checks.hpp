// What the core assumes of its arguments. Each check throws std::invalid_argument.
#pragma once

#include "problem.hpp"

namespace csdr {

void require(bool condition, const char* message);
void check_labels(const Label* labels, Index count, Index bound);
void check_layout(const Layout& layout, Shape shape);
void check_method(const Sample& sample, const Method& method);
void check_grid(const Grid& grid, const Method& method);

}  // namespace csdr

// The tolerances and limits that more than one place needs. The bindings hand them to Python.
#pragma once

#include <limits>

#include "core/types.hpp"

namespace csdr {

// A spread of no more than this, relative to the mean, is the rounding of a constant.
constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();
// An eigenvalue below this share of the largest is null: the paper's rule, and far above rounding.
constexpr double kNullEigenvalue = 1e-10;
// A column is dependent if the others leave no more than this share of its variance.
constexpr double kDependent = 1e-12;
// A fit that leaves no more than this share of the variance is exact, but for the rounding that
// whitening nearly dependent columns brings.
constexpr double kExactFit = 1e-6;
// dsyevd's workspace, 2 p^2 + 70 p + 1, must be counted by an int.
constexpr Index kMostColumns = 32750;

}  // namespace csdr

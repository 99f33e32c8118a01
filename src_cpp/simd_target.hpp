// Everything that a SIMD target compiles, in order.
#pragma once

// clang-format off
#include "row_kernels.hpp"
#include "lanes.hpp"
#include "lane_algebra.hpp"
#include "solver.hpp"
// clang-format on

namespace csdr::CSDR_TARGET {

constexpr RowKernels kRowKernels{accumulate_rows, project_rows};

}  // namespace csdr::CSDR_TARGET

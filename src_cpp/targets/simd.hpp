// Everything that a SIMD target compiles, in order.
#pragma once

// clang-format off
#include "generic/rows/row_kernels.hpp"
#include "generic/algebra/lanes.hpp"
#include "generic/algebra/lane_algebra.hpp"
#include "generic/resampling/solver.hpp"
// clang-format on

namespace csdr::CSDR_TARGET {

constexpr RowKernels kRowKernels{accumulate_rows, project_rows};

}  // namespace csdr::CSDR_TARGET

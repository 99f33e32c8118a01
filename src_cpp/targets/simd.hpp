// Everything that a SIMD target compiles, in order.
#pragma once

// clang-format off
#include "generic/rows/row_kernels.hpp"
#include "generic/rows/fourth_moments.hpp"
#include "generic/algebra/lanes.hpp"
#include "generic/algebra/elementary.hpp"
#include "generic/algebra/lane_algebra.hpp"
#include "generic/resampling/solver.hpp"
#include "generic/forward/passes.hpp"
#include "generic/forward/link_fit.hpp"
// clang-format on

namespace csdr::CSDR_TARGET {

constexpr RowKernels kRowKernels{accumulate_rows, project_rows, add_by_label, fourth_moments};
constexpr LinkKernels kLinkKernels{evaluate_links, link_products, fit_link};

}  // namespace csdr::CSDR_TARGET

// The entry points that every target compiles.
#pragma once

#include "generic/resampling/leave_one_out.hpp"
#include "generic/resampling/replicates.hpp"

namespace csdr::CSDR_TARGET {

constexpr Solver kSolver{kLanes, spectra, variability, leave_one_out, replicate};

}  // namespace csdr::CSDR_TARGET

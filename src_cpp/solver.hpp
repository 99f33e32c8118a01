// The entry points that every target compiles.
#pragma once

#include "leave_one_out.hpp"
#include "replicates.hpp"

namespace csdr::CSDR_TARGET {

constexpr Solver kSolver{kLanes, spectra, variability, leave_one_out, replicate};

}  // namespace csdr::CSDR_TARGET

// Standard C++ only: the compiler vectorises the lanes, and BLAS forms the scatter.
#include "targets/dispatch.hpp"

#define CSDR_TARGET portable

namespace csdr::portable {

using Vector = double;
using Unaligned = double;
constexpr Index kWidth = 1, kParts = 4, kTile = 2, kGramVectors = 1;

inline Vector lesser(Vector a, Vector b) { return a < b ? a : b; }
inline Vector greater(Vector a, Vector b) { return a > b ? a : b; }
inline double add_elements(Vector x) { return x; }
inline void prefetch(std::uintptr_t) {}

}  // namespace csdr::portable

#include "targets/simd.hpp"

const csdr::Target csdr::kPortableTarget{"portable", portable::kRowKernels, portable::kSolver,
                                         portable::kLinkKernels};

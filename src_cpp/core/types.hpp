// Index types, and the scalar forms of the operations that lanes.hpp lifts to SIMD.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

// For small operations on lanes, which a call would send through memory.
#ifdef __GNUC__
#define CSDR_INLINE [[gnu::always_inline]] inline
#else
#define CSDR_INLINE inline
#endif

namespace csdr {

using Index = std::ptrdiff_t;
using Label = std::int32_t;
using Labels = std::vector<Label>;

constexpr Index kLine = 8;  // doubles in a cache line

template <class Container>
Index length(const Container& items) {
  return static_cast<Index>(items.size());
}

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }
constexpr Index round_up(Index count, Index step) { return divide_up(count, step) * step; }

inline double square_root(double x) { return std::sqrt(x); }
inline double inverse_root(double x) { return 1 / std::sqrt(x); }
inline double logarithm(double x) { return std::log(x); }
inline double exponential(double x) { return std::exp(x); }
inline double magnitude(double x) { return std::fabs(x); }
inline double if_less(double a, double b, double then, double otherwise) {
  return a < b ? then : otherwise;
}
inline bool all_less(double a, double b) { return a < b; }
inline double lane(double x, Index) { return x; }
inline void set_lane(double& x, Index, double value) { x = value; }

}  // namespace csdr

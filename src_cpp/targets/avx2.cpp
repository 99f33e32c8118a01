#include "targets/dispatch.hpp"

#ifdef CSDR_X86_TARGETS
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

#define CSDR_TARGET avx2

namespace csdr::avx2 {

using Vector = double __attribute__((vector_size(32)));
typedef double Unaligned __attribute__((vector_size(32), aligned(8)));
constexpr Index kWidth = 4, kParts = 2, kTile = 2, kGramVectors = 3;

inline Vector square_root(Vector x) { return _mm256_sqrt_pd(x); }
inline Vector inverse_root(Vector x) { return 1 / _mm256_sqrt_pd(x); }
inline Vector magnitude(Vector x) { return _mm256_andnot_pd(_mm256_set1_pd(-0.0), x); }
inline Vector lesser(Vector a, Vector b) { return _mm256_min_pd(a, b); }
inline Vector greater(Vector a, Vector b) { return _mm256_max_pd(a, b); }
inline bool all_less(Vector a, Vector b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ)) == 0xf;
}
inline double add_elements(Vector x) { return (x[0] + x[2]) + (x[1] + x[3]); }
inline void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

}  // namespace csdr::avx2

#include "targets/simd.hpp"

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

const csdr::Target csdr::kAvx2Target{"avx2", avx2::kRowKernels, avx2::kSolver, avx2::kLinkKernels};
#endif

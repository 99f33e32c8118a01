#include "targets/dispatch.hpp"

#ifdef CSDR_X86_TARGETS
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,fma")
#endif

#define CSDR_TARGET avx512

namespace csdr::avx512 {

using Vector = double __attribute__((vector_size(64)));
typedef double Unaligned __attribute__((vector_size(64), aligned(8)));
constexpr Index kWidth = 8, kParts = 2, kTile = 3, kGramVectors = 6;

// The masked forms are used because GCC 12 warns wrongly about the plain ones.
inline Vector square_root(Vector x) { return _mm512_maskz_sqrt_pd(0xff, x); }
// A 14-bit estimate and a quartic correction take half as long as a root and a division.
inline Vector inverse_root(Vector x) {
  const Vector guess = _mm512_maskz_rsqrt14_pd(0xff, x), error = 1 - x * guess * guess;
  return guess + guess * error * ((0.5 + 0.375 * error) + 0.3125 * (error * error));
}
inline Vector magnitude(Vector x) { return _mm512_abs_pd(x); }
inline Vector lesser(Vector a, Vector b) { return _mm512_maskz_min_pd(0xff, a, b); }
inline Vector greater(Vector a, Vector b) { return _mm512_maskz_max_pd(0xff, a, b); }
inline bool all_less(Vector a, Vector b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ) == 0xff; }
inline double add_elements(Vector x) {
  const __m256d half =
      _mm512_maskz_extractf64x4_pd(0xf, x, 0) + _mm512_maskz_extractf64x4_pd(0xf, x, 1);
  const __m128d quarter = _mm256_castpd256_pd128(half) + _mm256_extractf128_pd(half, 1);
  return quarter[0] + quarter[1];
}
inline void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

}  // namespace csdr::avx512

#include "targets/simd.hpp"

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

const csdr::Target csdr::kAvx512Target{"avx512", avx512::kRowKernels, avx512::kSolver,
                                       avx512::kLinkKernels};
#endif

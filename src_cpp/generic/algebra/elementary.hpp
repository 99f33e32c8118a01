// The logarithm and the exponential of all lanes at once, within 3 units in the last place.
// Compiled once for each SIMD target.
#pragma once

#include "generic/algebra/matrix.hpp"

namespace csdr::CSDR_TARGET {

constexpr int kMantissaBits = 52;
// log 2, in two parts so that a whole multiple of the first is exact.
constexpr double kLog2Head = 0x1.62e42feep-1, kLog2Tail = 0x1.a39ef35793c76p-33;

template <class Change>
CSDR_INLINE Real with_bits(Real x, const Change& change) {
  std::uint64_t bits[kLanes];
  std::memcpy(bits, x.part, sizeof bits);
  for (std::uint64_t& own : bits) own = change(own);
  std::memcpy(x.part, bits, sizeof bits);
  return x;
}

// By the series of 2 atanh(s), after taking out the power of 2 nearest to x. What is not a positive
// normal number gives minus infinity.
inline Real logarithm(const Real& x) {
  using Bits = std::uint64_t;
  constexpr Bits kOne = 0x3ff0'0000'0000'0000, kRootOfHalf = 0x3fe6'a09e'667f'3bcd;
  constexpr Bits kTwoTo52 = 0x4330'0000'0000'0000, kMantissa = (Bits{1} << kMantissaBits) - 1;
  const Real moved = with_bits(x, [](Bits bits) { return bits + (kOne - kRootOfHalf); });
  const Real power = with_bits(moved, [](Bits bits) { return bits >> kMantissaBits | kTwoTo52; }) -
                     (0x1p52 + 1023);
  const Real rest = with_bits(moved, [](Bits bits) { return (bits & kMantissa) + kRootOfHalf; });
  const Real s = (rest - 1.0) / (rest + 1.0), square = s * s;
  Real series = 0.0;
  for (int k = 21; k > 1; k -= 2) series = (series + 2.0 / k) * square;
  const Real value = power * kLog2Head + (2.0 * s + (s * series + power * kLog2Tail));
  return if_less(x, kLeastPositive, -HUGE_VAL, value);
}

// By Taylor's series, after taking out a multiple of log 2. It is held within the normal numbers.
inline Real exponential(const Real& x) {
  constexpr double kFarthest = 708, kRounder = 0x1.8p52 + 1023;  // leaves the biased exponent
  const Real held = if_less(x, -kFarthest, -kFarthest, if_less(kFarthest, x, kFarthest, x));
  const Real rounded = held * (1 / (kLog2Head + kLog2Tail)) + kRounder, power = rounded - kRounder;
  const Real rest = held - power * kLog2Head - power * kLog2Tail;
  Real series = 1.0;
  for (int k = 13; k > 0; --k) series = 1.0 + series * (rest * (1.0 / k));
  return series * with_bits(rounded, [](std::uint64_t bits) { return bits << kMantissaBits; });
}

}  // namespace csdr::CSDR_TARGET

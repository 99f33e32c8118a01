// Real: one number from each of several independent problems, which are solved in lockstep.
// It spans several registers, so that one's square root is under way while another's finishes.
// Compiled once for each target.
#pragma once

namespace csdr::CSDR_TARGET {

using csdr::all_less, csdr::if_less, csdr::inverse_root, csdr::magnitude, csdr::square_root;

constexpr Index kLanes = kWidth * kParts;

struct alignas(sizeof(Vector)) Real {
  Vector part[kParts];

  Real() = default;
  Real(double value) {  // implicit, so that formulas read as they do for double
    for (Index i = 0; i < kParts; ++i) part[i] = value - Vector{};
  }
};

#define CSDR_EACH_PART(expression)                                \
  Real result;                                                    \
  for (Index i = 0; i < kParts; ++i) result.part[i] = expression; \
  return result

CSDR_INLINE Real operator+(const Real& a, const Real& b) { CSDR_EACH_PART(a.part[i] + b.part[i]); }
CSDR_INLINE Real operator-(const Real& a, const Real& b) { CSDR_EACH_PART(a.part[i] - b.part[i]); }
CSDR_INLINE Real operator*(const Real& a, const Real& b) { CSDR_EACH_PART(a.part[i] * b.part[i]); }
CSDR_INLINE Real operator/(const Real& a, const Real& b) { CSDR_EACH_PART(a.part[i] / b.part[i]); }
CSDR_INLINE Real operator-(const Real& a) { CSDR_EACH_PART(-a.part[i]); }
CSDR_INLINE Real square_root(const Real& a) { CSDR_EACH_PART(square_root(a.part[i])); }
CSDR_INLINE Real inverse_root(const Real& a) { CSDR_EACH_PART(inverse_root(a.part[i])); }
CSDR_INLINE Real magnitude(const Real& a) { CSDR_EACH_PART(magnitude(a.part[i])); }
CSDR_INLINE Real if_less(const Real& a, const Real& b, const Real& then, const Real& otherwise) {
  CSDR_EACH_PART(a.part[i] < b.part[i] ? then.part[i] : otherwise.part[i]);
}

#undef CSDR_EACH_PART

CSDR_INLINE void operator+=(Real& a, const Real& b) { a = a + b; }
CSDR_INLINE void operator-=(Real& a, const Real& b) { a = a - b; }
CSDR_INLINE void operator*=(Real& a, const Real& b) { a = a * b; }

CSDR_INLINE bool all_less(const Real& a, const Real& b) {
  bool all = true;
  for (Index i = 0; i < kParts; ++i) all &= all_less(a.part[i], b.part[i]);
  return all;
}

inline double lane(const Real& x, Index index) {
  double value;
  std::memcpy(&value, reinterpret_cast<const char*>(&x) + index * sizeof value, sizeof value);
  return value;
}

inline void set_lane(Real& x, Index index, double value) {
  std::memcpy(reinterpret_cast<char*>(&x) + index * sizeof value, &value, sizeof value);
}

}  // namespace csdr::CSDR_TARGET

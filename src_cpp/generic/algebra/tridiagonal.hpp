// A symmetric matrix in tridiagonal form, and three ways to its eigenvectors. No lane ever takes a
// branch of its own. Compiled once for each SIMD target.
#pragma once

#include "generic/algebra/matrix.hpp"

namespace csdr::CSDR_TARGET {

class Tridiagonal {
 public:
  // Householder's reduction, scaled so that the eigenvalues lie within [-1, 1].
  void reduce(View symmetric) {
    size_ = symmetric.rows;
    reflectors_.reshape(size_, size_);
    bands_.reshape(kBands, size_);
    for (Index i = 0; i < size_; ++i) {
      for (Index j = i; j < size_; ++j) reflectors_[i][j] = symmetric(i, j);
    }
    Real *diagonal = bands_[kDiagonal], *off = bands_[kOff];
    for (Index k = 0; k + 2 < size_; ++k) eliminate_row(k);
    if (size_ > 1) off[size_ - 2] = reflectors_[size_ - 2][size_ - 1];
    off[size_ - 1] = 0.0;

    Real above = 0.0;
    unit_ = kTiny;
    for (Index i = 0; i < size_; ++i) {  // Gershgorin's bound
      unit_ = larger(unit_, magnitude(reflectors_[i][i]) + above + magnitude(off[i]));
      above = magnitude(off[i]);
    }
    const Real inverse = 1.0 / unit_;
    for (Index i = 0; i < size_; ++i) {
      diagonal[i] = reflectors_[i][i] * inverse;
      off[i] *= inverse;
    }
  }

  // The whole spectrum, by applying every rotation to a basis. It is right for any matrix.
  void solve_by_rotations(Spectrum& out) {
    basis_.reshape(size_, size_);
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < size_; ++j) basis_[i][j] = i + j + 1 == size_ ? 1.0 : 0.0;
    }
    undo_reflections(basis_);
    find_values(out.values);
    out.vectors.reshape(size_, size_);
    for (Index i = 0; i < size_; ++i) {
      for (Index l = 0; l < kLanes; ++l) {
        Real* to = out.vectors[static_cast<Index>(lane(bands_[kForward][i], l))];
        for (Index j = 0; j < size_; ++j) set_lane(to[j], l, lane(basis_[i][j], l));
      }
    }
    scale(out.values[0], unit_, size_);
  }

  // All the eigenvalues, and then each of the first vectors by itself. This is quicker, but
  // returns false if in some lane the values are too close for the vectors to be orthogonal.
  bool solve_if_separated(Index count, Spectrum& out) {
    basis_.reshape(size_, 0);
    find_values(out.values);
    const Real* values = out.values[0];
    for (Index k = 0; k < std::min(count, size_ - 1); ++k) {
      if (!all_less(kLeastGap, values[k] - values[k + 1])) return false;
    }
    write_eigenvectors(count, out);
    for (Index k = 0; k < count; ++k) {
      scale(out.vectors[k], inverse_root(dot(out.vectors[k], out.vectors[k], size_)), size_);
    }
    scale(out.values[0], unit_, size_);
    return true;
  }

  // The largest eigenvalues by Laguerre's iteration, and their vectors (of any length) by twisted
  // factorisation. Returns false if in some lane they are too close together or to zero.
  bool find_leading(Index count, Spectrum& out) {
    out.values.reshape(1, count);
    Real* roots = out.values[0];
    for (Index k = 0; k < count; ++k) {
      roots[k] = k == 0 ? Real(1 + kSeparation) : (1 - kSeparation) * roots[k - 1];
      if (k > 0 && !all_less(magnitude(count_above(roots[k]) - double(k)), 0.5)) return false;
      if (!descend_to_root(roots, k)) return false;
    }
    write_eigenvectors(count, out);
    return true;
  }

 private:
  enum Band { kDiagonal, kOff, kWeights, kForward, kBackward, kValues, kCouplings, kBands };

  static constexpr double kNegligible = 2e-16;
  static constexpr double kLeastGap = 1e-5;
  static constexpr double kSeparation = 1e-3;  // relative gap that keeps vectors orthogonal
  static constexpr double kLastStep = 1e-7;    // convergence is cubic, so this ends at rounding
  static constexpr Index kMaxLaguerreSteps = 24;

  // Adding kTiny would not do: an earlier sweep can leave exactly minus that.
  CSDR_INLINE static Real nonzero(const Real& x) { return x + with_sign_of(kTiny, x); }

  // Only the upper triangle is kept up to date. Row k is left holding its reflector.
  void eliminate_row(Index k) {
    const Index first = k + 1, size = size_;
    Real *v = reflectors_[k], *w = bands_[kForward];
    const Reflection reflection = make_reflection(v + first, size - first);
    bands_[kWeights][k] = reflection.weight;
    bands_[kOff][k] = reflection.image;
    for (Index i = first; i < size; ++i) w[i] = 0.0;
    for (Index i = first; i < size; ++i) {
      const Real *row = reflectors_[i], vi = v[i];
      Real total = w[i] + row[i] * vi;
      for (Index j = i + 1; j < size; ++j) {
        total += row[j] * v[j];
        w[j] += row[j] * vi;
      }
      w[i] = reflection.weight * total;
    }
    reflect(w + first, v + first, 0.5 * reflection.weight, size - first);
    for (Index i = first; i < size; ++i) {
      Real* row = reflectors_[i];
      const Real vi = v[i], wi = w[i];
      for (Index j = i; j < size; ++j) row[j] = row[j] - vi * w[j] - wi * v[j];
    }
  }

  // Takes rows from the tridiagonal's coordinates back to the matrix's own.
  void undo_reflections(Matrix& rows) const {
    for (Index k = size_ - 3; k >= 0; --k) {
      const Real weight = bands_[kWeights][k];
      for (Index i = 0; i < rows.rows(); ++i) {
        reflect(rows[i] + k + 1, reflectors_[k] + k + 1, weight, size_ - k - 1);
      }
    }
  }

  void write_eigenvectors(Index count, Spectrum& out) {
    out.vectors.reshape(count, size_);
    for (Index k = 0; k < count; ++k) write_eigenvector(out.values[0][k], out.vectors[k]);
    undo_reflections(out.vectors);
  }

  // Writes the values in descending order, and leaves the place of each in the forward band.
  void find_values(Matrix& sorted) {
    Real *values = bands_[kValues], *places = bands_[kForward];
    for (Index i = 0; i < size_; ++i) {  // reversed: QL converges soonest from the small end
      values[i] = bands_[kDiagonal][size_ - 1 - i];
      bands_[kCouplings][i] = i + 1 < size_ ? bands_[kOff][size_ - 2 - i] : Real(0.0);
    }
    diagonalize();
    sorted.reshape(1, size_);
    for (Index i = 0; i < size_; ++i) {
      Real place = 0.0;  // ties go by position
      for (Index j = 0; j < i; ++j) place += if_less(values[j], values[i], 0.0, 1.0);
      for (Index j = i + 1; j < size_; ++j) place += if_less(values[i], values[j], 1.0, 0.0);
      places[i] = place;
      for (Index l = 0; l < kLanes; ++l) {
        set_lane(sorted[0][static_cast<Index>(lane(place, l))], l, lane(values[i], l));
      }
    }
  }

  // QL sweeps, with the same rotations applied to the rows of the basis. Each lane takes its shift
  // from its own first unconverged entry. The shift is explicit, so that a sweep passes through
  // the zeros at which a lane's matrix has split.
  void diagonalize() {
    Real *diagonal = bands_[kValues], *off = bands_[kCouplings];
    Index top = 0;
    for (Index sweeps = 0;; ++sweeps) {
      while (top + 1 < size_ && all_less(magnitude(off[top]), kNegligible)) ++top;
      if (top + 1 >= size_) return;
      if (sweeps > 30 * size_) throw std::runtime_error("An eigenproblem did not converge.");
      Real first = 0.0, second = 0.0, coupling = 0.0;
      for (Index i = size_ - 2; i >= top; --i) {
        const Real entry = magnitude(off[i]);
        off[i] = if_less(entry, kNegligible, 0.0, off[i]);
        first = if_less(entry, kNegligible, first, diagonal[i]);
        second = if_less(entry, kNegligible, second, diagonal[i + 1]);
        coupling = if_less(entry, kNegligible, coupling, entry);
      }
      const Real half_gap = 0.5 * (second - first), square = coupling * coupling;
      const Real radius = square_root(half_gap * half_gap + square + kTiny);
      sweep(top, first - square / (half_gap + with_sign_of(radius, half_gap)));
    }
  }

  void sweep(Index top, Real shift) {
    Real *diagonal = bands_[kValues], *off = bands_[kCouplings];
    const Index size = size_, width = basis_.cols();
    Real pivot = diagonal[size - 1] - shift, cosine = 1.0, sine = 0.0;
    for (Index i = size - 2; i >= top; --i) {
      pivot = nonzero(pivot);  // so that a zero pivot and entry give the identity
      const Real entry = off[i], shifted = diagonal[i] - shift;
      const Real turned_entry = cosine * entry, turned_pivot = cosine * pivot;
      const Real square = pivot * pivot + entry * entry;
      const Real inverse = inverse_root(square);
      off[i + 1] = sine * (square * inverse);
      cosine = pivot * inverse;
      sine = entry * inverse;
      pivot = (pivot * shifted - entry * turned_entry) * inverse;
      diagonal[i + 1] = shift + (turned_pivot + sine * (cosine * turned_entry + sine * shifted));
      Real *upper = basis_[i], *lower = basis_[i + 1];
      for (Index j = 0; j < width; ++j) {
        const Real a = upper[j], b = lower[j];
        upper[j] = cosine * a - sine * b;
        lower[j] = sine * a + cosine * b;
      }
    }
    off[top] = sine * pivot;
    diagonal[top] = shift + cosine * pivot;
  }

  // Sturm's count: the sign changes along the leading minors of x - T.
  Real count_above(const Real& x) const {
    const Real *diagonal = bands_[kDiagonal], *off = bands_[kOff];
    Real before = 0.0, minor = 1.0, square = 0.0, count = 0.0;
    for (Index i = 0; i < size_; ++i) {
      const Real next = (x - diagonal[i]) * minor - square * before;
      count += if_less(with_sign_of(next, minor), 0.0, 1.0, 0.0);
      before = minor;
      minor = next;
      square = off[i] * off[i];
    }
    return count;
  }

  // Moves roots[k] down to the largest root of det(x - T) that is left when the k before it are
  // divided out. All roots are real, so the steps never overshoot.
  bool descend_to_root(Real* roots, Index k) const {
    const Real *diagonal = bands_[kDiagonal], *off = bands_[kOff];
    const auto degree = static_cast<double>(size_ - k);
    Real x = roots[k], moving = 1.0;
    for (Index steps = 0; steps < kMaxLaguerreSteps; ++steps) {
      Real value = x - diagonal[0], slope = 1.0, half_bend = 0.0;
      Real last_value = 1.0, last_slope = 0.0, last_half_bend = 0.0;
      for (Index i = 1; i < size_; ++i) {
        const Real gap = x - diagonal[i], square = off[i - 1] * off[i - 1];
        const Real next_value = gap * value - square * last_value;
        const Real next_slope = gap * slope + (value - square * last_slope);
        const Real next_half_bend = gap * half_bend + (slope - square * last_half_bend);
        last_value = value, last_slope = slope, last_half_bend = half_bend;
        value = next_value, slope = next_slope, half_bend = next_half_bend;
      }
      // Sums of 1 / (x - root) and of its square over the roots that are left, times `newton`
      // and its square, which keeps them finite on a root.
      const Real inverse = 1.0 / slope, newton = value * inverse;
      Real first = 1.0, second = 1.0 - 2.0 * newton * half_bend * inverse;
      for (Index j = 0; j < k; ++j) {
        const Real term = newton / (x - roots[j]);
        first -= term;
        second -= term * term;
      }
      const Real spread =
          square_root(larger((degree - 1) * (degree * second - first * first), 0.0));
      const Real step = degree * newton / (first + with_sign_of(spread, first));
      x -= moving * step;
      // `second` is 1 if the root stands alone. Near a pair, steps only shrink by a fixed share.
      const Real still = if_less(magnitude(second - 1.0), kSeparation, 0.0, moving);
      moving = if_less(magnitude(step), kLastStep * x, still, moving);
      if (all_less(moving, 0.5)) {
        roots[k] = x;
        return all_less(kLeastGap, x);
      }
    }
    return false;
  }

  // Eliminates T - value from both ends, and solves outwards from where they meet best.
  void write_eigenvector(Real value, Real* vector) {
    const Real *diagonal = bands_[kDiagonal], *off = bands_[kOff];
    Real *forward = bands_[kForward], *backward = bands_[kBackward];
    const Index last = size_ - 1;
    forward[last] = backward[0] = 0.0;
    Real from_top = diagonal[0] - value, from_bottom = diagonal[last] - value;
    for (Index i = 0, j = last; i < last; ++i, --j) {
      forward[i] = -off[i] / nonzero(from_top);
      backward[j] = -off[j - 1] / nonzero(from_bottom);
      from_top = (diagonal[i + 1] - value) + off[i] * forward[i];
      from_bottom = (diagonal[j - 1] - value) + off[j - 1] * backward[j];
    }
    Real twist = double(last), least = magnitude(from_top), from_above = 0.0;
    for (Index i = 0; i < last; ++i) {
      const Real residual = magnitude(diagonal[i] - value + from_above + off[i] * backward[i + 1]);
      twist = if_less(residual, least, double(i), twist);
      least = if_less(residual, least, residual, least);
      from_above = off[i] * forward[i];
    }
    Real entry = 1.0;
    for (Index i = last; i >= 0; --i) {
      vector[i] = entry = if_less(double(i), twist, forward[i] * entry, 1.0);
    }
    for (Index i = 0; i <= last; ++i) {
      vector[i] = entry = if_less(twist, double(i), backward[i] * entry, vector[i]);
    }
  }

  Index size_ = 0;
  Real unit_;
  Matrix reflectors_, bands_, basis_;
};

}  // namespace csdr::CSDR_TARGET

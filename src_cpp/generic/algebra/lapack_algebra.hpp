// Products and eigenproblems when Real is one double: single fits, and resamples of large p.
#pragma once

#include "generic/algebra/matrix.hpp"

namespace csdr::CSDR_TARGET {

inline lapack::Operand operand(View view) { return {view.data, view.stride, view.transposed}; }

inline void multiply(View a, View b, Matrix& out) {
  out.reshape(a.rows, b.cols);
  lapack::multiply(a.rows, b.cols, a.cols, operand(a), operand(b), out[0], b.cols);
}

inline void multiply_symmetric(View a, View b, Matrix& out) {
  if (a.data == b.data && a.transposed != b.transposed) {
    out.reshape(b.cols, b.cols);
    std::fill_n(out[0], out.size(), 0.0);
    lapack::add_gram(b.cols, b.rows, operand(b), out[0]);
  } else {
    multiply(a, b, out);
  }
  out.mirror_lower();
}

class EigenSolver {
 public:
  void solve(View symmetric, Index /*count*/, Spectrum& out) {
    const Index size = symmetric.rows;
    out.vectors.assign(symmetric);
    out.values.reshape(1, size);
    lapack::eigen(size, out.vectors[0], out.values[0], work_);
    std::reverse(out.values[0], out.values[0] + size);
    for (Index i = 0; i < size / 2; ++i) {
      std::swap_ranges(out.vectors[i], out.vectors[i] + size, out.vectors[size - 1 - i]);
    }
  }

  // The leading eigenvectors, of any length. The view lasts until the next call.
  View leading(View symmetric, Index count) {
    solve(symmetric, count, spectrum_);
    return spectrum_.vectors.top(count);
  }

 private:
  std::vector<double> work_;
  Spectrum spectrum_;
};

}  // namespace csdr::CSDR_TARGET

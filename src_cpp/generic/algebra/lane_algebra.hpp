// Products and eigenproblems with one problem in each lane. Compiled once for each SIMD target.
#pragma once

#include "generic/algebra/tridiagonal.hpp"

namespace csdr::CSDR_TARGET {

template <Index kRows, Index kCols>
void multiply_block(View a, View b, Index row, Index col, Matrix& out) {
  Real totals[kRows][kCols] = {};
  const Index a_across = a.row_step(), a_along = a.col_step();
  const Index b_across = b.col_step(), b_along = b.row_step();
  const Real *left = a.data + row * a_across, *right = b.data + col * b_across;
  Index depth = a.cols;
  if (!a.transposed) depth = std::min(depth, row + kRows - 1 + a.reach);
  if (b.transposed) depth = std::min(depth, col + kCols - 1 + b.reach);
  for (Index k = 0; k < depth; ++k) {
    for (Index i = 0; i < kRows; ++i) {
      for (Index j = 0; j < kCols; ++j) {
        totals[i][j] += left[k * a_along + i * a_across] * right[k * b_along + j * b_across];
      }
    }
  }
  for (Index i = 0; i < kRows; ++i) {
    for (Index j = 0; j < kCols; ++j) out[row + i][col + j] = totals[i][j];
  }
}

// Fills the rows from `row` on, kRows at a time, and hands what is left to a smaller block.
template <Index kRows>
void multiply_rows(View a, View b, Index row, bool lower_only, Matrix& out) {
  for (; row + kRows <= a.rows; row += kRows) {
    const Index end = lower_only ? row + kRows : b.cols;
    Index col = 0;
    for (; col + kTile <= end; col += kTile) multiply_block<kRows, kTile>(a, b, row, col, out);
    for (; col < end; ++col) multiply_block<kRows, 1>(a, b, row, col, out);
  }
  if constexpr (kRows > 1) multiply_rows<kRows - 1>(a, b, row, lower_only, out);
}

inline void multiply(View a, View b, Matrix& out) {
  out.reshape(a.rows, b.cols);
  multiply_rows<kTile>(a, b, 0, false, out);
}

inline void multiply_symmetric(View a, View b, Matrix& out) {
  out.reshape(a.rows, b.cols);
  multiply_rows<kTile>(a, b, 0, true, out);
  out.mirror_lower();
}

class EigenSolver {
 public:
  // All the eigenvalues, and at least `count` eigenvectors.
  void solve(View symmetric, Index count, Spectrum& out) {
    tridiagonal_.reduce(symmetric);
    // The matrices of one solver are alike, so after repeated failures it stops trying.
    const bool solved = failures_ < 2 && tridiagonal_.solve_if_separated(count, out);
    failures_ = solved ? 0 : failures_ + 1;
    if (!solved) tridiagonal_.solve_by_rotations(out);
  }

  // The leading eigenvectors, of any length, of a positive semi-definite matrix.
  // The view lasts until the next call.
  View leading(View symmetric, Index count) {
    tridiagonal_.reduce(symmetric);
    if (!tridiagonal_.find_leading(count, spectrum_)) tridiagonal_.solve_by_rotations(spectrum_);
    return spectrum_.vectors.top(count);
  }

 private:
  Tridiagonal tridiagonal_;
  Spectrum spectrum_;
  Index failures_ = 0;
};

}  // namespace csdr::CSDR_TARGET

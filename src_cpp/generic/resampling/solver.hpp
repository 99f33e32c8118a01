// The entry points that every target compiles.
#pragma once

#include "generic/resampling/leave_one_out.hpp"
#include "generic/resampling/replicates.hpp"
#include "generic/resampling/responses.hpp"

namespace csdr::CSDR_TARGET {

// The batched eigensolver alone. Each row of `symmetric` is a matrix, and
// each of the result holds its eigenvectors: all, followed by the values, or only the `leading`.
inline Array eigen(const Array& symmetric, Index size, std::optional<Index> leading) {
  Array result(symmetric.rows, leading ? *leading * size : (size + 1) * size);
  for (Index first = 0; first < symmetric.rows; first += kLanes) {
    Matrix matrix(size, size);
    for (Index i = 0; i < matrix.size(); ++i) {
      matrix[0][i] = gather(symmetric[0] + i, first, symmetric.rows, matrix.size());
    }
    EigenSolver solver;
    if (leading) {
      scatter(solver.leading(matrix, *leading).data, result.cols, first, result);
      continue;
    }
    Spectrum found;
    solver.solve(matrix, size, found);
    scatter(found.vectors[0], matrix.size(), first, result);
    scatter(found.values[0], size, first, result, matrix.size());
  }
  return result;
}

constexpr Solver kSolver{kLanes,    spectra,      variability, leave_one_out,
                         replicate, analyse_each, learn_each,  eigen};

}  // namespace csdr::CSDR_TARGET

// SciPy's BLAS and LAPACK, wrapped once for row-major matrices.
#pragma once

#include "core/types.hpp"

namespace csdr::lapack {

// Filled in by csdr/_native/_lapack.pyx, where the compiler checks each signature against SciPy's.
struct Routines {
  void (*dgemm)(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*,
                double*, int*);
  void (*dsyrk)(char*, char*, int*, int*, double*, double*, int*, double*, double*, int*);
  void (*dsyevd)(char*, char*, int*, double*, int*, double*, double*, int*, int*, int*, int*);
  void (*dpstrf)(char*, int*, double*, int*, int*, int*, double*, double*, int*);
  void (*dpotrf)(char*, int*, double*, int*, int*);
  void (*dtrtri)(char*, char*, int*, double*, int*, int*);
  void (*dgels)(char*, int*, int*, int*, double*, int*, double*, int*, double*, int*, int*);
};

void install(const Routines& routines);

// A row-major matrix, or its transpose.
struct Operand {
  const double* data;
  Index stride;
  bool transposed = false;
};

// out (rows x cols) = a (rows x depth) times b (depth x cols).
void multiply(Index rows, Index cols, Index depth, Operand a, Operand b, double* out,
              Index out_stride);

// Adds a'a to the lower triangle of out (size x size), where a is depth x size.
void add_gram(Index size, Index depth, Operand a, double* out);

// Replaces a symmetric matrix by its eigenvectors, one a row. Values ascend.
void eigen(Index size, double* matrix, double* values, std::vector<double>& work);

// Cholesky with pivoting: matrix[order][:, order] = U'U, with U left in the upper triangle.
// Stops at the first pivot below `tolerance`, and returns the rank.
Index pivoted_cholesky(Index size, double* matrix, double tolerance, std::vector<int>& order);

// The same without pivoting. Returns whether the matrix was definite.
bool cholesky(Index size, double* matrix);

void invert_upper(Index size, double* matrix);

// Returns the right inverse of least norm (cols x rows, with stride cols) of a wide matrix,
// which it destroys.
std::vector<double> right_inverse(Index rows, Index cols, double* matrix);

}  // namespace csdr::lapack

// Fortran sees a row-major matrix as its transpose, so operands swap and triangles flip.
#include "core/lapack.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>

namespace csdr::lapack {
namespace {

Routines call{};

int narrow(Index value) {
  if (value > std::numeric_limits<int>::max()) {
    throw std::length_error("The problem is too large for LAPACK's 32-bit integers.");
  }
  return static_cast<int>(value);
}
int leading(Index stride) { return narrow(std::max<Index>(stride, 1)); }

void check(int info, const char* routine) {
  if (info != 0) {
    throw std::runtime_error(std::string(routine) + " failed with code " + std::to_string(info));
  }
}

}  // namespace

void install(const Routines& routines) { call = routines; }

void multiply(Index rows, Index cols, Index depth, Operand a, Operand b, double* out,
              Index out_stride) {
  char form_a = a.transposed ? 'T' : 'N', form_b = b.transposed ? 'T' : 'N';
  int m = narrow(cols), n = narrow(rows), k = narrow(depth);
  int lda = leading(a.stride), ldb = leading(b.stride), ldc = leading(out_stride);
  double one = 1, zero = 0;
  call.dgemm(&form_b, &form_a, &m, &n, &k, &one, const_cast<double*>(b.data), &ldb,
             const_cast<double*>(a.data), &lda, &zero, out, &ldc);
}

void add_gram(Index size, Index depth, Operand a, double* out) {
  char triangle = 'U', form = a.transposed ? 'T' : 'N';
  int n = narrow(size), k = narrow(depth), lda = leading(a.stride), ldc = leading(size);
  double one = 1;
  call.dsyrk(&triangle, &form, &n, &k, &one, const_cast<double*>(a.data), &lda, &one, out, &ldc);
}

void eigen(Index size, double* matrix, double* values, std::vector<double>& work) {
  char job = 'V', triangle = 'U';
  int n = narrow(size), lda = leading(size), info = 0;
  // The documented minimum, and room for the blocked reduction.
  int real_size = narrow(1 + 6 * size + 2 * size * size + 64 * size);
  int integer_size = narrow(3 + 5 * size);
  work.resize(real_size);
  std::vector<int> integer_work(integer_size);
  call.dsyevd(&job, &triangle, &n, matrix, &lda, values, work.data(), &real_size,
              integer_work.data(), &integer_size, &info);
  check(info, "dsyevd");
}

Index pivoted_cholesky(Index size, double* matrix, double tolerance, std::vector<int>& order) {
  char triangle = 'L';
  int n = narrow(size), rank = 0, info = 0;
  std::vector<double> work(2 * size);
  order.resize(size);
  call.dpstrf(&triangle, &n, matrix, &n, order.data(), &rank, &tolerance, work.data(), &info);
  check(std::min(info, 0), "dpstrf");  // a positive code only says that rank < size
  for (int& column : order) --column;
  return rank;
}

bool cholesky(Index size, double* matrix) {
  char triangle = 'L';
  int n = narrow(size), info = 0;
  call.dpotrf(&triangle, &n, matrix, &n, &info);
  check(std::min(info, 0), "dpotrf");
  return info == 0;
}

void invert_upper(Index size, double* matrix) {
  char triangle = 'L', diagonal = 'N';
  int n = narrow(size), info = 0;
  call.dtrtri(&triangle, &diagonal, &n, matrix, &n, &info);
  check(info, "dtrtri");
}

std::vector<double> right_inverse(Index rows, Index cols, double* matrix) {
  std::vector<double> solution(cols * cols), work(64 * (rows + cols) + 4160);
  for (Index j = 0; j < cols; ++j) solution[j * cols + j] = 1;
  char form = 'N';
  int m = narrow(cols), n = narrow(rows), work_size = narrow(length(work)), info = 0;
  call.dgels(&form, &m, &n, &m, matrix, &m, solution.data(), &m, work.data(), &work_size, &info);
  check(info, "dgels");
  return solution;
}

}  // namespace csdr::lapack

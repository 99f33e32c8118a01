// Row-major matrices of Real, and the factorisations that every target shares.
// Vectors and bases are rows throughout. Compiled once for each target.
#pragma once

namespace csdr::CSDR_TARGET {

// Squares of numbers this small underflow, so they count as zero.
constexpr double kTiny = 1e-140;
constexpr double kLeastPositive = std::numeric_limits<double>::min();

CSDR_INLINE Real larger(const Real& a, const Real& b) { return if_less(a, b, b, a); }
CSDR_INLINE Real smaller(const Real& a, const Real& b) { return if_less(a, b, a, b); }
CSDR_INLINE Real with_sign_of(const Real& x, const Real& sign) { return if_less(sign, 0.0, -x, x); }

// 1 / x, or 0 where x is at most `floor`: an empty slice or a null direction drops out.
CSDR_INLINE Real reciprocal(const Real& x, const Real& floor = kTiny) {
  return if_less(floor, x, 1.0 / larger(x, floor), 0.0);
}

// The same for 1 / sqrt(x).
CSDR_INLINE Real reciprocal_root(const Real& x, const Real& floor = kTiny) {
  return if_less(floor, x, inverse_root(larger(x, floor)), 0.0);
}

CSDR_INLINE Real dot(const Real* a, const Real* b, Index count) {
  Real even = 0.0, odd = 0.0;
  Index i = 0;
  for (; i + 2 <= count; i += 2) {
    even += a[i] * b[i];
    odd += a[i + 1] * b[i + 1];
  }
  if (i < count) even += a[i] * b[i];
  return even + odd;
}

CSDR_INLINE void add_scaled(Real* to, Real factor, const Real* from, Index count) {
  for (Index i = 0; i < count; ++i) to[i] += factor * from[i];
}

CSDR_INLINE void scale(Real* values, Real factor, Index count) {
  for (Index i = 0; i < count; ++i) values[i] *= factor;
}

struct View {
  const Real* data;
  Index rows, cols, stride;
  bool transposed = false;
  Index reach = stride;  // a stored row is zero from this many places past its diagonal on

  View t() const { return {data, cols, rows, stride, !transposed, reach}; }
  Index row_step() const { return transposed ? 1 : stride; }
  Index col_step() const { return transposed ? stride : 1; }
  const Real& operator()(Index i, Index j) const { return data[i * row_step() + j * col_step()]; }
};

// Lets products skip the zeros of a triangular matrix.
inline View noting_zeros(View view) {
  if (view.transposed) return view;
  view.reach = 0;
  for (Index i = 0; i < view.rows; ++i) {
    Index end = view.cols;
    while (end > i + view.reach && all_less(magnitude(view(i, end - 1)), kLeastPositive)) --end;
    view.reach = std::max(view.reach, end - i);
  }
  return view;
}

// Leaves new elements uninitialised: most matrices are about to be overwritten.
template <class T>
struct Uninitialized : std::allocator<T> {
  template <class U>
  struct rebind {
    using other = Uninitialized<U>;
  };
  using std::allocator<T>::allocator;

  template <class U>
  void construct(U*) {}
  template <class U>
  void construct(U* place, const U& value) {
    *place = value;
  }
};

class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols) : rows_(rows), cols_(cols), values_(rows * cols) {
    for (Real& value : values_) value = 0.0;
  }
  explicit Matrix(View view) { assign(view); }

  static Matrix identity(Index size) {
    Matrix result(size, size);
    for (Index i = 0; i < size; ++i) result[i][i] = 1.0;
    return result;
  }

  // Keeps its memory, so that loops allocate nothing. The entries are left unspecified.
  void reshape(Index rows, Index cols) {
    rows_ = rows;
    cols_ = cols;
    if (length(values_) < size()) values_.resize(size());
  }

  void assign(View view) {
    reshape(view.rows, view.cols);
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < cols_; ++j) (*this)[i][j] = view(i, j);
    }
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index size() const { return rows_ * cols_; }
  Real* operator[](Index row) { return values_.data() + row * cols_; }
  const Real* operator[](Index row) const { return values_.data() + row * cols_; }

  View view() const { return {values_.data(), rows_, cols_, cols_}; }
  operator View() const { return view(); }
  View t() const { return view().t(); }
  View block(Index row, Index col, Index rows, Index cols) const {
    return {(*this)[row] + col, rows, cols, cols_};
  }
  View top(Index rows) const { return block(0, 0, rows, cols_); }

  void add(Real factor, const Matrix& other) { add_scaled((*this)[0], factor, other[0], size()); }

  void add_outer(Real factor, const Real* vector) {
    for (Index i = 0; i < rows_; ++i) add_scaled((*this)[i], factor * vector[i], vector, cols_);
  }

  void mirror_lower() {
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = i + 1; j < cols_; ++j) (*this)[i][j] = (*this)[j][i];
    }
  }

 private:
  Index rows_ = 0, cols_ = 0;
  std::vector<Real, Uninitialized<Real>> values_;
};

// Each target supplies these two: lane_algebra.hpp or lapack_algebra.hpp.
inline void multiply(View a, View b, Matrix& out);
inline void multiply_symmetric(View a, View b, Matrix& out);  // for a product known to be so

inline Matrix product(View a, View b) {
  Matrix out;
  multiply(a, b, out);
  return out;
}

// Null rows follow, if that leaves fewer than `least_rows`.
inline Matrix stack_rows(const Matrix& upper, const Matrix& lower, Index least_rows = 0) {
  Matrix stacked(std::max(upper.rows() + lower.rows(), least_rows), upper.cols());
  add_scaled(stacked[0], 1.0, upper[0], upper.size());
  add_scaled(stacked[upper.rows()], 1.0, lower[0], lower.size());
  return stacked;
}

// a'a.
inline Matrix gram(View a) {
  Matrix out;
  multiply_symmetric(a.t(), a, out);
  return out;
}

// map * symmetric * map'.
inline Matrix sandwich(View map, View symmetric) {
  Matrix out;
  map = noting_zeros(map);
  multiply_symmetric(product(map, symmetric.t()), map.t(), out);  // all read along their rows
  return out;
}

// Turns x into the v of a reflection I - weight v v' that sends x to (image, 0, ..., 0).
struct Reflection {
  Real weight, image;
};

CSDR_INLINE Reflection make_reflection(Real* x, Index count) {
  const Real square = dot(x, x, count);
  const Real image = -with_sign_of(square * reciprocal_root(square), x[0]);
  const Real weight = reciprocal(square - image * x[0], 2 * kTiny);
  x[0] -= image;
  return {weight, image};
}

CSDR_INLINE void reflect(Real* x, const Real* v, const Real& weight, Index count) {
  add_scaled(x, -(weight * dot(v, x, count)), v, count);
}

// Orthonormal rows whose span holds the rows of `vectors`, even if those are dependent.
inline Matrix row_basis(Matrix vectors) {
  const Index count = vectors.rows(), width = vectors.cols();
  if (count >= width) return Matrix::identity(width);
  Matrix weights(1, count), basis(count, width);
  for (Index k = 0; k < count; ++k) {
    weights[0][k] = make_reflection(vectors[k] + k, width - k).weight;
    for (Index i = k + 1; i < count; ++i) {
      reflect(vectors[i] + k, vectors[k] + k, weights[0][k], width - k);
    }
  }
  for (Index i = 0; i < count; ++i) {
    basis[i][i] = 1.0;
    for (Index k = i; k >= 0; --k) reflect(basis[i] + k, vectors[k] + k, weights[0][k], width - k);
  }
  return basis;
}

// Gram-Schmidt, for a few rows that are far from dependent. A null row stays null.
inline void orthonormalize(Matrix& vectors) {
  const Index width = vectors.cols();
  for (Index i = 0; i < vectors.rows(); ++i) {
    for (Index k = 0; k < i; ++k) reflect(vectors[i], vectors[k], 1.0, width);
    scale(vectors[i], reciprocal_root(dot(vectors[i], vectors[i], width)), width);
  }
}

// The inverse of the Cholesky factor, so that root * covariance * root' = I. A variable whose
// pivot is at most `floor` depends on the ones before it, and gets a null row.
inline void inverse_cholesky(const Matrix& covariance, double floor, Matrix& root, Matrix& factor) {
  const Index size = covariance.rows();
  root.reshape(size, size);
  factor.reshape(1, size);
  for (Index i = 0; i < size; ++i) {
    Real* row = factor[0];
    for (Index k = 0; k < i; ++k) row[k] = dot(root[k], covariance[i], k + 1);
    const Real inverse = reciprocal_root(covariance[i][i] - dot(row, row, i), floor);
    for (Index j = 0; j < size; ++j) root[i][j] = 0.0;
    for (Index k = 0; k < i; ++k) add_scaled(root[i], -(inverse * row[k]), root[k], k + 1);
    root[i][i] = inverse;
  }
}

inline Matrix inverse_cholesky(const Matrix& covariance, double floor) {
  Matrix root, factor;
  inverse_cholesky(covariance, floor, root, factor);
  return root;
}

// Eigenvalues in a single row, descending, and an eigenvector a row.
struct Spectrum {
  Matrix values, vectors;
};

}  // namespace csdr::CSDR_TARGET

// A link is a smooth function of a few scores. docs/forward.md states its terms and its prior.
#pragma once

#include "core/parallel.hpp"
#include "core/problem.hpp"

namespace csdr {

// Each term is a product of one factor for each score. The first kPolynomials factors are
// Hermite's polynomials, and those that follow are Hermite's functions, each from degree 0.
constexpr Index kPolynomials = 4, kMostFactors = 32;

struct Terms {
  const Label* factors;  // count x dimension; the first term is the constant
  Index count, dimension;
};

struct Scores {
  const double* values;  // rows x dimension
  Index rows;
};

// A weighted regression on the terms. With `columns`, it is also on the link's derivatives with
// respect to the directions: each of its slopes times each column.
struct LinkRows {
  Scores scores;
  const double *response, *weights;
  const double* coefficients = nullptr;
  const double* columns = nullptr;        // rows x n_columns
  Index n_columns = 0, n_directions = 0;  // any further scores are fixed
};

// The coefficients' variances, in units of the noise, are the sum of strength times shape.
struct LinkPrior {
  Array shapes;
  std::vector<double> strengths;
};

struct LinkFit {
  // The products with the terms swept out: the coefficients' posterior covariance, beside that the
  // coefficients of each other column, and below those the products of what is left of them.
  Array swept;
  std::vector<double> strengths;
  double log_determinant, degrees, penalty;
};

struct LinkKernels {
  // A row of `values` for each link. `slopes`, if wanted, are the first link's: rows x dimension.
  void (*evaluate)(Terms, Scores, const Array& coefficients, double* values, double* slopes);
  // Of the terms, the response and the derivatives, in that order.
  Array (*products)(Terms, const LinkRows&, Team&);
  // Takes `rounds` steps towards the likeliest strengths. Without `rows` the noise is known to
  // be 1.
  LinkFit (*fit)(Array products, LinkPrior, std::optional<double> rows, Index rounds);
};

}  // namespace csdr

// What a solver is asked, and what it answers, in plain doubles.
#pragma once

#include <algorithm>
#include <optional>

#include "core/moments.hpp"
#include "core/tolerances.hpp"

namespace csdr {

// Slices are unions of cells, numbered without gaps.
struct Partition {
  Labels of_cell;
  Index count = 0;

  explicit Partition(Labels labels) : of_cell(std::move(labels)) {
    for (Label label : of_cell) count = std::max(count, Index{label} + 1);
  }
};

struct Layout {
  Index columns;  // of X; further columns of the moments are features of y and W
  Partition y, w, joint;
  Labels group_of_cell;  // this alone also lists the tilt cells

  Index cells() const { return length(y.of_cell); }
  bool tilted() const { return length(group_of_cell) > cells(); }
};

struct Array {
  Index rows = 0, cols = 0;
  std::vector<double> values;

  Array() = default;
  Array(Index rows, Index cols) : rows(rows), cols(cols), values(rows * cols) {}
  double* operator[](Index row) { return values.data() + row * cols; }
  const double* operator[](Index row) const { return values.data() + row * cols; }
};

// Z = root (x - mean) has unit covariance when that of x is taken as scale * S + diag(ridge),
// and `filler`, if there is one, is added to Z's own variances.
struct Whitening {
  Array root;  // rank x columns
  std::vector<double> mean, deviation, ridge, filler;
  std::vector<double> spread;  // if a prior was learned, its scale for each coefficient
  double scale = 1;
  double shrinkage = 0;
  Index rank = 0;  // of the unshrunk covariance
  Array rare;      // in each row, a direction of X along which only a few rows vary
};

struct WhiteningRule {
  double sample_size;
  Index fitted_slices;              // whose means the kernel fits freely
  std::optional<double> shrinkage;  // if absent, it is chosen from the moments
};

struct Sample {
  Moments<const double> moments;
  Layout layout;
  Whitening whitening;
};

enum class Formula { sir, save, dr, cume, phd };

struct Kernel {
  Formula formula;
  bool partial = false;  // of Z given W, over the joint slices
};

enum class Envelope { none, hybrid, joint, soft };

// The soft envelope's features, which follow X among the columns of the moments.
struct Basis {
  // Of those that the canonical analysis takes, which come first.
  Labels kind;
  Labels group;                 // the features of a group share their evidence
  std::vector<double> penalty;  // before any evidence
  Index scores = 0;             // these first ones are y's rank, or its indicators
  Index of_y = 0;               // and these are functions of y alone
  Labels products;              // the places of those that multiply y by W
  // What the regression takes besides the scores, ascending: perhaps y itself, then W's columns.
  Labels regressors;
  std::optional<double> oddness;  // if y itself is among them, how far it is from normal, in nats
  std::vector<double> spread;     // see Whitening; if empty, all directions of Z are alike
  double sample_size = 0;
};

struct Method {
  Kernel kernel;
  Envelope envelope = Envelope::none;
  bool second_order = false;  // build the envelope from SAVE instead of SIR
  Index dimension = 1;
  Index nu = 0;
  double xi = 0;
  Basis basis = {};
};

struct Grid {
  std::vector<Index> nu;
  std::vector<double> xi;
};

// Reweighted or rearranged copies of a sample, each known by its moments alone.
struct Resamples {
  Index count;
  Shape shape;
  // Writes into moments that are all zero. Called from several threads at once.
  std::function<void(Index index, Moments<double> out, Scratch&, Team&)> draw;
};

// The moments of one X with the features of each of many responses, which share a Basis.
struct ManyResponses {
  const Resamples& moments;
  const double* oddness;
};

// Leave-one-out folds that share one slicing. Fold i lacks `removed[i]` of the weight of
// `rows[i]`, and a correct prediction of that row earns `credit[i]`.
struct Folds {
  Moments<const double> moments;  // of all rows, under this slicing
  Layout layout;
  const double* origin;
  const double* rows;
  const Label* cells;
  const double* removed;
  const double* credit;
  Index count;
};

struct Estimate {
  std::vector<double> values;
  Array vectors;     // on the Z scale
  Array directions;  // on the X scale
};

// A row of each for each response.
struct Estimates {
  Array values, directions, shrinkage;
};

struct CanonicalAnalysis {
  Array means;       // the covariance of Z with each orthonormal feature; null for a dropped one
  Array directions;  // strongest first
};

struct SliceMoments {
  std::vector<double> shares;
  Array means;        // on the Z scale
  Array covariances;  // one a row, if the sample has them
};

// Rows of scores x. A row's influence is u = factor * excess - slopes * x.
struct FourthRows {
  Index count, width;
  const double* scores;
  const double* excess;  // null for x^2 - 1
  const double *factors, *slopes;
  const double* weights;  // of each row: in the three squares, and in the sum of u^4
};

struct FourthMoments {
  static constexpr Index kSquares = 3;
  Array squares;  // the scatters about 0 of u, of the excess and of x^4, one above the other
  Array sums;     // of factor * u, weighted as u's scatter is, and of u^4
};

// With every column scaled to unit variance, and a constant one to zero.
struct Correlations {
  Array of_columns;
  Array slice_means;
};

// What is left of Z given W; see conditioned.hpp.
struct Residuals {
  Array map, covariance;
  Index features;  // how many of them the regression used
};

}  // namespace csdr

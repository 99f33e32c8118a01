// The ways in which the replicate loop gets its moments.
#pragma once

#include "core/problem.hpp"

namespace csdr {

// Resample i weighs the rows by row i of `weights`.
Resamples reweighted_rows(const Rows& rows, Shape shape, const double* weights, Index count);

// Resample i reads the table, but not the features, in the order of row i of `orders`.
Resamples permuted_rows(const Rows& rows, Shape shape, const Index* orders, Index count);

Resamples stored_moments(Moments<const double> stack, Index count);

Resamples left_out_rows(const Folds& folds);

Resamples part_of(const Resamples& resamples, Range range);

// Overwrites a stack with each resample's moments.
void store_moments(const Resamples& resamples, Moments<double> stack, Team& team);

}  // namespace csdr

// A link's coefficients and the strengths of their prior, from the products of its terms.
// Compiled once for each target.
#pragma once

#include "generic/rows/gram.hpp"

namespace csdr::CSDR_TARGET {

// Products of terms that are in units of their prior, with that prior added. The constant has none.
class Sweeper {
 public:
  // Sweeps the terms out of the first `size` rows and columns, and returns the log determinant.
  double sweep(const Array& products, const std::vector<double>& units, Index terms, Index size) {
    stride_ = round_up(size, kWidth);
    values_.assign(size * stride_, 0);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < size; ++j) row(i)[j] = products[i][j] * units[i] * units[j];
      row(i)[i] += i > 0 && i < terms;
    }
    double log_determinant = 0;
    for (Index k = 0; k < terms; ++k) {
      const double pivot = std::max(row(k)[k], 1.0), inverse = 1 / pivot;  // less is rounding
      log_determinant += std::log(pivot);
      double* own = row(k);
      for (Index j = 0; j < stride_; j += kWidth) store(own + j, load(own + j) * inverse);
      for (Index i = 0; i < size; ++i) {
        if (i == k) continue;
        double *to = row(i), factor = to[k];
        for (Index j = 0; j < stride_; j += kWidth) {
          store(to + j, load(to + j) - factor * load(own + j));
        }
        to[k] = -factor * inverse;
      }
      own[k] = inverse;
    }
    return log_determinant;
  }

  double* row(Index i) { return values_.data() + i * stride_; }

 private:
  std::vector<double> values_;
  Index stride_ = 0;
};

inline LinkFit fit_link(Array products, LinkPrior prior, std::optional<double> rows, Index rounds) {
  // Of a strength times the total weight. The least is no signal, but can grow again in a few
  // rounds. The most keeps the prior above the rounding of the products.
  constexpr double kLeast = 1e-2, kMost = 1e11;
  const Index terms = prior.shapes.cols;
  const double total = std::max(products[0][0], kTiny);
  std::vector<double> units(products.rows, 1);
  units[0] = 1 / std::sqrt(total);
  Sweeper swept;
  LinkFit fit{};
  for (Index round = 0; round <= rounds; ++round) {
    for (double& own : prior.strengths) own = std::clamp(own, kLeast / total, kMost / total);
    for (Index t = 1; t < terms; ++t) {
      double variance = 0;
      for (Index g = 0; g < prior.shapes.rows; ++g)
        variance += prior.strengths[g] * prior.shapes[g][t];
      units[t] = std::sqrt(std::max(variance, kTiny));
    }
    const bool last = round == rounds;
    fit.log_determinant = swept.sweep(products, units, terms, last ? products.rows : terms + 1);
    double& left = swept.row(terms)[terms];
    left = std::max({left, 1e-12 * products[terms][terms], kTiny});
    // MacKay's (1992) fixed point: squared coefficients over the degrees of freedom that they use.
    for (Index g = 0; g < prior.shapes.rows && !last; ++g) {
      double energy = 0, used = kTiny;
      for (Index t = 1; t < terms; ++t) {
        const double share = prior.strengths[g] * prior.shapes[g][t] / (units[t] * units[t]);
        energy += share * swept.row(t)[terms] * swept.row(t)[terms];
        used += share * std::max(1 - swept.row(t)[t], 0.0);
      }
      prior.strengths[g] *= energy / used * (rows ? *rows / left : 1);
    }
  }
  for (Index t = 1; t < terms; ++t) {
    fit.degrees += 1 - swept.row(t)[t];
    fit.penalty += swept.row(t)[terms] * swept.row(t)[terms];
  }
  for (Index i = 0; i < products.rows; ++i) {
    for (Index j = 0; j < products.rows; ++j)
      products[i][j] = swept.row(i)[j] * units[i] * units[j];
  }
  fit.swept = std::move(products);
  fit.strengths = std::move(prior.strengths);
  return fit;
}

}  // namespace csdr::CSDR_TARGET

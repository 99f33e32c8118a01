// The numerical headers are written once, on a type Real, and compiled once for each target.
//
// A target's file names its namespace in CSDR_TARGET, defines Real, and includes them. In the
// SIMD targets a Real holds one number from each of several resamples. In the LAPACK target it
// is a double. This header comes first, so that the standard library is compiled for any CPU.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/lapack.hpp"
#include "core/link.hpp"
#include "core/resamples.hpp"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#define CSDR_X86_TARGETS
#endif

namespace csdr {

struct RowKernels {
  // Adds to `out` those of the rows in `range` that belong to `groups`.
  void (*accumulate)(const Rows& rows, Range range, Range groups, Moments<double> out,
                     Scratch& scratch, Team& team);
  void (*project)(RowSpan span, Index rows, Index width, const double* mean,
                  const double* components, Index count, double* scores,
                  std::vector<double>& scratch);
  void (*add_by_label)(const double* rows, Index count, Index width, const Label* labels,
                       double* totals);
  FourthMoments (*fourth_moments)(const FourthRows& rows, Team& team);
};

// See generic/resampling/.
struct Solver {
  Index lanes;
  Array (*spectra)(const Sample&, const Method&, const std::vector<double>& xi,
                   const std::vector<Index>& nu, Team&);
  Array (*variability)(const Sample&, const Method&, const Grid&, const Resamples&, Team&);
  Array (*leave_one_out)(const Sample&, const Method&, const Grid&, const std::vector<Folds>&,
                         Team&);
  std::pair<Array, Array> (*replicate)(const Sample&, const Method&, const Resamples&,
                                       Index vectors, Team&);
  CanonicalAnalysis (*analyse_each)(const Sample&, const Basis&, const ManyResponses&, Team&);
  Estimates (*learn_each)(const Sample&, const Method&, const ManyResponses&,
                          const std::vector<double>& copies, Team&);
  Array (*eigen)(const Array& symmetric, Index size, std::optional<Index> leading);
};

struct Target {
  const char* name;
  RowKernels rows;
  Solver solver;
  LinkKernels links;
};

extern const Target kPortableTarget, kAvx2Target, kAvx512Target;
extern const Solver kLapackSolver;

// The SIMD targets that this CPU can run, the fastest (and the default) first.
std::vector<const Target*> supported_targets();
void use_target(const std::string& name);
const Target& active_target();

inline const RowKernels& row_kernels() { return active_target().rows; }

// Lanes while a batch of matrices fits in cache, LAPACK beyond.
const Solver& solver_for(const Sample& sample, const Method& method);

// Single fits, on the LAPACK target.
Whitening whiten(Moments<const double> moments, const Layout& layout, const double* origin,
                 const WhiteningRule& rule, Team& team);
Estimate fit(const Sample& sample, const Method& method, Team& team);
Estimate orient(const Sample& sample, const Array& vectors, Team& team);
Whitening learn_from_features(const Sample& sample, const Basis& basis, Team& team);
Whitening learn_from_slices(const Sample& sample, const Array& scores, double sample_size,
                            Team& team);
std::vector<double> count_copies(const Sample& sample, double sample_size, Team& team);
Array score_covariances(const Sample& sample, const Array& directions, Team& team);
CanonicalAnalysis canonical_analysis(const Sample& sample, const Basis& basis, Team& team);
SliceMoments slice_moments(const Sample& sample, Kernel kernel, bool covariances, Team& team);
Residuals residuals(const Sample& sample, Team& team);
Correlations correlations(const Sample& sample, Team& team);
std::vector<double> tilt_slope(const Sample& sample, Team& team);
bool is_saturated(const Sample& sample, Team& team);

// Returns whether every score is finite.
bool project(const Table& table, const double* mean, const double* components, Index count,
             double* scores, Team& team);

}  // namespace csdr

// One problem at a time, on BLAS and LAPACK.
#include "targets/dispatch.hpp"

#define CSDR_TARGET single

namespace csdr::single {

using Real = double;
constexpr Index kLanes = 1;

}  // namespace csdr::single

#include "generic/algebra/lapack_algebra.hpp"
#include "generic/resampling/solver.hpp"
#include "generic/sdr/learned_whitening.hpp"
#include "generic/sdr/single_fit.hpp"
#include "generic/sdr/whitening.hpp"

namespace csdr {

const Solver kLapackSolver = single::kSolver;

Whitening whiten(Moments<const double> moments, const Layout& layout, const double* origin,
                 const WhiteningRule& rule, Team& team) {
  return single::whiten(single::Centred(moments, layout), origin, rule, team);
}

Whitening learn_from_features(const Sample& sample, const Basis& basis, Team& team) {
  const single::Standardized z = single::standardize(sample, team);
  return learn_whitening(z, sample.whitening, responses_of(z, basis), basis.sample_size, false);
}

Whitening learn_from_slices(const Sample& sample, const Array& scores, double sample_size,
                            Team& team) {
  const single::Standardized z = single::standardize(sample, team);
  return learn_whitening(z, sample.whitening, responses_of(z, single::broadcast(scores)),
                         sample_size, true);
}

std::vector<double> count_copies(const Sample& sample, double sample_size, Team& team) {
  return count_copies(single::standardize(sample, team), sample.whitening.deviation, sample_size);
}

Estimate fit(const Sample& sample, const Method& method, Team& team) {
  return single::signed_estimate(single::standardize(sample, team), method);
}

Estimate orient(const Sample& sample, const Array& vectors, Team& team) {
  return single::orient(single::standardize(sample, team), single::broadcast(vectors));
}

CanonicalAnalysis canonical_analysis(const Sample& sample, const Basis& basis, Team& team) {
  const single::Standardized z = single::standardize(sample, team);
  const single::LearnedPrior prior = given_prior(z, basis);
  const single::Canonical found(z, basis, prior);
  return {single::to_array(found.means.rows), single::to_array(found.directions())};
}

SliceMoments slice_moments(const Sample& sample, Kernel kernel, bool covariances, Team& team) {
  return single::describe_slices(single::standardize(sample, team), kernel, covariances);
}

Correlations correlations(const Sample& sample, Team& team) {
  return single::describe_correlations(single::standardize(sample, team), sample.whitening);
}

Array score_covariances(const Sample& sample, const Array& directions, Team&) {
  const single::Centred centred(sample.moments, sample.layout);
  return single::to_array(
      single::product(single::broadcast(directions), centred.covariance_of_x()));
}

std::vector<double> tilt_slope(const Sample& sample, Team& team) {
  return single::tilt_slope(single::standardize(sample, team));
}

bool is_saturated(const Sample& sample, Team& team) {
  return single::fits_slices_exactly(single::standardize(sample, team));
}

Residuals residuals(const Sample& sample, Team& team) {
  return single::describe_residuals(single::standardize(sample, team));
}

}  // namespace csdr

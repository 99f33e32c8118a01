// From a method to its eigenvalues and directions on the Z scale. Compiled once for each target.
#pragma once

#include "generic/sdr/envelope.hpp"
#include "generic/sdr/soft_envelope.hpp"
#include "generic/sdr/soft_save.hpp"

namespace csdr::CSDR_TARGET {

inline Spectrum partial_spectrum(const Standardized& z, Kernel kernel) {
  const Conditioned given_w(z);
  Spectrum result = kernel.formula == Formula::sir
                        ? KernelMatrix::from_factor(partial_sir_factor(z, given_w)).spectrum()
                        : KernelMatrix{partial_save_kernel(z, given_w), false}.spectrum();
  result.vectors = given_w.whiten(std::move(result.vectors));
  return result;
}

// pHd's eigenvalues keep their signs, and go by size.
inline Spectrum hessian_spectrum(const Standardized& z) {
  const Spectrum by_value = KernelMatrix{hessian_kernel(z), false}.spectrum();
  Spectrum by_size = by_value;
  const Real* values = by_value.values[0];
  for (Index l = 0; l < kLanes; ++l) {
    for (Index place = 0, first = 0, last = z.rank() - 1; first <= last; ++place) {
      const Index from = lane(values[first], l) >= -lane(values[last], l) ? first++ : last--;
      set_lane(by_size.values[0][place], l, lane(values[from], l));
      for (Index j = 0; j < z.rank(); ++j) {
        set_lane(by_size.vectors[place][j], l, lane(by_value.vectors[from][j], l));
      }
    }
  }
  return by_size;
}

inline KernelMatrix soft_kernel(const Standardized& z, const Method& method) {
  if (method.kernel.formula == Formula::save) return soft_save_kernel(z, method.basis);
  return soft_sir_kernel(z, method.basis, given_prior(z, method.basis), method.dimension);
}

inline Spectrum estimate(const Standardized& z, const Method& method) {
  if (method.envelope == Envelope::soft) return soft_kernel(z, method).spectrum();
  if (method.envelope != Envelope::none && method.nu < z.rank()) {
    return TwoStage(z, method, Matrix::identity(z.rank())).spectrum(method.xi, method.nu);
  }
  if (method.kernel.partial) return partial_spectrum(z, method.kernel);
  if (method.kernel.formula == Formula::phd) return hessian_spectrum(z);
  return response_kernel(z, method.kernel).spectrum();
}

}  // namespace csdr::CSDR_TARGET

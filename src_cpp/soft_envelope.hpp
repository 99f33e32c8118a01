#pragma once

#include "kernels.hpp"

namespace csdr::CSDR_TARGET {

inline KernelMatrix soft_kernel(const Standardized& z, const Method& method) {
  return response_kernel(z, method.kernel);
}

}  // namespace csdr::CSDR_TARGET

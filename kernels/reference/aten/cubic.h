#pragma once

#include <cmath>

namespace circlet::aten {

// Keys' cubic convolution kernel. PyTorch takes a = -0.75, and -0.5 when it antialiases.
inline double cubic_weight(double distance, double a = -0.75) {
  const double x = std::abs(distance);
  if (x >= 2) return 0;
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((x - 5) * x + 8) * x * a - 4 * a;
}

}  // namespace circlet::aten

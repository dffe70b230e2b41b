#pragma once

#include <cstdint>

namespace circlet::circle {

// A real factor as integer kernels hold it: mantissa * 2^(exponent - 31), with a mantissa from 2^30 up to 2^31.
struct Multiplier {
  explicit Multiplier(double factor);

  // For 32-bit sums. It rounds twice: the product to nearest with ties up, and then the shift with ties away from zero.
  std::int64_t times(std::int64_t x) const;
  // For the 64-bit sums of int16 data. It keeps 16 bits of the mantissa, and rounds once with ties up.
  std::int64_t times_long(std::int64_t x) const;
  // This factor over a number of terms, as MEAN derives it.
  Multiplier over(std::int64_t terms) const;

  std::int64_t mantissa = 0;
  int exponent = 0;
};

}  // namespace circlet::circle

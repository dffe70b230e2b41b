#pragma once

#include <cstdint>

namespace circlet::circle {

// x / 2^bits, rounded with ties away from zero.
inline std::int64_t shift_down(std::int64_t x, int bits) {
  if (bits > 62) return 0;
  const std::int64_t half = (std::int64_t{1} << bits) / 2;
  return x < 0 ? -((half - x) >> bits) : (x + half) >> bits;
}

// a * b / 2^31 for 32-bit numbers, rounded with ties up.
inline std::int64_t high_product(std::int64_t a, std::int64_t b) { return (a * b + (1 << 30)) >> 31; }

// A real factor as integer kernels hold it: mantissa * 2^(exponent - 31), with a mantissa from 2^30 up to 2^31.
struct Multiplier {
  explicit Multiplier(double factor);
  Multiplier(std::int64_t given_mantissa, int given_exponent) : mantissa(given_mantissa), exponent(given_exponent) {}

  // For 32-bit sums. It rounds twice: the product to nearest with ties up, and then the shift with ties away from zero.
  std::int64_t times(std::int64_t x) const;
  // For the 64-bit sums of int16 data. It keeps 16 bits of the mantissa, and rounds once with ties up.
  std::int64_t times_long(std::int64_t x) const;
  // This factor over a number of terms, as MEAN derives it.
  Multiplier over(std::int64_t terms) const;
  // The mantissa in 16 bits.
  std::int64_t short_mantissa() const;

  std::int64_t mantissa = 0;
  int exponent = 0;
};

}  // namespace circlet::circle

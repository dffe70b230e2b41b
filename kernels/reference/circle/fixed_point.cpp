#include "kernels/reference/circle/fixed_point.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/core/error.h"

namespace circlet::circle {

Multiplier::Multiplier(double factor) {
  require(std::isfinite(factor) && std::fabs(factor) < 0x1p30, "the scales give the factor {}, which no kernel holds",
          factor);
  mantissa = std::llround(std::frexp(factor, &exponent) * 0x1p31);
  if (mantissa == 1LL << 31) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) mantissa = exponent = 0;
}

std::int64_t Multiplier::times(std::int64_t x) const {
  // A sum that leaves 32 bits wraps, as it does on a device.
  const std::int64_t shifted = static_cast<std::int32_t>(static_cast<std::uint64_t>(x) << std::max(exponent, 0));
  return shift_down(high_product(shifted, mantissa), std::max(-exponent, 0));
}

std::int64_t Multiplier::short_mantissa() const { return std::min<std::int64_t>(shift_down(mantissa, 16), INT16_MAX); }

std::int64_t Multiplier::times_long(std::int64_t x) const {
  constexpr std::int64_t kLargestSum = 1LL << 47;
  const int shift = 15 - exponent;
  require(shift > 0, "the scales give a factor of about 2^{}, which no int16 kernel holds", exponent);
  return (std::clamp(x, -kLargestSum, kLargestSum) * short_mantissa() + (1LL << (shift - 1))) >> shift;
}

Multiplier Multiplier::over(std::int64_t terms) const {
  const int whole_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(terms))) - 1;
  const int shift = std::min({whole_bits, 31, 31 + exponent});
  Multiplier result = *this;
  result.mantissa = mantissa * (1LL << shift) / terms;
  result.exponent -= shift;
  return result;
}

}  // namespace circlet::circle

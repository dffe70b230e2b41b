#pragma once

#include <array>
#include <cstdint>
#include <functional>

// The series and tables with which integer kernels stand in for real functions. A number "with n whole bits" is an
// integer of 32 bits that counts units of 2^(n - 31).
namespace circlet::circle {

// exp(x) with no whole bits, for x <= 0 with 5.
std::int64_t fixed_exp(std::int64_t x);
// log(x) with 5 whole bits, for x >= 1 with 12.
std::int64_t fixed_log(std::int64_t x);

// The number mantissa * 2^(-31 - shift).
struct Fraction {
  std::int64_t mantissa;
  int shift;
};
// Both take a positive integer.
Fraction fixed_reciprocal(std::int64_t x);
Fraction fixed_inverse_root(std::int64_t x);

// 2^16 times the logistic function of x / 24, from 256 samples. Argument and result have `fraction_bits` more bits.
std::int64_t sampled_logistic(std::int64_t x, int fraction_bits);
inline constexpr std::int64_t kLastLogisticSample = 255;

// A function from int16 to int16, as 512 straight pieces.
class Polyline {
 public:
  // The operand's grid has `zero_point`; the result's is symmetric. The samples are computed in Real.
  template <typename Real>
  Polyline(const std::function<Real(Real)>& function, Real input_scale, std::int64_t zero_point, Real output_scale);

  std::int64_t operator()(std::int64_t x) const;

 private:
  std::array<std::int64_t, 513> corners_{};
};

}  // namespace circlet::circle

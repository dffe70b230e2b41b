#pragma once

#include <cstdint>

namespace circlet {

// One element of any type, held exactly, so that kernels which only move values need no templates.
class Scalar {
 public:
  static Scalar real(double value) { return {true, value, 0}; }
  static Scalar integer(std::int64_t value) { return {false, 0, value}; }

  bool is_real() const { return is_real_; }
  double as_real() const { return is_real_ ? real_ : static_cast<double>(integer_); }
  bool as_bool() const { return is_real_ ? real_ != 0 : integer_ != 0; }
  // Truncates. NaN and values out of range give the lowest int64, as x86 does.
  std::int64_t as_integer() const {
    if (!is_real_) return integer_;
    return real_ >= -0x1p63 && real_ < 0x1p63 ? static_cast<std::int64_t>(real_) : INT64_MIN;
  }

 private:
  Scalar(bool is_real, double real, std::int64_t integer) : is_real_(is_real), real_(real), integer_(integer) {}

  bool is_real_;
  double real_;
  std::int64_t integer_;
};

}  // namespace circlet

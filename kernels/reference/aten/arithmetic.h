#pragma once

#include <cstdint>

// Division and powers as Python defines them. The integer forms throw Undefined for a zero divisor.
namespace circlet::aten {

double floor_quotient(double a, double b);
std::int64_t floor_quotient(std::int64_t a, std::int64_t b);
double floor_remainder(double a, double b);
std::int64_t floor_remainder(std::int64_t a, std::int64_t b);
double power(double base, double exponent);
std::int64_t power(std::int64_t base, std::int64_t exponent);

}  // namespace circlet::aten

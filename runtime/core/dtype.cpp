#include "runtime/core/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>

namespace circlet {
namespace {

struct Facts {
  std::string_view name;
  std::size_t width;
  std::int64_t lowest, highest;  // for a floating type: the exponent of its smallest normal, and its precision in bits
  double largest;
};

constexpr std::array<Facts, 14> kFacts = {{
    {"bool", 1, 0, 1, 1},
    {"uint4", 1, 0, 15, 15},
    {"int4", 1, -8, 7, 7},
    {"uint8", 1, 0, UINT8_MAX, UINT8_MAX},
    {"int8", 1, INT8_MIN, INT8_MAX, INT8_MAX},
    {"uint16", 2, 0, UINT16_MAX, UINT16_MAX},
    {"int16", 2, INT16_MIN, INT16_MAX, INT16_MAX},
    {"uint32", 4, 0, UINT32_MAX, UINT32_MAX},
    {"int32", 4, INT32_MIN, INT32_MAX, INT32_MAX},
    {"int64", 8, INT64_MIN, INT64_MAX, 0x1p63},
    {"float16", 2, -14, 11, 65504},
    {"bfloat16", 2, -126, 8, 0x1.fep127},
    {"float32", 4, -126, 24, FLT_MAX},
    {"float64", 8, -1022, 53, DBL_MAX},
}};

const Facts& facts(DType type) { return kFacts[static_cast<std::size_t>(type)]; }

}  // namespace

std::size_t byte_width(DType type) { return facts(type).width; }
std::string_view dtype_name(DType type) { return facts(type).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t i = 0; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::int64_t lowest_integer(DType type) { return is_floating(type) ? INT64_MIN : facts(type).lowest; }
std::int64_t highest_integer(DType type) { return is_floating(type) ? INT64_MAX : facts(type).highest; }
double highest_real(DType type) { return facts(type).largest; }

double unit_roundoff(DType type) {
  return is_floating(type) ? std::ldexp(1.0, -static_cast<int>(facts(type).highest)) : 0.0;
}

double round_to(DType type, double value) {
  if (type == DType::Float32) return static_cast<float>(value);
  if (type == DType::Float64 || !is_floating(type) || !std::isfinite(value) || value == 0) return value;
  const Facts& format = facts(type);
  // Adding a number whose last bit is the format's last bit at this magnitude rounds the rest away, ties to even.
  constexpr std::int64_t kBias = 1023, kFraction = 52;
  const auto exponent = static_cast<std::int64_t>(std::bit_cast<std::uint64_t>(std::abs(value)) >> kFraction) - kBias;
  const std::int64_t last_bit = std::clamp<std::int64_t>(exponent, format.lowest, 128) - format.highest + 1;
  const auto shifter = std::bit_cast<double>((last_bit + kFraction + kBias) << kFraction);
  const double rounded = std::copysign(std::abs(value) + shifter - shifter, value);
  return std::abs(rounded) > format.largest ? std::copysign(std::numeric_limits<double>::infinity(), value) : rounded;
}

std::int64_t wrap_to(DType type, std::int64_t value) {
  if (type == DType::Bool) return value != 0 ? 1 : 0;
  if (type == DType::Int64 || is_floating(type)) return value;
  const auto lowest = static_cast<std::uint64_t>(facts(type).lowest);
  const std::uint64_t mask = static_cast<std::uint64_t>(facts(type).highest) - lowest;
  return static_cast<std::int64_t>(((static_cast<std::uint64_t>(value) - lowest) & mask) + lowest);
}

double decode_half(DType type, std::uint16_t bits) {
  if (type == DType::BFloat16) return std::bit_cast<float>(std::uint32_t{bits} << 16U);
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t rest = (bits & 0x7fffU) << 13U;
  if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | rest | 0x7f800000U);
  return static_cast<double>(std::bit_cast<float>(sign | rest)) * 0x1p112;  // the two exponent biases differ by 112
}

std::uint16_t encode_half(DType type, double value) {
  const double rounded = round_to(type, value);
  if (type == DType::BFloat16) {
    if (std::isnan(rounded)) return 0x7fc0;
    return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(static_cast<float>(rounded)) >> 16U);
  }
  if (std::isnan(rounded)) return 0x7e00;
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(rounded * 0x1p-112));
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | (std::isinf(rounded) ? 0x7c00U : bits >> 13U & 0x7fffU));
}

}  // namespace circlet

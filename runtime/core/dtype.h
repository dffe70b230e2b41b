#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace circlet {

// In memory a bool is one byte, 0 or 1, and a 4-bit integer takes a whole byte.
enum class DType : std::uint8_t {
  Bool,
  UInt4,
  Int4,
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

constexpr bool is_floating(DType type) { return type >= DType::Float16; }
constexpr bool is_integer(DType type) { return type != DType::Bool && !is_floating(type); }

std::size_t byte_width(DType type);
std::string_view dtype_name(DType type);  // as NumPy spells it: "float32"
std::optional<DType> dtype_named(std::string_view name);

// The ends of an integer type's range; 0 and 1 for Bool.
std::int64_t lowest_integer(DType type);
std::int64_t highest_integer(DType type);

// For floating types: the largest finite value, and the largest relative error of one rounding (2^-24 for float32).
double highest_real(DType type);
double unit_roundoff(DType type);

// The nearest value of a floating type, ties to even.
double round_to(DType type, double value);
// The low bits that an integer type keeps; for Bool, whether the value is nonzero.
std::int64_t wrap_to(DType type, std::int64_t value);

// Float16 and BFloat16 to and from their bits.
double decode_half(DType type, std::uint16_t bits);
std::uint16_t encode_half(DType type, double value);

}  // namespace circlet

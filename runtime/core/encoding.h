#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet {

// How small numbers lie in a file. The 4-bit integers lie two to a byte, the first in the low nibble. GGML's blocks
// hold 32 elements behind a float16 scale of their own.
enum class Codes : std::uint8_t { Float16, BFloat16, Int16, Int8, UInt8, Int4, UInt4, GgmlQ8_0, GgmlQ4_0 };

inline constexpr std::int64_t kGgmlBlock = 32;

std::string_view codes_name(Codes codes);  // "int4", "q4_0"
std::size_t encoded_bytes(Codes codes, std::int64_t elements);
constexpr bool is_ggml(Codes codes) { return codes == Codes::GgmlQ8_0 || codes == Codes::GgmlQ4_0; }
constexpr bool is_half(Codes codes) { return codes == Codes::Float16 || codes == Codes::BFloat16; }

// The small form of a tensor's elements. Element i is scales[k] * (code i - zero_points[k]) in float32, where k is
// i / run, starting over after the last scale. That covers one scale, one for each channel, and one for each group.
struct Encoding {
  Codes codes = Codes::Int8;
  Bytes bytes;
  Tensor scales;       // floating; undefined if the codes are the elements, or hold their scales
  Tensor zero_points;  // as many; undefined if all are 0
  std::int64_t run = 1;

  void check(std::int64_t elements) const;  // throws BadInput unless the parts fit so many
  void decode(std::int64_t first, std::span<float> elements) const;
  // For each element, its rounding step: twice the furthest that it can lie from the number that it was made from.
  void decode_steps(std::int64_t first, std::span<float> steps) const;
};

// The codes that hold elements of this type, and the type of an element of codes that are no GGML blocks.
std::optional<Codes> codes_of(DType dtype);
DType dtype_of(Codes codes);

// A float32 tensor that is encoded in the elements of `codes`, whose type codes_of() knows. It shares their memory.
Tensor as_float32(const Tensor& codes, Tensor scales = {}, Tensor zero_points = {}, std::int64_t run = 1);
// Tensor::narrowed(), but an encoded tensor that is contiguous stays encoded.
Tensor compact(const Tensor& tensor);
// What the tensor's elements take in a file.
std::size_t stored_bytes(const Tensor& tensor);

// The encoding of a tensor that is all of its storage, in order; null for any other.
const Encoding* whole_encoding(const Tensor& tensor);

}  // namespace circlet

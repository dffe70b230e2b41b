#pragma once

#include "kernels/fast/types.h"

namespace circlet::fast {

// 4-bit integers lie two to a byte, the first in the low nibble. The last two are GGML's Q8_0 and Q4_0.
enum class SmallType : std::uint8_t { kFloat16, kBFloat16, kInt8, kUInt8, kInt4, kUInt4, kGgmlQ8, kGgmlQ4 };

inline constexpr int kSmallTypes = 8;
inline constexpr Index kSmallBlock = 32;
inline constexpr Index kSmallBlockBytes[kSmallTypes] = {64, 64, 32, 32, 16, 16, 34, 18};

// Weights as they lie in their file, a row after the other. They need not be aligned.
struct SmallMatrix {
  SmallType type = SmallType::kInt8;
  const std::uint8_t* bytes = nullptr;
  Index rows = 0;
  Index depth = 0;  // A multiple of kSmallBlock, as `group` is.

  // For plain integers: element k of row r is scales[i] * (code - zero_points[i]), where i is r * scales_per_row +
  // k / group. The zero points are optional.
  const float* scales = nullptr;
  const float* zero_points = nullptr;
  Index group = 0;
  Index scales_per_row = 0;
};

// A block of a vector as multiples of `unit`, each in three signed digits of base 256, the highest first.
struct alignas(16) DigitBlock {
  std::int8_t digits[3][kSmallBlock];
  std::int32_t offsets[2][4];  // Take away what the sums gain from weights that were made unsigned.
  float unit;
  std::int32_t at, group;  // The bytes that it meets in a row of weights, and their scale.
};

// Each takes `count` rows from row `first` on.
struct SmallLoops {
  void (*decode)(const SmallMatrix& matrix, Index first, Index count, float* out);
  void (*multiply)(const SmallMatrix& matrix, Index first, Index count, const float* vector, float* out);

  // Null without dot products of bytes, and not for weights with zero points. The first returns how many blocks it
  // wrote, at most two for each of the vector's, or 0 if digits cannot hold the vector.
  Index (*to_digits)(const SmallMatrix& matrix, const float* vector, DigitBlock* blocks);
  void (*multiply_digits)(const SmallMatrix& matrix, Index first, Index count, const DigitBlock* blocks,
                          Index block_count, float* out);
};

}  // namespace circlet::fast

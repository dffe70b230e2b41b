#pragma once

#include <cstddef>
#include <cstdint>

// Tuned primitives on plain pointers. Callers have checked every shape; only indices from data are checked here.
// No primitive allocates while it runs, and none gives a result that depends on the number of threads.
// Error bounds are in units of u = 2^-24, half a float32 ulp of 1.
namespace circlet::fast {

using Index = std::ptrdiff_t;

inline constexpr float kInfinity = __builtin_huge_valf();

// Limits a result to [low, high]. NaN stays NaN.
struct Clamp {
  float low = -kInfinity;
  float high = kInfinity;
};

// Functions of one element; functions.inc has their bounds.
enum class Unary : std::uint8_t {
#define CIRCLET_FUNCTION(name, ...) name,
#include "kernels/fast/functions.inc"
#undef CIRCLET_FUNCTION
  kGelu,      // 3 u of |x|; below -4, (8 + 2 x^2) u of the result
  kGeluTanh,  // 3 u of |x|; below -4, (8 + |x|^3 / 2) u of the result
};

// Each rounds once, but for the squared difference. Maximum and minimum pass NaN on.
// kLeak is the left operand, times the right one where it is negative.
enum class Binary : std::uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kSquaredDifference, kLeak };

enum class Half : std::uint8_t { kFloat16, kBFloat16 };

enum class Reduction : std::uint8_t { kSum, kMean, kMaximum, kMinimum };

// What a kernel does to a result before it leaves the cache: function(clamp(result + addend)) * factor.
// `addend` and `factor` are optional, and laid out as the result is.
struct Epilogue {
  const float* addend = nullptr;
  Clamp clamp;
  Unary function = Unary::kIdentity;
  const float* factor = nullptr;
};

// A sliding window along one axis of an image.
struct WindowAxis {
  Index input = 1;
  Index output = 1;
  Index size = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;  // Padding ahead of the input. That behind it follows from `output`.
};

// A sliding window over NHWC images.
struct Window {
  Index batches = 1;
  WindowAxis rows;
  WindowAxis columns;
  Index channels = 1;
};

// Element (i, j) is data[i * row_stride + j * column_stride].
struct MatrixView {
  const float* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
};

enum class IntegerType : std::uint8_t { kUInt8, kInt8, kInt16 };

// How a quantized tensor is stored, and for a result the range that it is clamped to.
struct Stored {
  IntegerType type = IntegerType::kInt8;
  std::int32_t zero_point = 0;
  std::int32_t low = 0;
  std::int32_t high = 0;
};

// A factor as integer kernels hold it: mantissa * 2^(left - right - 31), where at most one shift is not zero.
struct FixedPoint {
  std::int32_t mantissa = 0;
  std::int32_t left = 0;
  std::int32_t right = 0;
};

// An elementwise operation on quantized tensors. For a sum or a difference, each operand's distance from its zero point
// is first multiplied by its own factor, after a shift up by `headroom` bits.
struct IntegerBinary {
  Binary operation = Binary::kAdd;  // Or kSubtract, or kMultiply.
  Stored left, right, out;          // All of one type.
  std::int32_t headroom = 0;
  FixedPoint left_factor, right_factor, out_factor;
};

}  // namespace circlet::fast

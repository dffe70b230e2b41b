#pragma once

#include "kernels/fast/types.h"
#include "runtime/core/parallel.h"

// Kernels on quantized tensors give the same bits as LiteRT's reference kernels. Zero points lie within their type.
namespace circlet::fast {

constexpr Index width_of(IntegerType type) { return type == IntegerType::kInt16 ? 2 : 1; }

// For a positive factor below 2^30.
FixedPoint to_fixed_point(double factor);

void combine_integers(const IntegerBinary& binary, const void* left, const void* right, void* out, Index count,
                      Parallel& parallel);

// round(x / scale) in float32, with ties away from zero. NaN becomes the zero point.
void quantize(const float* in, float scale, Stored stored, void* out, Index count, Parallel& parallel);

// From int16 to another grid, whose elements have 1, 2 or 4 bytes. The factor is below 2^14.
struct Rescaling {
  void run(const std::int16_t* in, void* out, Index count, Parallel& parallel) const;

  std::int32_t from_zero;
  FixedPoint factor;
  std::int64_t to_zero, low, high;
  Index width;
};

// Each 8-bit element's distance from the zero point. Of int16, which must have none, the low byte or the signed high
// one.
void take_byte(const void* in, Stored stored, int place, float* out, Index count);

// sums = terms * 256^place, or += with `adds`, for whole terms below 2^24. Sums have 32 or 64 bits, and do not
// overflow.
template <typename Sum>
void add_whole(const float* terms, int place, bool adds, Sum* sums, Index count);

// out[i] = table[in[i]], reading `in` as unsigned numbers of 1 or 2 bytes. Entries have 1, 2 or 4 bytes.
void look_up(const void* in, Index in_width, const void* table, Index entry_width, void* out, Index count,
             Parallel& parallel);

// Over the middle axis of [outer, count, inner]: each sum of distances from the zero point, times `factor`.
void sum_integers(const void* in, Stored from, Index outer, Index count, Index inner, FixedPoint factor, Stored to,
                  void* out, Parallel& parallel);

// On NHWC images, whose result has the same scale. Padding does not count, and a mean's ties go away from zero.
void pool_integers(const Window& window, bool averages, const void* in, Stored stored, void* out, Parallel& parallel);

}  // namespace circlet::fast

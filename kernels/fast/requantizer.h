#pragma once

#include <vector>

#include "kernels/fast/loops.h"

namespace circlet::fast {

// How a sum of products becomes steps of the result's grid.
enum class Rounding : std::uint8_t {
  kTwice,    // The sum wraps to 32 bits, and is multiplied by a 31-bit mantissa and shifted, each with a rounding.
  kOnce,     // For int16 data: the sum stops at 2^47, and is multiplied by a 15-bit mantissa. Factors are below 2^14.
  kFloat64,  // The sum is multiplied by the factor itself, with ties away from zero.
};

// Adds each output channel's bias to its sums, and applies its factor.
class Requantizer {
 public:
  Requantizer(Rounding rounding, std::vector<std::int64_t> bias, std::vector<double> factors, Stored out);

  // Both write rows of `count` channels from `channel` on. `out` points to the first of them, and strides count
  // elements. 32-bit sums take kTwice or kFloat64, and their rows have room for a whole last vector.
  void run(const std::int32_t* sums, Index sums_stride, Index rows, Index channel, Index count, void* out,
           Index out_stride) const;
  // 64-bit sums are for int16 results, and take kOnce or kFloat64.
  void run(const std::int64_t* sums, Index sums_stride, Index rows, Index channel, Index count, void* out,
           Index out_stride) const;

  // For a kernel that finishes its own 32-bit sums.
  ChannelFactors factors_from(Index channel) const;
  Stored result() const { return out_; }

 private:
  const Loops* table_;
  Rounding rounding_;
  Stored out_;
  bool all_shift_down_ = true;
  std::vector<std::int64_t> bias_;
  std::vector<double> factors_;
  std::vector<std::int32_t> wrapped_bias_, mantissas_, lefts_, rights_;
};

}  // namespace circlet::fast

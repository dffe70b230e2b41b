#pragma once

#include "kernels/reference/aten/arguments.h"

// Kernels over [batch, channels, spatial axes...], which TICO's channels-last operators use as well. Each takes its
// options from `args` by PyTorch's names.
namespace circlet::aten {

Tensor convolution(const Arguments& args, const Tensor& input, const Tensor& weight, bool is_transposed);
Tensors max_pool(const Arguments& args, const Tensor& input, std::size_t axes);  // the values and their indices
Tensor average_pool(const Arguments& args, const Tensor& input, std::size_t axes);
Tensor instance_norm(const Arguments& args, const Tensor& input);

// What one output position of a resampling reads.
struct Tap {
  std::int64_t index;
  double weight;
};
using Taps = std::vector<Tap>;

Taps linear_taps(double coordinate, std::int64_t size);  // clamped to the axis
Tensor resampled(const Tensor& input, std::size_t axis, const std::vector<Taps>& outputs);
// A `scale` of 0 stands for the ratio of the two sizes.
Tensor nearest(const Tensor& input, std::size_t axis, std::int64_t size, double scale, bool centred);

}  // namespace circlet::aten

#pragma once

#include <optional>
#include <string_view>

#include "converter/quantize/calibration.h"
#include "runtime/ir/graph_editor.h"
#include "runtime/ir/targets.h"

namespace circlet {

// The grid for data in this range: asymmetric at 8 bits, and symmetric at 16.
QuantizedType grid_for(const Range& range, DType dtype);

// The grid that the runtimes prescribe for an operator's result, if they do.
std::optional<QuantizedType> prescribed_grid(std::string_view op, DType dtype, std::optional<Target> target);

struct WeightScheme {
  DType dtype;
  bool per_channel;
  bool repeats_scale = false;  // one scale, written out for each channel
};

// Weights are asymmetric in uint8, and otherwise symmetric. With `bias`, a channel's scale is made large enough for
// the bias to fit its integer type on data of `data_scale`.
QuantizedType weight_grid(const Tensor& weights, std::size_t channel_axis, WeightScheme scheme, const Tensor& bias = {},
                          float data_scale = 1);
QuantizedType bias_grid(const QuantizedType& data, const QuantizedType& weights);

}  // namespace circlet

#include "runtime/ir/quantization.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"

namespace circlet {
namespace {

// Replaces each element of a copy by change(element, scale, zero point).
template <typename Change>
Tensor map_by_channel(const Tensor& tensor, const Quantization& quantization, Change change) {
  const std::size_t channels = quantization.scales.size();
  require(channels > 0 && quantization.zero_points.size() == channels, "there are {} scales and {} zero points",
          channels, quantization.zero_points.size());
  auto run = static_cast<std::size_t>(tensor.size());
  if (channels > 1) {
    const auto axis = static_cast<std::size_t>(quantization.axis);
    require(axis < tensor.rank() && std::cmp_equal(tensor.shape()[axis], channels),
            "{} scales do not fit axis {} of {}", channels, quantization.axis, shape_text(tensor.shape()));
    run = static_cast<std::size_t>(row_major_strides(tensor.shape())[axis]);
  }
  Tensor result = Tensor::wide_uninitialized(DType::Float32, tensor.shape());
  result.assign(tensor);
  const std::span<double> elements = result.mutable_values<double>();
  for (std::size_t first = 0, channel = 0; first < elements.size(); first += run, channel = (channel + 1) % channels) {
    const double scale = quantization.scales[channel];
    const auto zero = static_cast<double>(quantization.zero_points[channel]);
    for (double& element : elements.subspan(first, run)) element = change(element, scale, zero);
  }
  return result;
}

}  // namespace

bool is_quantized(const Value& value) {
  return is_integer(value.type.dtype) && value.quantization && !value.quantization->scales.empty();
}

Tensor quantize(const Tensor& real, const Quantization& quantization, DType stored) {
  const auto lowest = static_cast<double>(lowest_integer(stored));
  const double highest = std::min(static_cast<double>(highest_integer(stored)), 0x1p62);
  const auto to_grid = [&](double value, double scale, double zero) {
    const double steps = std::round(value / scale);
    return std::clamp((std::isnan(steps) ? 0 : steps) + zero, lowest, highest);
  };
  return map_by_channel(real, quantization, to_grid).cast(stored);
}

Tensor dequantize(const Tensor& stored, const Quantization& quantization) {
  return map_by_channel(stored, quantization,
                        [](double value, double scale, double zero) { return scale * (value - zero); });
}

}  // namespace circlet

#include "converter/quantize/grids.h"

#include <algorithm>
#include <cmath>

namespace circlet {
namespace {

constexpr double kLeastUInt8Scale = 1e-5;  // ONE's rule
constexpr double kLeastScale = 1e-18;      // so that the product of two is a normal float32

void append_channel(QuantizedType& grid, const Range& range, bool symmetric, double least_scale) {
  const auto first = static_cast<double>(lowest_integer(grid.dtype)),
             last = static_cast<double>(highest_integer(grid.dtype));
  double scale = symmetric ? range.magnitude() / last : (range.highest - range.lowest) / (last - first);
  if (scale == 0 || grid.dtype == DType::UInt8) least_scale = std::max(least_scale, kLeastUInt8Scale);
  scale = static_cast<float>(std::max({scale, least_scale, kLeastScale}));
  grid.quantization.scales.push_back(static_cast<float>(scale));
  grid.quantization.zero_points.push_back(
      symmetric ? 0 : std::llround(std::clamp(first - range.lowest / scale, first, last)));
}

}  // namespace

QuantizedType grid_for(const Range& range, DType dtype) {
  QuantizedType grid{dtype, {}};
  append_channel(grid, range, dtype == DType::Int16, 0);
  return grid;
}

std::optional<QuantizedType> prescribed_grid(std::string_view op, DType dtype, std::optional<Target> target) {
  const bool is_16_bit = dtype == DType::Int16;
  // `zero` counts from the type's lowest integer.
  const auto grid = [&](float scale, std::int64_t zero) {
    return QuantizedType{dtype, {{scale}, {is_16_bit ? 0 : lowest_integer(dtype) + zero}}};
  };
  const float steps = is_16_bit ? 32768 : 256;
  if (op == "LOGISTIC") return grid(1 / steps, 0);
  if (op == "TANH" || op == "L2_NORMALIZATION") return grid((is_16_bit ? 1.0F : 2.0F) / steps, 128);
  if (op == "SOFTMAX") return grid(1 / (dtype == DType::Int8 || target == Target::Litert ? steps : steps - 1), 0);
  if (op == "LOG_SOFTMAX" && !is_16_bit) return grid(16 / steps, 255);
  return std::nullopt;
}

QuantizedType weight_grid(const Tensor& weights, std::size_t channel_axis, WeightScheme scheme, const Tensor& bias,
                          float data_scale) {
  const auto channels = static_cast<std::size_t>(scheme.per_channel ? weights.shape()[channel_axis] : 1);
  const auto run =
      static_cast<std::size_t>(scheme.per_channel ? row_major_strides(weights.shape())[channel_axis] : weights.size());
  const Tensor plain = weights.cast(DType::Float32);
  const std::span<const float> values = plain.values<float>();
  std::vector<Range> ranges(channels);
  for (std::size_t first = 0; first < values.size(); first += run) {
    const auto [lowest, highest] = std::minmax_element(&values[first], &values[first] + run);
    ranges[first / run % channels].include({*lowest, *highest});
  }
  // Half of the sum's range is left for the products.
  const double largest_bias = scheme.dtype == DType::Int16 ? 0x1p46 : 0x1p30;
  std::vector<double> least_scales(channels);
  for (std::int64_t i = 0; bias.defined() && i < bias.size(); ++i) {
    double& least = least_scales[static_cast<std::size_t>(i) % channels];
    least = std::max(least, std::fabs(bias.real(i)) / data_scale / largest_bias);
  }
  QuantizedType grid{scheme.dtype, {.axis = scheme.per_channel ? static_cast<std::int32_t>(channel_axis) : 0}};
  for (std::size_t c = 0; c < channels; ++c)
    append_channel(grid, ranges[c], scheme.dtype != DType::UInt8, least_scales[c]);
  if (scheme.repeats_scale && !scheme.per_channel) {
    const auto count = static_cast<std::size_t>(weights.shape()[channel_axis]);
    const Quantization one = grid.quantization;
    grid.quantization = {std::vector(count, one.scales[0]), std::vector(count, one.zero_points[0]),
                         static_cast<std::int32_t>(channel_axis)};
  }
  return grid;
}

QuantizedType bias_grid(const QuantizedType& data, const QuantizedType& weights) {
  QuantizedType grid{data.dtype == DType::Int16 ? DType::Int64 : DType::Int32, {}};
  for (const float scale : weights.quantization.scales)
    grid.quantization.scales.push_back(data.quantization.scales[0] * scale);
  grid.quantization.zero_points.resize(grid.quantization.scales.size());
  return grid;
}

}  // namespace circlet

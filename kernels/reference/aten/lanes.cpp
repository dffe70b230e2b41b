#include "kernels/reference/aten/lanes.h"

#include "kernels/reference/aten/elementwise.h"

namespace circlet::aten {
namespace {

double largest_of(std::span<const double> values) {
  double largest = -HUGE_VAL;
  for (const double value : values) largest = larger(largest, value);
  return largest;
}

}  // namespace

Lanes::Lanes(const Tensor& tensor, const Axes& axes, bool keep_axes) {
  Axes inner;
  Shape lane_shape;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    const bool reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
    (reduced ? inner : order).push_back(axis);
    if (reduced) lane_shape.push_back(tensor.shape()[axis]);
    if (!reduced || keep_axes) reduced_shape.push_back(reduced ? 1 : tensor.shape()[axis]);
  }
  order.insert(order.end(), inner.begin(), inner.end());
  count = element_count(reduced_shape);
  length = element_count(lane_shape);
  elements = computable(permuted(tensor, order));
}

Axes reduced_axes(const Arguments& args, std::size_t rank) {
  Axes axes;
  for (const std::int64_t dim : args.integers("dim")) axes.push_back(wrap_axis(dim, rank));
  return axes.empty() || rank == 0 ? axis_range(0, rank) : axes;
}

Axes single_axis(const Arguments& args, std::size_t rank) {
  const std::size_t axis = args.axis("dim", rank);
  return rank == 0 ? Axes() : Axes{axis};
}

double sum_of(std::span<const double> values) {
  constexpr std::size_t kBlock = 128;  // halving keeps the error small enough for float64 models
  if (values.size() > kBlock)
    return sum_of(values.first(values.size() / 2)) + sum_of(values.subspan(values.size() / 2));
  double sum = 0;
  for (const double value : values) sum += value;
  return sum;
}

double mean_of(std::span<const double> values) { return sum_of(values) / static_cast<double>(values.size()); }

double squared_deviations(std::span<const double> values, double mean) {
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum;
}

double norm_of(std::span<const double> values, double order, DType dtype) {
  if (order == 2) return std::sqrt(squared_deviations(values, 0));
  double result = order == -HUGE_VAL ? HUGE_VAL : 0;
  for (const double value : values) {
    const double size = std::abs(value);
    if (std::isinf(order)) {
      result = order > 0 ? larger(result, size) : smaller(result, size);
    } else {
      result += order == 0 ? static_cast<double>(size != 0) : std::pow(size, order);
    }
  }
  return std::isinf(order) || order == 0 ? result : std::pow(result, round_to(scalar_type(dtype), 1 / order));
}

double log_sum_exp(std::span<const double> values) {
  const double largest = largest_of(values);
  if (std::isinf(largest)) return largest;
  double sum = 0;
  for (const double value : values) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

void softmax_of(std::span<const double> values, std::span<double> result, bool zero_if_masked) {
  const double largest = largest_of(values);
  if (zero_if_masked && largest == -HUGE_VAL) return std::fill(result.begin(), result.end(), 0.0);
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) sum += result[i] = std::exp(values[i] - largest);
  for (double& value : result) value /= sum;
}

Tensor summed(const Tensor& tensor, const Axes& axes, bool keep_axes) {
  const Lanes lanes(tensor, axes, keep_axes);
  if (is_floating(tensor.dtype())) return reduce_lanes<double>(lanes, tensor.dtype(), sum_of);
  return reduce_lanes<std::int64_t>(lanes, tensor.dtype(), [](std::span<const std::int64_t> values) {
    std::int64_t sum = 0;
    for (const std::int64_t value : values) sum = plus(sum, value);
    return sum;
  });
}

Tensor vector_norm(const Tensor& tensor, const Axes& axes, double order, bool keep_axes) {
  const DType dtype = floating_type(tensor.dtype());
  return reduce_lanes<double>(Lanes(converted(tensor, dtype), axes, keep_axes), dtype,
                              [=](std::span<const double> values) { return norm_of(values, order, dtype); });
}

Tensor log_softmax(const Tensor& tensor, const Axes& axes) {
  const DType dtype = floating_type(tensor.dtype());
  return map_lanes<double>(Lanes(converted(tensor, dtype), axes), dtype, [](auto values, std::span<double> result) {
    const double largest = largest_of(values);
    for (std::size_t i = 0; i < values.size(); ++i) result[i] = values[i] - largest;
    const double total = log_sum_exp(result);
    for (double& value : result) value -= total;
  });
}

}  // namespace circlet::aten

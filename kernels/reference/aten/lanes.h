#pragma once

#include <span>

#include "kernels/reference/aten/arguments.h"
#include "kernels/reference/aten/strided.h"

// Drivers for kernels that work along some axes of a tensor: reductions, scans, sorts and norms.
namespace circlet::aten {

// A tensor's elements, with those that differ only along `axes` side by side as one lane.
struct Lanes {
  Lanes(const Tensor& tensor, const Axes& axes, bool keep_axes = false);

  template <typename T>
  std::span<const T> lane(std::int64_t index) const {
    return elements.values<T>().subspan(static_cast<std::size_t>(index * length), static_cast<std::size_t>(length));
  }
  // For a result of as many elements, computed lane by lane: the same with the axes back in their places.
  Tensor restored(const Tensor& result) const { return permuted(result, inverse(order)); }

  Axes order;
  Tensor elements;  // doubles or int64
  std::int64_t count = 1, length = 1;
  Shape reduced_shape;
};

// The axes that the argument `dim` names. None and the empty list both mean all of them.
Axes reduced_axes(const Arguments& args, std::size_t rank);
// The one axis that `dim` names; none for a tensor of rank 0.
Axes single_axis(const Arguments& args, std::size_t rank);

// One result for each lane. `function` takes a span of T.
template <typename T, typename Function>
Tensor reduce_lanes(const Lanes& lanes, DType result_type, Function function) {
  Tensor result = workspace(result_type, lanes.reduced_shape);
  const auto to = result.mutable_values<decltype(function(std::span<const T>()))>();
  for (std::int64_t i = 0; i < lanes.count; ++i) to[i] = function(lanes.lane<T>(i));
  return finished(result, result_type);
}

// For a function that takes spans of doubles and of int64 alike.
template <typename Function>
Tensor reduce_any(const Lanes& lanes, DType result_type, Function function) {
  return is_floating(lanes.elements.dtype()) ? reduce_lanes<double>(lanes, result_type, function)
                                             : reduce_lanes<std::int64_t>(lanes, result_type, function);
}

// A lane of results for each lane. `function` takes a span of T to read and one to write.
template <typename T, typename Function>
Tensor map_lanes(const Lanes& lanes, DType result_type, Function function) {
  Tensor result = workspace(result_type, lanes.elements.shape());
  const std::span<T> to = result.mutable_values<T>();
  for (std::int64_t i = 0; i < lanes.count && lanes.length > 0; ++i) {
    function(lanes.lane<T>(i), to.subspan(i * lanes.length, lanes.length));
  }
  return lanes.restored(finished(result, result_type));
}

double sum_of(std::span<const double> values);
double mean_of(std::span<const double> values);
double squared_deviations(std::span<const double> values, double mean);
// The final root's exponent is rounded as a scalar argument of a computation in `dtype` is.
double norm_of(std::span<const double> values, double order, DType dtype);
double log_sum_exp(std::span<const double> values);
// With `zero_if_masked`, a lane of nothing but -inf gives zeros instead of NaN. The two spans may be the same.
void softmax_of(std::span<const double> values, std::span<double> result, bool zero_if_masked);

Tensor summed(const Tensor& tensor, const Axes& axes, bool keep_axes = false);
Tensor vector_norm(const Tensor& tensor, const Axes& axes, double order, bool keep_axes);
Tensor log_softmax(const Tensor& tensor, const Axes& axes);

}  // namespace circlet::aten

#pragma once

#include <algorithm>

#include "kernels/reference/circle/activation.h"
#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/fixed_point.h"
#include "kernels/reference/circle/layout.h"

// What the integer kernels share: reading operands from their grids, and putting results on theirs.
namespace circlet::circle {

using Long = std::int64_t;

// Zero points outside 32 bits are damage, and would overflow the kernels' arithmetic.
Long checked_zero_point(const Value& value, std::size_t channel);

// A tensor with one scale.
struct Grid {
  explicit Grid(const Value& value);

  float scale;
  Long zero_point, lowest, highest;
};

inline float input_scale(const Call& call, std::size_t slot) { return Grid(call.input_value(slot)).scale; }
inline float output_scale(const Call& call) { return Grid(call.output_value(0)).scale; }

// An operand's distances from its zero point, after `change`.
template <typename Change>
Tensor centred(const Call& call, std::size_t slot, Change change) {
  const Long zero_point = Grid(call.input_value(slot)).zero_point;
  Tensor steps = Tensor::uninitialized(DType::Int64, call.input(slot).shape());
  steps.assign(call.input(slot));
  for (Long& step : steps.mutable_values<Long>()) step = change(step - zero_point);
  return steps;
}

inline Tensor centred(const Call& call, std::size_t slot) { return centred(call, slot, std::identity()); }

// The operator's plain definition on other operands, without its fused activation.
Tensor run_on(const Definition& definition, Call& call, Tensors inputs);

// Checks the operands as the definition would check real ones, and gives the result's shape.
Shape checked_shape(const Definition& definition, const Call& call);

// The stored integers that the result's type and the activation leave.
std::pair<Long, Long> result_bounds(const Call& call, const Activation& activation);

// The result: rescale(element, its position on the last axis) from the zero point, within the type and the activation.
template <typename Rescale>
Tensor finish(const Call& call, const Tensor& whole_numbers, const Activation& activation, Rescale rescale) {
  const Long zero_point = Grid(call.output_value(0)).zero_point;
  const auto [lowest, highest] = result_bounds(call, activation);
  const Long channels = whole_numbers.rank() == 0 ? 1 : whole_numbers.shape().back();
  const Longs x(whole_numbers);
  Result<Long> y({call.output_value(0).type.dtype, whole_numbers.shape()});
  for (Long row = 0; row < y.size(); row += channels) {
    for (Long c = 0; c < channels; ++c) y[row + c] = std::clamp(rescale(x[row + c], c) + zero_point, lowest, highest);
  }
  return y.finish();
}

Tensor finish(const Call& call, const Tensor& whole_numbers, const Multiplier& multiplier);
// For distances from the result's zero point.
Tensor finish(const Call& call, const Tensor& steps);

}  // namespace circlet::circle

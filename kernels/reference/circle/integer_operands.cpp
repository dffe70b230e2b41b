#include "kernels/reference/circle/integer_operands.h"

#include <cmath>

#include "kernels/reference/circle/evaluation.h"
#include "runtime/ir/quantization.h"

namespace circlet::circle {

Long checked_zero_point(const Value& value, std::size_t channel) {
  const Long zero_point = value.quantization->zero_points.at(channel);
  require(zero_point >= INT32_MIN && zero_point <= INT32_MAX, "'{}' has the zero point {}", value.name, zero_point);
  return zero_point;
}

Grid::Grid(const Value& value)
    : scale(value.quantization->scales[0]),
      zero_point(checked_zero_point(value, 0)),
      lowest(lowest_integer(value.type.dtype)),
      highest(highest_integer(value.type.dtype)) {
  require(value.quantization->scales.size() == 1, "'{}' must have one scale, not {}", value.name,
          value.quantization->scales.size());
  require(scale > 0 && std::isfinite(scale), "'{}' has the scale {}", value.name, scale);
}

Tensor run_on(const Definition& definition, Call& call, Tensors inputs) {
  Call plain(call.graph(), call.node(), std::move(inputs), call.parallel());
  Tensor result = evaluate_unfused(definition, plain)[0];
  call.note_terms(plain.terms());
  return result;
}

Shape checked_shape(const Definition& definition, const Call& call) {
  std::vector<KnownOperand> known;
  for (std::size_t slot = 0; slot < call.inputs().size(); ++slot) {
    const Tensor& input = call.inputs()[slot];
    const bool is_real = input.defined() && is_quantized(call.input_value(slot));
    known.push_back(is_real ? KnownOperand{true, {DType::Float32, input.shape()}}
                            : KnownOperand{input.defined(), input.type(), input});
  }
  const Shape shape = definition.rule(Operands(call.graph(), call.node(), known))[0].shape;
  require_within_limit({call.output_value(0).type.dtype, shape});
  return shape;
}

std::pair<Long, Long> result_bounds(const Call& call, const Activation& activation) {
  if (!activation.is_clamp())
    fail(ErrorKind::Unsupported, "this fused activation is not supported on quantized tensors");
  const Grid grid(call.output_value(0));
  const auto on_grid = [&](double real) {
    const double steps = std::round(static_cast<float>(real) / grid.scale) + static_cast<double>(grid.zero_point);
    return static_cast<Long>(std::clamp(steps, static_cast<double>(grid.lowest), static_cast<double>(grid.highest)));
  };
  return {on_grid(activation.lowest()), on_grid(activation.highest())};
}

Tensor finish(const Call& call, const Tensor& whole_numbers, const Multiplier& multiplier) {
  return finish(call, whole_numbers, Activation(call.node()), [&](Long x, Long) { return multiplier.times(x); });
}

Tensor finish(const Call& call, const Tensor& steps) {
  return finish(call, steps, Activation(call.node()), [](Long x, Long) { return x; });
}

}  // namespace circlet::circle

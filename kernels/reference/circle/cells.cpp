#include "kernels/reference/circle/cells.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/limits.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

bool is_time_major(const Node& node) {
  return node.attributes.get_or("time_major", node.op == "BIDIRECTIONAL_SEQUENCE_LSTM").boolean();
}

// Writes each step's result into `y` from `column` on, and returns the last states.
Tensors run_pass(Call& call, const Pass& pass, Result<double>& y, Long width, Long column) {
  const Shape& shape = call.input(0).shape();
  const bool time_major = shape.size() == 3 && is_time_major(call.node());
  const Long batches = shape[time_major ? 1 : 0], steps = shape.size() == 2 ? 1 : shape[time_major ? 0 : 1];
  const Tensor &first = call.input(pass.input), &second = call.input(pass.second_input.value_or(pass.input));
  const Reals x(first), other(second);
  Tensors last;
  for (const std::size_t slot : pass.states) last.push_back(call.input(slot).widened().clone());
  for (Long batch = 0; batch < batches; ++batch) {
    std::vector<std::span<double>> homes;
    std::vector<Vector> states;
    for (Tensor& state : last) {
      const auto size = static_cast<std::size_t>(state.size() / batches);
      homes.push_back(state.mutable_values<double>().subspan(static_cast<std::size_t>(batch) * size, size));
      states.emplace_back(homes.back().begin(), homes.back().end());
    }
    for (Long done = 0; done < steps; ++done) {
      check_interrupt();
      const Long step = pass.is_backward ? steps - 1 - done : done;
      const Long row = time_major ? step * batches + batch : batch * steps + step;
      pass.step(row_of(x, row, first.shape().back()), row_of(other, row, second.shape().back()), states);
      std::copy(states[0].begin(), states[0].end(), y.data() + row * width + column);
    }
    for (std::size_t i = 0; i < states.size(); ++i) std::copy(states[i].begin(), states[i].end(), homes[i].begin());
  }
  call.note_terms(std::max(call.terms(), (shape.back() + width) * steps));
  return last;
}

}  // namespace

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

Vector row_of(const Reals& all, Long index, Long length) {
  return {all.data() + index * length, all.data() + (index + 1) * length};
}

void add_product(const Call& call, std::size_t slot, const Vector& x, Vector& sum) {
  if (call.input(slot).rank() == 1) {
    const Reals diagonal(call.input(slot));
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += diagonal.data()[i] * x[i];
    return;
  }
  const Matrices weights(call.input(slot));
  dense_product(weights.at(0, std::ssize(sum), std::ssize(x), std::ssize(x)), {x.data(), std::ssize(x), 1, 1},
                sum.data(), 1, DenseUpdate::Accumulate);
}

Vector vector_or_zeros(const Call& call, std::size_t slot, Long length) {
  return call.has_input(slot) ? call.input(slot).to_reals() : Vector(static_cast<std::size_t>(length));
}

void require_shape(const Operands& operands, std::size_t slot, const Shape& shape, bool optional) {
  if (optional && !operands.has(slot)) return;
  operands.require_floating(slot);
  same_shape(operands.shape(slot), shape);
}

Rounding::Rounding(double step, Long zero, DType dtype)
    : scale(step),
      zero_point(static_cast<double>(zero)),
      lowest(static_cast<double>(lowest_integer(dtype))),
      highest(static_cast<double>(highest_integer(dtype))) {
  require(scale > 0 && std::isfinite(scale), "a tensor inside the cell has the scale {}", scale);
}

Rounding::Rounding(const Value& value) {
  if (is_quantized(value))
    *this = {value.quantization->scales[0], value.quantization->zero_points[0], value.type.dtype};
}

double Rounding::stored(double real) const {
  return scale == 0 ? real : std::clamp(std::round(real / scale) + zero_point, lowest, highest);
}

void Rounding::apply(Vector& values) const {
  for (double& value : values) value = real(stored(value));
}

Vector bias_as_added(const Call& call, std::size_t slot, Long length, double implied) {
  Vector bias = vector_or_zeros(call, slot, length);
  if (implied == 0 || !call.has_input(slot)) return bias;
  const Rounding declared(call.input_value(slot));
  for (double& value : bias) value = declared.stored(value) * implied;
  return bias;
}

Long batch_size(const Operands& operands) {
  operands.require_floating(0);
  const bool is_sequence = operands.node().op.find("SEQUENCE") != std::string::npos;
  return operands.shape(0, is_sequence ? 3 : 2)[is_sequence && is_time_major(operands.node()) ? 1 : 0];
}

Types recurrent_types(const Operands& operands, const Integers& widths) {
  const bool merges = widths.size() > own_result_count(operands.node());
  Types types;
  for (const Long width : merges ? Integers{size_sum(widths[0], widths[1])} : widths)
    types.emplace_back(operands.type(0)).shape.back() = width;
  const std::size_t own = types.size();
  for (const std::size_t slot : state_slots(operands.node())) {
    if (operands.node().outputs.size() > own) types.push_back(operands.type(slot));
  }
  return types;
}

Tensors run_passes(Call& call, const Types& types, const std::vector<Pass>& passes) {
  std::vector<Result<double>> own;
  for (std::size_t i = 0; i < own_result_count(call.node()); ++i) own.emplace_back(types[i]);
  Tensors states;
  for (std::size_t i = 0; i < passes.size(); ++i) {
    const std::size_t result = std::min(i, own.size() - 1);
    const Long column = i > result ? call.input(passes[0].states[0]).shape().back() : 0;
    const Tensors last = run_pass(call, passes[i], own[result], types[result].shape.back(), column);
    states.insert(states.end(), last.begin(), last.end());
  }
  Tensors results;
  for (const Result<double>& result : own) results.push_back(result.finish());
  results.insert(results.end(), states.begin(), states.end());
  return results;
}

}  // namespace circlet::circle

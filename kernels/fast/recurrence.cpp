#include "kernels/fast/recurrence.h"

#include <algorithm>

namespace circlet::fast {

Recurrence::Recurrence(const Layer& layer, const float* input_weights, const float* state_weights, WeightStore& store)
    : table_(&loops()),
      layer_(layer),
      of_input_(layer.features, layer.width()),
      of_state_(layer.units, layer.width()),
      packed_(store.take<float>(of_input_.packed_size() + of_state_.packed_size())) {
  of_input_.pack({input_weights, 1, layer.features}, packed_.get());
  of_state_.pack({state_weights, 1, layer.units}, packed_.get() + of_input_.packed_size());
}

void Recurrence::run(const Operands& operands, Scratch& scratch, Parallel& parallel) const {
  const Index batches = layer_.batches, units = layer_.units, width = layer_.width(), rows = layer_.steps * batches;
  float* fed = scratch.take<float>((rows + batches) * width);
  float* recalled = fed + rows * width;
  of_input_.run({operands.in, layer_.features}, rows, packed_.get(), operands.input_bias, {}, fed, width, parallel);
  for (Index step = 0; step < layer_.steps; ++step) {
    of_state_.run({operands.hidden, units}, batches, packed_.get() + of_input_.packed_size(), operands.state_bias, {},
                  recalled, width, parallel);
    for (Index batch = 0; batch < batches; ++batch) {
      const Index row = layer_.time_major ? step * batches + batch : batch * layer_.steps + step;
      float* hidden = operands.hidden + batch * units;
      advance(fed + row * width, recalled + batch * width, hidden,
              layer_.cell == Cell::kLstm ? operands.memory + batch * units : nullptr);
      if (operands.sequence != nullptr) std::copy_n(hidden, units, operands.sequence + row * units);
    }
  }
}

void Recurrence::advance(const float* fed, float* recalled, float* hidden, float* memory) const {
  using enum Binary;
  const Index units = layer_.units;
  const auto gate = [=](Index i) { return recalled + i * units; };
  const auto apply = [&](Unary function, const float* in, float* out, Index gates = 1) {
    table_->map(function, in, out, 0, 1, gates * units);
  };
  const auto combine = [&](Binary operation, const float* a, const float* b, float* out, Index gates = 1) {
    table_->combine(operation, {a, 0, 1}, {b, 0, 1}, {}, out, 0, 1, gates * units);
  };
  combine(kAdd, fed, recalled, recalled, layer_.cell == Cell::kLstm ? 4 : 2);
  apply(Unary::kLogistic, gate(0), gate(0), 2);
  if (layer_.cell == Cell::kGru) {
    combine(kMultiply, gate(1), gate(2), gate(2));
    combine(kAdd, fed + 2 * units, gate(2), gate(2));
    apply(Unary::kTanh, gate(2), gate(2));
    combine(kSubtract, hidden, gate(2), hidden);
    combine(kMultiply, gate(0), hidden, hidden);
    return combine(kAdd, gate(2), hidden, hidden);
  }
  apply(Unary::kTanh, gate(2), gate(2));
  apply(Unary::kLogistic, gate(3), gate(3));
  combine(kMultiply, gate(0), gate(2), gate(2));
  combine(kMultiply, gate(1), memory, memory);
  combine(kAdd, memory, gate(2), memory);
  table_->clamp(layer_.memory, memory, memory, units);
  apply(Unary::kTanh, memory, hidden);
  combine(kMultiply, gate(3), hidden, hidden);
}

}  // namespace circlet::fast

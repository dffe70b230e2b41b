// RNN, GRU and LSTM.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/core/limits.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;
using Function = double (*)(double);

enum Slot { kInput, kWeights, kRecurrence, kBias, kLengths, kHidden, kCell, kPeepholes };

// One direction of a layer. `fed` is a step's input after its weights and bias, and a state is [batch, hidden].
struct Layer {
  const Arguments& args;
  Tensor recurrence, recurrence_bias, peepholes;
  std::vector<Function> activations;

  Whole hidden() const { return recurrence.shape()[1]; }
  Tensor gate(const Tensor& all, Whole which) const {
    return sliced(all, static_cast<int>(all.rank()) - 1, which * hidden(), hidden());
  }
  Tensor recalled(const Tensor& state) const {
    return matrix_product(state, moved_axis(recurrence, 0, 1), args.parallel()) + recurrence_bias;
  }
  Tensor activated(std::size_t which, const Tensor& x) const {
    const double limit = args.real("clip", std::numeric_limits<float>::infinity());
    return map(x, [&](double element) { return activations[which](std::clamp(element, -limit, limit)); });
  }
};

struct Cell {
  Whole gates;
  std::size_t states;
  std::vector<std::string> activations;
  Tensors (*step)(const Layer& layer, const Tensor& fed, const Tensors& state);
};

Tensors plain_step(const Layer& layer, const Tensor& fed, const Tensors& state) {
  return {layer.activated(0, fed + layer.recalled(state[0]))};
}

// The gates are update, reset and hidden.
Tensors gated_step(const Layer& layer, const Tensor& fed, const Tensors& state) {
  const Tensor recalled = layer.recalled(state[0]), sums = fed + recalled;
  const Tensor update = layer.activated(0, layer.gate(sums, 0)), reset = layer.activated(0, layer.gate(sums, 1));
  const Tensor memory = layer.args.flag("linear_before_reset") ? reset * layer.gate(recalled, 2)
                                                               : layer.gate(layer.recalled(reset * state[0]), 2);
  const Tensor fresh = layer.activated(1, layer.gate(fed, 2) + memory);
  return {fresh + update * (state[0] - fresh)};
}

// The gates are input, output, forget and cell.
Tensors memory_step(const Layer& layer, const Tensor& fed, const Tensors& state) {
  const Tensor sums = fed + layer.recalled(state[0]);
  const auto opened = [&](Whole which, const Tensor& cell) {
    const Tensor own = layer.gate(sums, which);
    return layer.activated(0, layer.peepholes.defined() ? own + cell * layer.gate(layer.peepholes, which) : own);
  };
  const Tensor cell = opened(2, state[1]) * state[1] + opened(0, state[1]) * layer.activated(1, layer.gate(sums, 3));
  return {opened(1, cell) * map(cell, layer.activations[2]), cell};
}

std::string direction_of(const Arguments& args) {
  return args.choice("direction", {"forward", "reverse", "bidirectional"});
}

std::vector<Function> activations_of(const Arguments& args, const Cell& cell, std::size_t direction) {
  static const std::map<std::string, Function> known = {{"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
                                                        {"Tanh", std::tanh},
                                                        {"Relu", [](double x) { return x < 0 ? 0 : x; }}};
  const Attribute* given = args.node().attributes.find("activations");
  const std::size_t count = cell.activations.size();
  require(given == nullptr || given->list().size() >= (direction + 1) * count, "it has too few activations");
  std::vector<Function> functions;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string& name = given == nullptr ? cell.activations[i] : given->list()[direction * count + i].string();
    if (!known.contains(name)) refuse("the activation '{}' is not supported", printable(name));
    functions.push_back(known.at(name));
  }
  return functions;
}

Types layer_types(const Arguments& args, const Cell& cell) {
  if (args.flag("input_forget")) refuse("input_forget is not supported");
  require(args.real("clip", 1) > 0, "its clip must be positive");
  require(args.rank(kInput) == 3 && args.rank(kWeights) == 3 && args.rank(kRecurrence) == 3,
          "its input and weights must have rank 3");
  args.require_floating();
  args.require_same_dtype({kInput, kWeights, kRecurrence, kBias, kHidden, kCell, kPeepholes});
  const bool batch_first = args.flag("layout");
  const Whole directions = direction_of(args) == "bidirectional" ? 2 : 1;
  const Whole length = args.shape()[batch_first ? 1 : 0], batch = args.shape()[batch_first ? 0 : 1];
  const Whole hidden = agreed(args.shape(kRecurrence)[2], std::max(args.integer("hidden_size", kDynamic), kDynamic));
  const Whole rows = times(cell.gates, hidden);
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  activations_of(args, cell, directions - 1);
  args.require_shape(kWeights, {directions, rows, args.shape()[2]});
  args.require_shape(kRecurrence, {directions, rows, hidden});
  args.require_shape(kBias, {directions, times(2, rows)});
  args.require_indices(kLengths);
  args.require_shape(kLengths, {batch});
  args.require_shape(kHidden, state);
  args.require_shape(kCell, state);
  args.require_shape(kPeepholes, {directions, times(3, hidden)});
  Types types(1 + cell.states, {args.dtype(), state});
  types[0].shape.insert(types[0].shape.begin() + (batch_first ? 1 : 0), length);
  return types;
}

// Runs one direction, and writes its part of the results. A sequence that has ended keeps its state, and gives zeros.
void run_direction(const Arguments& args, const Cell& cell, Whole direction, const Tensors& results) {
  const bool batch_first = args.flag("layout"), backwards = direction == 1 || direction_of(args) == "reverse";
  const int time = batch_first ? 1 : 0;
  const Whole length = args.shape()[time], batch = args.shape()[1 - time], rows = args.shape(kWeights)[1];
  const auto own = [&](std::size_t slot) { return args.has(slot) ? picked(args[slot], 0, direction) : Tensor(); };
  const Tensor bias = args.has(kBias) ? own(kBias) : Tensor::wide(args.dtype(), {2 * rows});
  const Layer layer{args, own(kRecurrence), sliced(bias, 0, rows, rows), own(kPeepholes),
                    activations_of(args, cell, direction)};
  const Tensor fed =
      matrix_product(args[kInput], moved_axis(own(kWeights), 0, 1), args.parallel()) + sliced(bias, 0, 0, rows);
  Tensors state;
  for (std::size_t i = 0; i < cell.states; ++i) {
    state.push_back(picked(results[1 + i], time, direction));
    if (args.has(kHidden + i)) state[i].assign(picked(args[kHidden + i], time, direction));
  }
  for (Whole count = 0; count < length; ++count) {
    check_interrupt();
    const Whole step = backwards ? length - 1 - count : count;
    const Tensors next = cell.step(layer, picked(fed, time, step), state);
    const Tensor outputs = picked(picked(results[0], time + 1, direction), time, step);
    for (Whole sample = 0; sample < batch; ++sample) {
      const Whole end = args.has(kLengths) ? args[kLengths].integer(sample) : length;
      if (end < 1 || end > length) fail(ErrorKind::Undefined, "a sequence has the length {}, of {} steps", end, length);
      if (step >= end) continue;
      for (std::size_t i = 0; i < cell.states; ++i) picked(state[i], 0, sample).assign(picked(next[i], 0, sample));
      picked(outputs, 0, sample).assign(picked(next[0], 0, sample));
    }
  }
}

Operator layer_of(std::size_t operands, std::string_view attributes, const Cell& cell) {
  const auto compute = [=](const Arguments& args) {
    Tensors results;
    for (std::size_t i = 0; i <= cell.states; ++i) results.push_back(Tensor::wide(args.dtype(), args.result(i).shape));
    for (Whole direction = 0; direction < args.shape(kWeights)[0]; ++direction)
      run_direction(args, cell, direction, results);
    args.note_terms(args.shape(kWeights)[2] + args.shape(kRecurrence)[2]);
    return results;
  };
  return {operands, attributes, Numerics::Sums, [=](const Arguments& args) { return layer_types(args, cell); },
          compute};
}

}  // namespace

void add_recurrent(Operators& table) {
  table["RNN"] = layer_of(6, "activations clip direction hidden_size layout", {1, 1, {"Tanh"}, plain_step});
  table["GRU"] = layer_of(6, "activations clip direction hidden_size layout linear_before_reset",
                          {3, 1, {"Sigmoid", "Tanh"}, gated_step});
  table["LSTM"] = layer_of(8, "activations clip direction hidden_size input_forget layout",
                           {4, 2, {"Sigmoid", "Tanh", "Tanh"}, memory_step});
}

}  // namespace circlet::onnx

// The three LSTM operators. On integers they compute in float, and round and saturate wherever LiteRT's kernel does.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/activation.h"
#include "kernels/reference/circle/cells.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

enum Gate : std::size_t { kInputGate, kForgetGate, kCellGate, kOutputGate };
constexpr std::array kGates{kInputGate, kForgetGate, kCellGate, kOutputGate};
constexpr std::size_t kNone = 1000;  // no operator has this many operands
constexpr std::size_t kSecondInput = 39, kSecondWeights = 40;

// The operands of one direction.
struct Slots {
  std::size_t input, weights, states, norm_factors, second_weights;

  std::size_t of_input(Gate gate) const { return weights + gate; }
  std::size_t of_state(Gate gate) const { return weights + 4 + gate; }
  std::size_t peephole(Gate gate) const {
    return gate == kCellGate ? kNone : weights + 8 + std::min<std::size_t>(gate, 2);
  }
  std::size_t bias(Gate gate) const { return weights + 11 + gate; }
  std::size_t projection() const { return weights + 15; }
  std::size_t projection_bias() const { return weights + 16; }
};

// A second input without weights of its own is what the backward direction reads.
std::vector<Slots> directions(const Node& node) {
  if (node.op != "BIDIRECTIONAL_SEQUENCE_LSTM") return {{0, 1, 18, 20, kNone}};
  const auto has = [&](std::size_t slot) { return slot < node.inputs.size() && node.inputs[slot] != kNoValue; };
  if (has(kSecondWeights + kOutputGate))
    return {{0, 1, 35, kNone, kSecondWeights}, {0, 18, 37, kNone, kSecondWeights + 4}};
  return {{0, 1, 35, kNone, kNone}, {has(kSecondInput) ? kSecondInput : 0, 18, 37, kNone, kNone}};
}

Long features_beside_input(const Operands& operands, std::size_t slot) {
  Shape like = operands.shape(0);
  like.back() = kDynamic;
  require_shape(operands, slot, like);
  return operands.shape(slot).back();
}

// A state holds a row for each of the batch, in any shape.
void require_state(const Operands& operands, std::size_t slot, Long batch, Long size) {
  operands.require_floating(slot);
  const Shape& shape = operands.shape(slot);
  same_size(size_product(shape, 0, shape.size()), size_product(batch, size), "the sizes of a state and of its cells");
}

// Returns the width of the direction's result.
Long check_direction(const Operands& operands, const Slots& slots) {
  const Long batch = batch_size(operands), features = features_beside_input(operands, slots.input);
  const bool is_diagonal = flag_option(operands.node(), "diagonal_recurrent_tensors");
  const Long cells = operands.shape(slots.of_input(kOutputGate), 2)[0];
  const Long outputs = is_diagonal ? cells : operands.shape(slots.of_state(kOutputGate), 2)[1];
  for (const Gate gate : kGates) {
    if (gate == kInputGate && !operands.has(slots.of_input(gate))) continue;  // coupled to the forget gate
    require_shape(operands, slots.of_input(gate), {cells, features});
    require_shape(operands, slots.of_state(gate), is_diagonal ? Shape{cells} : Shape{cells, outputs});
    for (const std::size_t slot : {slots.bias(gate), slots.peephole(gate), slots.norm_factors + gate})
      require_shape(operands, slot, {cells}, true);
    if (slots.second_weights != kNone)
      require_shape(operands, slots.second_weights + gate, {cells, features_beside_input(operands, kSecondInput)});
  }
  require_shape(operands, slots.projection(), {outputs, cells}, cells == outputs);
  require_shape(operands, slots.projection_bias(), {outputs}, true);
  require_state(operands, slots.states, batch, outputs);
  require_state(operands, slots.states + 1, batch, cells);
  if (operands.node().op == "BIDIRECTIONAL_SEQUENCE_LSTM") require_shape(operands, slots.states, {batch, outputs});
  return outputs;
}

Types lstm_rule(const Operands& operands) {
  if (enum_option(operands.node(), "kernel_type", "FULL") != "FULL")
    fail(ErrorKind::Unsupported, "the BASIC kernel, which only the retired TOCO converter wrote, is not supported");
  Integers widths;
  for (const Slots& slots : directions(operands.node())) widths.push_back(check_direction(operands, slots));
  return recurrent_types(operands, widths);
}

void clip(Vector& values, double bound) {
  for (double& value : values) value = bound > 0 ? std::clamp(value, -bound, bound) : value;
}

void normalize(Vector& values, const Reals& factors) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  for (double& value : values) value -= mean;
  const double variance = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factors.data()[i] / std::sqrt(variance + double{1e-8F});
}

class Cell {
 public:
  Cell(const Call& call, const Slots& slots)
      : call_(call),
        slots_(slots),
        is_integer_(is_quantized(call.input_value(0))),
        activation_(is_integer_ ? Node{.attributes = {{"fused_activation_function", "TANH"}}} : call.node()) {
    if (is_integer_) read_grids();
    const Long cells = call.input(slots.of_input(kOutputGate)).shape()[0];
    for (const Gate gate : kGates) {
      constexpr double kNormalizedUnit = 1.0 / 1024;
      const double implied = is_normalized(gate) ? scale_of(slots.norm_factors + gate) * kNormalizedUnit
                                                 : scale_of(0) * scale_of(slots.of_input(gate));
      biases_[gate] = bias_as_added(call, slots.bias(gate), cells, implied);
    }
  }

  void step(const Vector& x, const Vector& second, Vector& output, Vector& cell) const {
    const auto sums = [&](Gate gate) { return gate_sums(gate, x, second, output, cell); };
    const bool is_coupled = !call_.has_input(slots_.of_input(kInputGate));
    const Vector forget = sums(kForgetGate), admit = is_coupled ? Vector() : sums(kInputGate);
    Vector fresh = sums(kCellGate);
    activation_.apply(fresh);
    for (std::size_t i = 0; i < cell.size(); ++i)
      cell[i] = logistic(forget[i]) * cell[i] + logistic(is_coupled ? -forget[i] : admit[i]) * fresh[i];
    clip(cell, real_option(call_.node(), "cell_clip"));
    cell_.apply(cell);

    const Vector emit = sums(kOutputGate);
    Vector hidden = cell;
    activation_.apply(hidden);
    for (std::size_t i = 0; i < hidden.size(); ++i) hidden[i] *= logistic(emit[i]);
    project(std::move(hidden), output);
  }

 private:
  bool is_normalized(Gate gate) const { return call_.has_input(slots_.norm_factors + gate); }
  double scale_of(std::size_t slot) const {
    return is_integer_ && call_.has_input(slot) ? Rounding(call_.input_value(slot)).scale : 0;
  }

  // The file gives the grids of the four gates before their norms, and then that of the hidden values.
  void read_grids() {
    const Attributes& options = call_.node().attributes;
    const Attribute::List scales = options.get_or(kInnerScales, Attribute::List()).list();
    if (scales.size() != kGates.size() + 1) {
      fail(ErrorKind::Unsupported, "an integer LSTM needs the scales of 5 intermediate tensors, not {}", scales.size());
    }
    argument_ = {0x1p-12, 0, DType::Int16};
    for (const Gate gate : kGates)
      sums_[gate] = is_normalized(gate) ? Rounding(scales[gate].real(), 0, DType::Int16) : argument_;
    output_ = Rounding(call_.input_value(slots_.states));
    cell_ = Rounding(call_.input_value(slots_.states + 1));
    // Before a projection LiteRT negates the zero point, which shows where the values saturate.
    const Long zero = std::clamp<Long>(options.at(kInnerZeroPoints).integers().at(kGates.size()), INT16_MIN, INT16_MAX);
    hidden_ = {scales.back().real(), call_.has_input(slots_.projection()) ? -zero : zero,
               call_.input_value(0).type.dtype};
  }

  Vector gate_sums(Gate gate, const Vector& x, const Vector& second, const Vector& output, const Vector& cell) const {
    Vector sum = is_normalized(gate) ? Vector(cell.size()) : biases_[gate];
    const std::pair<std::size_t, const Vector*> terms[] = {{slots_.of_input(gate), &x},
                                                           {slots_.second_weights + gate, &second},
                                                           {slots_.of_state(gate), &output},
                                                           {slots_.peephole(gate), &cell}};
    for (const auto& [weights, operand] : terms) {
      if (!call_.has_input(weights)) continue;
      add_product(call_, weights, *operand, sum);
      sums_[gate].apply(sum);
    }
    if (!is_normalized(gate)) return sum;
    normalize(sum, Reals(call_.input(slots_.norm_factors + gate)));
    std::transform(sum.begin(), sum.end(), biases_[gate].begin(), sum.begin(), std::plus());
    argument_.apply(sum);
    return sum;
  }

  // Without a projection, the hidden values' integers become the state's as they are.
  void project(Vector hidden, Vector& output) const {
    if (!call_.has_input(slots_.projection())) {
      for (std::size_t i = 0; i < output.size(); ++i) output[i] = output_.real(hidden_.stored(hidden[i]));
      return;
    }
    hidden_.apply(hidden);
    output = bias_as_added(call_, slots_.projection_bias(), std::ssize(output),
                           scale_of(slots_.projection()) * hidden_.scale);
    add_product(call_, slots_.projection(), hidden, output);
    // The integer kernel clips the stored integers, zero point and all.
    const double bound = real_option(call_.node(), "proj_clip");
    for (double& value : output) value = output_.stored(value);
    clip(output, output_.scale == 0 ? bound : std::trunc(std::min(bound / output_.scale, output_.highest)));
    for (double& value : output) value = output_.real(value);
  }

  const Call& call_;
  Slots slots_;
  bool is_integer_;
  Activation activation_;
  std::array<Vector, kGates.size()> biases_;
  std::array<Rounding, kGates.size()> sums_;
  Rounding argument_, cell_, hidden_, output_;
};

Tensors lstm(Call& call, const Types& types) {
  std::vector<Pass> passes;
  for (const Slots& slots : directions(call.node())) {
    passes.push_back(
        {.input = slots.input,
         .second_input = slots.second_weights == kNone ? std::nullopt : std::optional(kSecondInput),
         .states = {slots.states, slots.states + 1},
         .is_backward = !passes.empty(),
         .step = [cell = Cell(call, slots)](const Vector& x, const Vector& second, std::vector<Vector>& states) {
           cell.step(x, second, states[0], states[1]);
         }});
  }
  Tensors results = run_passes(call, types, passes);
  if (!is_quantized(call.input_value(0))) return results;
  // The result takes the state's integers as they are.
  const Rounding state(call.input_value(passes[0].states[0])), result(call.output_value(0));
  for (double& value : results[0].mutable_values<double>()) value = result.real(state.stored(value));
  return results;
}

}  // namespace

void define_lstm(Definitions& d) {
  for (const char* op : {"LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"})
    d.add(op, {lstm_rule, lstm});
}

}  // namespace circlet::circle

// The plain RNNs, GRU and SVDF.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/activation.h"
#include "kernels/reference/circle/bias.h"
#include "kernels/reference/circle/cells.h"
#include "runtime/ir/quantization.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

// One direction of an RNN: its input, and then in a row the input's weights, the state's, a bias and the state.
struct RnnSlots {
  std::size_t input, weights;
  std::optional<std::size_t> second_weights;
};
constexpr std::size_t kSecondInput = 9, kSecondWeights = 10;

// A second input without weights of its own is what the backward direction reads.
std::vector<RnnSlots> rnn_directions(const Node& node) {
  if (node.op != "BIDIRECTIONAL_SEQUENCE_RNN") return {{0, 1}};
  const auto has = [&](std::size_t slot) { return slot < node.inputs.size() && node.inputs[slot] != kNoValue; };
  if (has(kSecondWeights)) return {{0, 1, kSecondWeights}, {0, 5, kSecondWeights + 1}};
  return {{0, 1}, {has(kSecondInput) ? kSecondInput : 0, 5}};
}

Types rnn_rule(const Operands& operands) {
  const Long batch = batch_size(operands);
  Shape like_input = operands.shape(0);
  like_input.back() = kDynamic;
  Integers widths;
  for (const RnnSlots& slots : rnn_directions(operands.node())) {
    const Long units = widths.emplace_back(operands.shape(slots.weights, 2)[0]);
    const auto check_input = [&](std::size_t input, std::size_t weights) {
      require_shape(operands, input, like_input);
      require_shape(operands, weights, {units, operands.shape(input).back()});
    };
    check_input(slots.input, slots.weights);
    if (slots.second_weights) check_input(kSecondInput, *slots.second_weights);
    require_shape(operands, slots.weights + 1, {units, units});
    require_shape(operands, slots.weights + 2, {units});
    require_shape(operands, slots.weights + 3, {batch, units});
  }
  return recurrent_types(operands, widths);
}

Tensors rnn(Call& call, const Types& types) {
  const Activation activation(call.node());
  std::vector<Pass> passes;
  for (const RnnSlots& slots : rnn_directions(call.node())) {
    const auto step = [&call, &activation, slots](const Vector& x, const Vector& second, std::vector<Vector>& states) {
      Vector sum = call.input(slots.weights + 2).to_reals();
      add_product(call, slots.weights, x, sum);
      if (slots.second_weights) add_product(call, *slots.second_weights, second, sum);
      add_product(call, slots.weights + 1, states[0], sum);
      activation.apply(sum);
      states[0] = std::move(sum);
    };
    passes.push_back({slots.input,
                      slots.second_weights ? std::optional(kSecondInput) : std::nullopt,
                      {slots.weights + 3},
                      !passes.empty(),
                      step});
  }
  return run_passes(call, types, passes);
}

// The operands are [steps, 1, inputs], the input's weights and bias, the state's weights and bias, and the state,
// although ONE's names for them say otherwise. The weights hold the update, reset and candidate gates in that order.
// The result is the last state.
TensorType gru_rule(const Operands& operands) {
  if (flag_option(operands.node(), "return_sequences") || !Activation(operands.node()).is_none()) {
    fail(ErrorKind::Unsupported, "return_sequences and fused activations are not supported, here or by any runtime");
  }
  const Long units = operands.shape(3, 2)[1], gates = size_product(units, 3);
  require_shape(operands, 0, {kDynamic, 1, kDynamic});
  require_shape(operands, 1, {gates, operands.shape(0)[2]});
  require_shape(operands, 3, {gates, units});
  check_bias(operands, 2, gates);
  check_bias(operands, 4, gates);
  require_shape(operands, 5, {1, units});
  return {operands.dtype(0), {1, 1, units}};
}

Tensor gru(Call& call, const TensorType& type) {
  const Shape& shape = call.input(0).shape();
  const Reals x(call.input(0));
  Vector state = call.input(5).to_reals();
  const std::size_t units = state.size();
  for (Long step = 0; step < shape[0]; ++step) {
    Vector fresh = vector_or_zeros(call, 2, 3 * type.shape[2]), old = vector_or_zeros(call, 4, 3 * type.shape[2]);
    add_product(call, 1, row_of(x, step, shape[2]), fresh);
    add_product(call, 3, state, old);
    for (std::size_t i = 0; i < units; ++i) {
      const double keep = logistic(old[i] + fresh[i]), reset = logistic(old[units + i] + fresh[units + i]);
      state[i] = keep * state[i] + (1 - keep) * std::tanh(reset * old[2 * units + i] + fresh[2 * units + i]);
    }
  }
  call.note_terms((shape[2] + type.shape[2]) * shape[0]);
  Result<double> y(type);
  std::copy(state.begin(), state.end(), y.data());
  return y.finish();
}

// The operands are [batch, inputs], feature weights, time weights, a bias, and each filter's memory.
Types svdf_rule(const Operands& operands) {
  operands.require_floating(0);
  const Shape &x = operands.shape(0, 2), &time = operands.shape(2, 2);
  const Long rank = integer_option(operands.node(), "rank");
  require(rank > 0 && time[0] != 0 && time[1] != 0, "the rank is {} and the time weights are {}", rank,
          shape_text(time));
  const Long units = exact_quotient(time[0], rank);
  require_shape(operands, 1, {time[0], x[1]});
  operands.require_floating(2);
  check_bias(operands, 3, units);
  require_shape(operands, 4, {x[0], size_product(time[0], time[1])});
  return recurrent_types(operands, {units});
}

// LiteRT's integer kernel rounds each feature to the memory's grid, and applies no activation.
Tensors svdf(Call& call, const Types& types) {
  const Long inputs = call.input(0).shape()[1], filters = call.input(2).shape()[0], memory = call.input(2).shape()[1];
  const Long units = types[0].shape[1], rank = filters / units;
  const bool is_integer = is_quantized(call.input_value(0));
  const Rounding kept = is_integer ? Rounding(call.input_value(4)) : Rounding();
  const Vector bias = bias_as_added(call, 3, units, kept.scale * Rounding(call.input_value(2)).scale);
  const Reals x(call.input(0)), time_weights(call.input(2));
  Tensor state = call.input(4).widened().clone();
  Result<double> y(types[0]);
  for (Long batch = 0; batch < types[0].shape[0]; ++batch) {
    Vector features(static_cast<std::size_t>(filters));
    add_product(call, 1, row_of(x, batch, inputs), features);
    kept.apply(features);
    std::copy(bias.begin(), bias.end(), y.data() + batch * units);
    for (Long filter = 0; filter < filters; ++filter) {
      double* recent = state.mutable_values<double>().data() + (batch * filters + filter) * memory;
      *std::shift_left(recent, recent + memory, 1) = features.data()[filter];
      y[batch * units + filter / rank] +=
          std::inner_product(recent, recent + memory, time_weights.data() + filter * memory, 0.0);
    }
  }
  if (!is_integer) Activation(call.node()).apply(y.values());
  call.note_terms(inputs + memory * rank);
  return {y.finish(), state};
}

}  // namespace

void define_recurrent(Definitions& d) {
  for (const char* op : {"RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"})
    d.add(op, {rnn_rule, rnn});
  d.add("GRU", gru_rule, gru);
  d.add("SVDF", {svdf_rule, svdf});
}

}  // namespace circlet::circle

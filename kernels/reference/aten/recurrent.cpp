// RNN, GRU and LSTM, as single cells and as layers.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

struct Weights {
  Tensor input, hidden, input_bias, hidden_bias, projection;
};

Tensor tanh_of(const Tensor& x) {
  return map_real(x, [](double value) { return std::tanh(value); });
}

Tensor gate(const Tensor& gates, std::int64_t index, std::int64_t count) {
  const std::int64_t size = gates.shape().back() / count;
  return narrowed(gates, gates.rank() - 1, index * size, size);
}

// The next state: h, and for an LSTM also c. `from_input` already has its weight and bias applied.
Tensors step(const Arguments& args, const Tensor& from_input, const Tensors& state, const Weights& weights) {
  const Tensor from_hidden = linear(state[0], weights.hidden, weights.hidden_bias, args.parallel());
  require_rank(from_input, 1, 2, "input");
  require_rank(from_hidden, 1, 2, "hx");
  args.note_terms(weights.input.shape().back() + weights.hidden.shape().back());
  if (args.is_operator("gru")) {
    const auto open = [&](std::int64_t i) {
      return map_real(add(gate(from_input, i, 3), gate(from_hidden, i, 3)), sigmoid);
    };
    const Tensor candidate = tanh_of(add(gate(from_input, 2, 3), multiply(open(0), gate(from_hidden, 2, 3))));
    return {add(candidate, multiply(open(1), subtract(state[0], candidate)))};
  }
  const Tensor gates = add(from_input, from_hidden);
  if (args.is_operator("rnn_")) return {args.is_operator("relu") ? maximum(gates, Term::integer(0)) : tanh_of(gates)};
  const auto open = [&](std::int64_t i) { return map_real(gate(gates, i, 4), sigmoid); };
  const Tensor cell = add(multiply(open(1), state[1]), multiply(open(0), tanh_of(gate(gates, 2, 4))));
  const Tensor hidden = multiply(open(3), tanh_of(cell));
  return {weights.projection.defined() ? linear(hidden, weights.projection, {}, args.parallel()) : hidden, cell};
}

Tensors initial_state(const Arguments& args) {
  if (!args.is_operator("lstm")) return {args.tensor("hx")};
  Tensors state = args.tensors("hx");
  require(state.size() == 2 && state[0].defined() && state[1].defined(), "an LSTM's state is two tensors");
  return state;
}

Tensors cell(const Arguments& args) {
  const Weights weights{
      args.tensor("w_ih"), args.tensor("w_hh"), args.optional_tensor("b_ih"), args.optional_tensor("b_hh"), {}};
  return step(args, linear(args.self(), weights.input, weights.input_bias, args.parallel()), initial_state(args),
              weights);
}

// The weights of each layer and direction in turn.
std::vector<Weights> weights_of(const Arguments& args, std::int64_t runs) {
  const Tensors all = args.tensors("params");
  const std::int64_t plain = args.flag("has_biases") ? 4 : 2, each = runs > 0 ? std::ssize(all) / runs : 0;
  require(each * runs == std::ssize(all) && (each == plain || each == plain + 1), "{} weights do not fit the layers",
          all.size());
  std::vector<Weights> result;
  for (const Tensor* own = all.data(); own != all.data() + all.size(); own += each) {
    result.push_back({own[0], own[1], plain == 4 ? own[2] : Tensor(), plain == 4 ? own[3] : Tensor(),
                      each > plain ? own[plain] : Tensor()});
  }
  return result;
}

Tensors layers(const Arguments& args) {
  if (args.flag("train") && args.exact_real("dropout") != 0 && args.integer("num_layers") > 1) {
    fail(ErrorKind::Unsupported, "dropout between layers is random in training mode; export after model.eval()");
  }
  require_rank(args.self(), 3, 3, "input");
  const std::size_t time_axis = args.flag("batch_first") ? 1 : 0;
  const std::int64_t directions = args.flag("bidirectional") ? 2 : 1;
  const std::vector<Weights> weights = weights_of(args, args.integer("num_layers") * directions);
  Tensor sequence = transposed(args.self(), 0, time_axis);
  const std::int64_t length = sequence.shape()[0];
  Tensors states = initial_state(args), outputs;
  for (Tensor& state : states) state = writable_copy(state);

  for (std::int64_t run = 0; run < std::ssize(weights); ++run) {
    const Tensor from_input = linear(sequence, weights[run].input, weights[run].input_bias, args.parallel());
    Tensors state;
    for (const Tensor& all : states) state.push_back(selected(all, 0, run));
    outputs.push_back(Tensor::wide(sequence.dtype(), joined({length}, state[0].shape())));
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t time = run % directions == 0 ? i : length - 1 - i;
      state = step(args, selected(from_input, 0, time), state, weights[run]);
      selected(outputs.back(), 0, time).assign(state[0]);
    }
    for (std::size_t i = 0; i < states.size(); ++i) selected(states[i], 0, run).assign(state[i]);
    if (std::ssize(outputs) == directions) sequence = concatenated(std::exchange(outputs, {}), 2);
  }
  states.insert(states.begin(), transposed(sequence, 0, time_axis));
  return states;
}

}  // namespace

void add_recurrent(Registry& registry) {
  registry.add("gru lstm rnn_relu rnn_tanh", Numerics::Sums, layers);
  registry.add("gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell", Numerics::Sums, cell);
}

}  // namespace circlet::aten

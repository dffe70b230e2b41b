// RNN, GRU and LSTM. A layer is unrolled over a sequence of fixed length, and is a loop over any other.
#include "converter/expression/products.h"
#include "converter/lower/loops.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

struct Cell {
  Expr input_weights, state_weights, input_bias, state_bias, projection;
};

Exprs equal_parts(Expr x, int count) { return split(x, x.rank() - 1, Sizes(count, x.size(-1) / count)); }

// The next hidden state, followed for an LSTM by the next cell state. `fed` is the input after its linear layer.
Exprs advance(const Arguments& args, const Cell& cell, Expr fed, const Exprs& state) {
  const Expr recalled = linear(state[0], cell.state_weights, cell.state_bias);
  if (args.name_has("relu")) return {relu(fed + recalled)};
  if (args.name_has("tanh")) return {tanh(fed + recalled)};
  if (args.name_has("gru")) {
    const Exprs x = equal_parts(fed, 3), h = equal_parts(recalled, 3);
    const Expr fresh = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
    return {fresh + sigmoid(x[1] + h[1]) * (state[0] - fresh)};
  }
  const Exprs gates = equal_parts(fed + recalled, 4);
  const Expr memory = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  const Expr hidden = sigmoid(gates[3]) * tanh(memory);
  return {cell.projection.defined() ? linear(hidden, cell.projection) : hidden, memory};
}

Exprs first_state(Arguments& args) {
  if (!args.name_has("lstm")) return {args.operand("hx")};
  Exprs state = args.operands("hx", args.dtype());
  require(state.size() == 2, "an LSTM has two states, not {}", state.size());
  return state;
}

Exprs single_cell(Arguments& args) {
  const Cell cell{args.operand("w_ih"), args.operand("w_hh"), args.operand("b_ih"), args.operand("b_hh"), {}};
  return advance(args, cell, linear(args.self(), cell.input_weights, cell.input_bias), first_state(args));
}

std::vector<Cell> cells_of(Arguments& args, std::int64_t count) {
  const Exprs all = args.operands("params", args.dtype());
  const bool biased = args.flag("has_biases");
  const std::int64_t fewest = biased ? 4 : 2, group = std::ssize(all) / std::max<std::int64_t>(count, 1);
  require(group * count == std::ssize(all) && (group == fewest || group == fewest + 1),
          "the weights do not fit the layers");
  std::vector<Cell> cells;
  for (std::int64_t start = 0; start < std::ssize(all); start += group) {
    const auto weight = [&](bool present, std::int64_t place) { return present ? all[start + place] : Expr(); };
    cells.push_back({all[start], all[start + 1], weight(biased, 2), weight(biased, 3), weight(group > fewest, fewest)});
  }
  return cells;
}

// These run one direction of a layer. They give the last state, and then the hidden states along the axis `time`.
Exprs unrolled(const Arguments& args, const Cell& cell, Expr fed, Exprs state, int time, bool backwards) {
  constexpr std::int64_t kLongest = 100'000;
  const std::int64_t length = fed.dim(time);
  if (length > kLongest) refuse("a sequence of {} steps is too long to unroll", length);
  Exprs outputs(length);
  for (std::int64_t count = 0; count < length; ++count) {
    const std::int64_t step = backwards ? length - 1 - count : count;
    state = advance(args, cell, pick(fed, time, step), state);
    outputs[step] = state[0];
  }
  state.push_back(stack(outputs, time));
  return state;
}

Exprs looped(Arguments& args, const Cell& cell, Expr fed, Exprs state, int time, bool backwards) {
  state.push_back(broadcast_to(Term(0).like(fed), joined({fed.size(time)}, state[0].sizes())));
  const auto one_step = [&](const Size& count, const Exprs& carried, const Exprs& fixed) {
    const Size step = backwards ? fixed[0].size(time) - 1 - count : count;
    Exprs next = advance(args, {{}, fixed[1], {}, fixed[2], fixed[3]}, pick(fixed[0], time, step), carried);
    next.push_back(with_row(carried.back(), step, next[0]));
    return next;
  };
  state = repeated(args, fed.size(time), state, {fed, cell.state_weights, cell.state_bias, cell.projection}, one_step);
  state.back() = move_axis(state.back(), 0, time);
  return state;
}

Exprs all_layers(Arguments& args) {
  const std::int64_t layers = args.integer("num_layers"), directions = args.flag("bidirectional") ? 2 : 1;
  const bool drops = args.real("dropout") != 0 && layers > 1;
  if (args.flag("train") && drops) refuse("dropout in training mode is random; call eval() before exporting");
  const int time = args.flag("batch_first") ? 1 : 0;
  Expr sequence = args.self();
  const std::vector<Cell> cells = cells_of(args, layers * directions);
  const Exprs initial = first_state(args);
  std::vector<Exprs> finals(initial.size());
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    Exprs both_ways;
    for (std::int64_t way = 0; way < directions; ++way) {
      const Cell& cell = cells[layer * directions + way];
      const Expr fed = linear(sequence, cell.input_weights, cell.input_bias);
      Exprs state;
      for (const Expr all : initial) state.push_back(pick(all, 0, layer * directions + way));
      state = fed.dim(time) == kDynamic ? looped(args, cell, fed, state, time, way == 1)
                                        : unrolled(args, cell, fed, state, time, way == 1);
      both_ways.push_back(state.back());
      for (std::size_t i = 0; i < finals.size(); ++i) finals[i].push_back(state[i]);
    }
    sequence = concatenate(both_ways, 2);
  }
  Exprs results{sequence};
  for (const Exprs& parts : finals) results.push_back(stack(parts, 0));
  return results;
}

}  // namespace

void add_recurrences(Lowerings& table) {
  table.add("lstm.input gru.input rnn_tanh.input rnn_relu.input", all_layers);
  table.add("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", single_cell);
}

}  // namespace circlet::converter

// Recurrent cells. Their state operands give the state at the start of the call, and are not written.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/activation.h"
#include "kernels/reference/circle/bias.h"
#include "kernels/reference/circle/definitions.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;
using Vector = std::vector<double>;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

Vector part(const Reals& all, Long index, Long length) {
  return {all.data() + index * length, all.data() + (index + 1) * length};
}

// sum += weights * x, where the weights are the operand in `slot`.
void add_product(const Call& call, std::size_t slot, const Vector& x, Vector& sum) {
  const Matrices weights(call.input(slot));
  dense_product(weights.at(0, std::ssize(sum), std::ssize(x), std::ssize(x)), {x.data(), std::ssize(x), 1, 1},
                sum.data(), 1, DenseUpdate::Accumulate);
}

Vector vector_or_zeros(const Call& call, std::size_t slot, Long length) {
  return call.has_input(slot) ? call.input(slot).to_reals() : Vector(static_cast<std::size_t>(length));
}

void require_shape(const Operands& operands, std::size_t slot, const Shape& shape, bool optional = false) {
  if (optional && !operands.has(slot)) return;
  operands.require_floating(slot);
  same_shape(operands.shape(slot), shape);
}

void clip(Vector& values, double bound) {
  for (double& value : values) value = bound > 0 ? std::clamp(value, -bound, bound) : value;
}

// UNIDIRECTIONAL_SEQUENCE_LSTM's operands. Those of a gate lie at the kind's first slot plus the gate's number.
enum Gate : std::size_t { kInputGate, kForgetGate, kCellGate, kOutputGate };
constexpr std::size_t kInputWeights = 1, kRecurrentWeights = 5, kBiases = 12, kNormFactors = 20;
constexpr std::size_t kPeepholes[] = {9, 10, SIZE_MAX, 11};
constexpr std::size_t kProjection = 16, kProjectionBias = 17, kOutputState = 18, kCellState = 19;

TensorType lstm_rule(const Operands& operands) {
  if (flag_option(operands.node(), "diagonal_recurrent_tensors")) {
    fail(ErrorKind::Unsupported, "diagonal recurrent weights are not supported");
  }
  operands.require_floating(0);
  const Shape &x = operands.shape(0, 3), &recurrent = operands.shape(kRecurrentWeights + kOutputGate, 2);
  const Long cells = recurrent[0], outputs = recurrent[1],
             batch = x[flag_option(operands.node(), "time_major") ? 1 : 0];
  for (const std::size_t gate : {kInputGate, kForgetGate, kCellGate, kOutputGate}) {
    if (gate == kInputGate && !operands.has(kInputWeights)) continue;  // coupled to the forget gate
    require_shape(operands, kInputWeights + gate, {cells, x[2]});
    require_shape(operands, kRecurrentWeights + gate, {cells, outputs});
    for (const std::size_t slot : {kBiases + gate, kPeepholes[gate], kNormFactors + gate})
      require_shape(operands, slot, {cells}, true);
  }
  require_shape(operands, kProjection, {outputs, cells}, cells == outputs);
  require_shape(operands, kProjectionBias, {outputs}, true);
  require_shape(operands, kOutputState, {batch, outputs});
  require_shape(operands, kCellState, {batch, cells});
  return {operands.dtype(0), {x[0], x[1], outputs}};
}

void normalize(Vector& values, const Reals& factors) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  for (double& value : values) value -= mean;
  const double variance = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factors.data()[i] / std::sqrt(variance + double{1e-8F});
}

Vector lstm_gate(const Call& call, Gate gate, const Vector& x, const Vector& output, const Vector& cell) {
  Vector sum(cell.size());
  add_product(call, kInputWeights + gate, x, sum);
  add_product(call, kRecurrentWeights + gate, output, sum);
  if (call.has_input(kPeepholes[gate])) {
    const Reals peephole(call.input(kPeepholes[gate]));
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += peephole.data()[i] * cell[i];
  }
  if (call.has_input(kNormFactors + gate)) normalize(sum, Reals(call.input(kNormFactors + gate)));
  const Vector bias = vector_or_zeros(call, kBiases + gate, std::ssize(sum));
  for (std::size_t i = 0; i < sum.size(); ++i)
    sum[i] = gate == kCellGate ? sum[i] + bias[i] : logistic(sum[i] + bias[i]);
  return sum;
}

void lstm_step(const Call& call, const Activation& activation, const Vector& x, Vector& output, Vector& cell) {
  const bool is_coupled = !call.has_input(kInputWeights);
  const Vector forget = lstm_gate(call, kForgetGate, x, output, cell);
  const Vector admit = is_coupled ? Vector() : lstm_gate(call, kInputGate, x, output, cell);
  Vector fresh = lstm_gate(call, kCellGate, x, output, cell);
  activation.apply(fresh);
  for (std::size_t i = 0; i < cell.size(); ++i)
    cell[i] = forget[i] * cell[i] + (is_coupled ? 1 - forget[i] : admit[i]) * fresh[i];
  clip(cell, real_option(call.node(), "cell_clip"));

  const Vector emit = lstm_gate(call, kOutputGate, x, output, cell);
  Vector hidden = cell;
  activation.apply(hidden);
  for (std::size_t i = 0; i < hidden.size(); ++i) hidden[i] *= emit[i];
  if (!call.has_input(kProjection)) {
    output = std::move(hidden);
    return;
  }
  output = vector_or_zeros(call, kProjectionBias, std::ssize(output));
  add_product(call, kProjection, hidden, output);
  clip(output, real_option(call.node(), "proj_clip"));
}

Tensor lstm(Call& call, const TensorType& type) {
  const bool time_major = flag_option(call.node(), "time_major");
  const Long steps = type.shape[time_major ? 0 : 1], batches = type.shape[time_major ? 1 : 0], outputs = type.shape[2];
  const Long inputs = call.input(0).shape()[2], cells = call.input(kCellState).shape()[1];
  const Reals x(call.input(0)), first_output(call.input(kOutputState)), first_cell(call.input(kCellState));
  const Activation activation(call.node());
  Result<double> y(type);
  for (Long batch = 0; batch < batches; ++batch) {
    Vector output = part(first_output, batch, outputs), cell = part(first_cell, batch, cells);
    for (Long step = 0; step < steps; ++step) {
      const Long row = time_major ? step * batches + batch : batch * steps + step;
      lstm_step(call, activation, part(x, row, inputs), output, cell);
      std::copy(output.begin(), output.end(), y.data() + row * outputs);
    }
  }
  call.note_terms((inputs + outputs) * steps);
  return y.finish();
}

// The operands are [steps, 1, inputs], the state's weights and bias, the input's weights and bias, and the state. The
// weights hold the update, reset and candidate gates in that order. The result is the last state.
TensorType gru_rule(const Operands& operands) {
  if (flag_option(operands.node(), "return_sequences") || !Activation(operands.node()).is_none()) {
    fail(ErrorKind::Unsupported, "return_sequences and fused activations are not supported, here or by any runtime");
  }
  const Long units = operands.shape(1, 2)[1], gates = size_product(units, 3);
  require_shape(operands, 0, {kDynamic, 1, kDynamic});
  require_shape(operands, 1, {gates, units});
  require_shape(operands, 3, {gates, operands.shape(0)[2]});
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
    Vector old = vector_or_zeros(call, 2, 3 * type.shape[2]), fresh = vector_or_zeros(call, 4, 3 * type.shape[2]);
    add_product(call, 1, state, old);
    add_product(call, 3, part(x, step, shape[2]), fresh);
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
TensorType svdf_rule(const Operands& operands) {
  operands.require_floating(0);
  const Shape &x = operands.shape(0, 2), &time = operands.shape(2, 2);
  const Long rank = integer_option(operands.node(), "rank");
  require(rank > 0 && time[1] != 0, "the rank is {} and the memory {}", rank, time[1]);
  const Long units = exact_quotient(time[0], rank);
  require_shape(operands, 1, {time[0], x[1]});
  operands.require_floating(2);
  check_bias(operands, 3, units);
  require_shape(operands, 4, {x[0], size_product(time[0], time[1])});
  return {operands.dtype(0), {x[0], units}};
}

Tensor svdf(Call& call, const TensorType& type) {
  const Long inputs = call.input(0).shape()[1], filters = call.input(2).shape()[0], memory = call.input(2).shape()[1];
  const Long units = type.shape[1], rank = filters / units;
  const Reals x(call.input(0)), time_weights(call.input(2)), state(call.input(4));
  Result<double> y = start_from_bias(call, 3, type);
  for (Long batch = 0; batch < type.shape[0]; ++batch) {
    Vector features(static_cast<std::size_t>(filters));
    add_product(call, 1, part(x, batch, inputs), features);
    for (Long filter = 0; filter < filters; ++filter) {
      Vector recent = part(state, batch * filters + filter, memory);
      recent.push_back(features.data()[filter]);
      y[batch * units + filter / rank] +=
          std::inner_product(recent.begin() + 1, recent.end(), time_weights.data() + filter * memory, 0.0);
    }
  }
  call.note_terms(inputs + memory * rank);
  return y.finish();
}

}  // namespace

void define_recurrent(Definitions& d) {
  d.add("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_rule, lstm);
  d.add("GRU", gru_rule, gru);
  d.add("SVDF", svdf_rule, svdf);
}

}  // namespace circlet::circle

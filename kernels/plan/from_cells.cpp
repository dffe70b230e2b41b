// Circle's LSTM in its other forms and SVDF, on floats or on integers.

#include <cmath>

#include "kernels/plan/grid.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::plan {
namespace {

const Value& value_of(const CircleNode& n, ValueId id) {
  expect(id != kNoValue);
  return n.t.program().graph().value(id);
}

// The data of a cell is all in floats, or all in integers.
fast::Steps steps_of(const CircleNode& n, ValueId id) {
  if (!is_quantized(value_of(n, n[0]))) {
    expect(value_of(n, id).type.dtype == DType::Float32);
    return {};
  }
  const Grid grid(n, id);
  return {grid.stored, grid.scale};
}

std::vector<double> reals(const CircleNode& n, std::size_t slot) {
  if (n[slot] == kNoValue) return {};
  std::vector<double> all = n.t.content(n[slot]).to_reals();
  if (!is_quantized(value_of(n, n[slot]))) return all;
  const Grid grid(n, n[slot]);
  for (double& one : all) one = (one - grid.stored.zero_point) * grid.scale;
  return all;
}

// Adds the operand's rows to the matrix, and returns their scale.
double append(const CircleNode& n, std::size_t slot, fast::StepMatrix& matrix) {
  const bool has_steps = is_quantized(value_of(n, n[slot]));
  expect(n.t.shape(n[slot]).size() == 2 && (has_steps || !is_quantized(value_of(n, n[0]))));
  const double scale = has_steps ? Grid(n, n[slot]).scale : 1;
  for (const double weight : reals(n, slot)) matrix.counts.push_back(static_cast<float>(weight / scale));
  matrix.scales.insert(matrix.scales.end(), static_cast<std::size_t>(n.t.shape(n[slot])[0]), scale);
  return scale;
}

// An integer kernel adds the stored bias to sums of the scale `implied`, whichever scale the file gives it.
std::vector<double> bias_of(const CircleNode& n, std::size_t slot, std::int64_t count, double implied) {
  if (n[slot] == kNoValue) return std::vector<double>(static_cast<std::size_t>(count));
  if (!is_quantized(value_of(n, n[0]))) return reals(n, slot);
  expect(is_quantized(value_of(n, n[slot])) && value_of(n, n[slot]).quantization->scales.size() == 1);
  std::vector<double> bias = n.t.content(n[slot]).to_reals();
  for (double& one : bias) one *= implied;
  return bias;
}

constexpr std::size_t kOfInput = 1, kOfState = 5, kPeepholes = 9, kBiases = 12, kProjection = 16, kOutput = 18,
                      kMemory = 19, kNorms = 20;

// The file has the grids of the gates before their norms, and then that of the hidden values.
void read_inner_grids(const CircleNode& n, fast::GeneralLstm::Layer& layer) {
  const Attribute::List scales = n.node.attributes.get_or(kInnerScales, Attribute::List()).list();
  const auto on = [&](fast::Stored stored, std::size_t which) {
    expect(scales.size() == 5 && scales[which].real() > 0 && std::isfinite(scales[which].real()));
    return fast::Steps{stored, scales[which].real()};
  };
  const fast::Stored wide{fast::IntegerType::kInt16, 0, INT16_MIN, INT16_MAX};
  layer.arguments = {wide, 0x1p-12};
  for (std::size_t gate = 0; gate < 4; ++gate)
    layer.gates[gate].sums = n[kNorms + gate] != kNoValue ? on(wide, gate) : layer.arguments;
  layer.hidden = on(*layer.in.stored, 4);
  const std::int64_t zero = n.node.attributes.at(kInnerZeroPoints).integers().at(4);
  expect(zero >= INT16_MIN && zero <= INT16_MAX && layer.in.stored->type == layer.output.stored->type);
  // Before a projection LiteRT negates the zero point.
  layer.hidden.stored->zero_point = static_cast<std::int32_t>(n[kProjection] != kNoValue ? -zero : zero);
}

void read_gate(const CircleNode& n, std::size_t which, fast::GeneralLstm::Layer& layer) {
  // A coupled gate is never opened, but holds its place among the rows.
  const std::size_t weights = which == 0 && layer.is_coupled ? 1 : which;
  const double scale = append(n, kOfInput + weights, layer.of_input);
  append(n, kOfState + weights, layer.of_state);
  fast::GeneralLstm::Gate& gate = layer.gates[which];
  if (which != 2) gate.peephole = reals(n, kPeepholes + std::min<std::size_t>(which, 2));
  gate.norm = reals(n, kNorms + which);
  const bool has_own_unit = !gate.norm.empty() && layer.in.stored;
  gate.bias = bias_of(n, kBiases + which, layer.cells,
                      has_own_unit ? Grid(n, n[kNorms + which]).scale / 1024.0 : layer.in.scale * scale);
}

}  // namespace

Operation general_lstm(const CircleNode& n) {
  const Shape sizes = n.t.shape(n[0]);
  fast::GeneralLstm::Layer layer{.features = sizes.back(),
                                 .cells = n.t.shape(n[kOfInput + 3])[0],
                                 .outputs = n.t.ruled_shape(0).back(),
                                 .time_major = sizes.size() == 3 && n.flag("time_major"),
                                 .is_coupled = n[kOfInput] == kNoValue,
                                 .in = steps_of(n, n[0]),
                                 .memory = steps_of(n, n[kMemory]),
                                 .output = steps_of(n, n[kOutput])};
  layer.batches = sizes[layer.time_major ? 1 : 0];
  layer.steps = element_count(sizes) / layer.batches / layer.features;
  expect(n.node.outputs.size() == 3 && n.result().type.dtype == n.t.type(n[kOutput]).dtype);
  expect(layer.in.stored || n.name("fused_activation_function", "NONE") == "TANH");
  if (layer.in.stored) read_inner_grids(n, layer);
  for (std::size_t gate = 0; gate < 4; ++gate) read_gate(n, gate, layer);
  if (n[kProjection] != kNoValue) {
    const double scale = append(n, kProjection, layer.projection);
    layer.projection_bias = bias_of(n, kProjection + 1, layer.outputs, scale * layer.hidden.scale);
  }
  const auto limit = [](double given) { return given > 0 ? given : HUGE_VAL; };
  const double bound = n.real("proj_clip");
  layer.memory_limit = limit(n.real("cell_clip"));
  layer.output_limit =
      limit(layer.output.stored ? std::trunc(std::min<double>(bound / layer.output.scale, layer.output.stored->high))
                                : bound);
  expect(layer.of_input.is_exact_on(layer.in) && layer.of_state.is_exact_on(layer.output) &&
         layer.projection.is_exact_on(layer.hidden));
  return {.work = RecurInGeneral{std::move(layer)},
          .operands = {n[0], n[kOutput], n[kMemory]},
          .type = {n.result().type.dtype, n.t.ruled_shape(0)},
          .further_types = {n.t.type(n[kOutput]), n.t.type(n[kMemory])}};
}

// LiteRT's integer kernel applies no activation.
Operation svdf(const CircleNode& n) {
  fast::Svdf::Layer layer{.batches = n.t.shape(n[0])[0],
                          .features = n.t.shape(n[0])[1],
                          .rank = n.integer("rank"),
                          .length = n.t.shape(n[2])[1],
                          .in = steps_of(n, n[0]),
                          .memory = steps_of(n, n[4]),
                          .output = steps_of(n, n.node.outputs[0])};
  append(n, 1, layer.of_input);
  const double scale = append(n, 2, layer.of_time);
  layer.bias = bias_of(n, 3, n.t.ruled_shape(0)[1], layer.memory.scale * scale);
  if (!layer.in.stored) layer.clamp = n.activation();
  expect(n.node.outputs.size() == 2 && layer.of_input.is_exact_on(layer.in));
  return {.work = FilterInTime{std::move(layer)},
          .operands = {n[0], n[4]},
          .type = {n.result().type.dtype, n.t.ruled_shape(0)},
          .further_types = {n.t.type(n[4])}};
}

}  // namespace circlet::plan

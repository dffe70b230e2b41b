#include <algorithm>
#include <cmath>

#include "converter/expression/grid_values.h"
#include "converter/passes/operator_traits.h"
#include "converter/passes/passes.h"
#include "runtime/ir/target_check.h"

namespace circlet::converter {
namespace {

// The quantized value that a DEQUANTIZE turns into `x`; undefined if there is none.
Expr stored_form(Expr x) {
  const Node* node = x.made_by("DEQUANTIZE");
  return node == nullptr ? Expr() : x.builder().input(*node, 0);
}

bool same_grid(Expr a, Expr b) { return a.dtype() == b.dtype() && a.value().quantization == b.value().quantization; }

Expr on_grid_of(Expr model, Expr x) {
  x.builder().editor().value(x.id()).quantization = model.value().quantization;
  return x;
}

// Moves DEQUANTIZE past an operator that only moves elements.
void sink_dequantize(Builder& builder, NodeId id) {
  const Node& node = builder.editor().node(id);
  Exprs inputs = builder.inputs(node);
  const Expr stored = inputs[0] = stored_form(inputs[0]);
  if (!stored.defined() || stored.is_constant() || has_activation(node)) return;
  builder.rewrite(id);
  // The padding of a max pool need only lose to every element, as the lowest integer does.
  if (node.op == "PADV2") {
    const NodeId reader = builder.editor().only_reader(node.outputs[0]);
    const bool is_lowest = inputs[2].is_all(-kInfinity) || inputs[2].is_all(-highest_real(DType::Float32));
    if (!is_lowest || reader == kNoNode || builder.editor().node(reader).op != "MAX_POOL_2D") return;
    inputs[2] = on_grid_of(stored, builder.integer(stored.dtype(), lowest_integer(stored.dtype())));
  }
  const TensorType real = builder.editor().value(node.outputs[0]).type;
  const Expr moved = on_grid_of(stored, emit_like(builder, node, inputs, {{stored.dtype(), real.shape}}).front());
  builder.replace(id, {builder.emit_as(real, "DEQUANTIZE", {moved})});
}

// The bias in units of the input's scale times the weights'. Undefined if it does not fit.
Expr quantized_bias(Expr bias, Expr input, Expr weights) {
  const Expr stored = stored_form(bias);
  if (!(stored.defined() ? stored : bias).is_constant()) return {};
  const auto entry = [](const auto& list, std::size_t i) { return list[list.size() == 1 ? 0 : i]; };
  std::vector<double> values = (stored.defined() ? stored : bias).constant().to_reals();
  for (std::size_t i = 0; stored.defined() && i < values.size(); ++i) {
    const Quantization& own = *stored.value().quantization;
    values[i] = (values[i] - static_cast<double>(entry(own.zero_points, i))) * entry(own.scales, i);
  }
  Quantization grid{.scales = weights.value().quantization->scales};
  for (float& scale : grid.scales) scale *= input.value().quantization->scales.front();
  grid.zero_points.assign(grid.scales.size(), 0);
  Integers steps;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double count = std::round(values[i] / entry(grid.scales, i));
    if (!(std::abs(count) < 0x1p30)) return {};
    steps.push_back(static_cast<std::int64_t>(count));
  }
  const DType dtype = input.dtype() == DType::Int16 ? DType::Int64 : DType::Int32;
  const Expr result = bias.builder().constant(Tensor::of_integers(dtype, bias.shape(), steps));
  bias.builder().editor().value(result.id()).quantization = grid;
  return result;
}

std::optional<Exprs> integer_operands(Builder& builder, const Node& node, const WeightedSlots& slots, Expr result) {
  Exprs operands = builder.inputs(node);
  const Expr input = operands[slots.data] = stored_form(operands[slots.data]);
  const Expr weights = operands[WeightedSlots::kWeights] = stored_form(operands[WeightedSlots::kWeights]);
  if (!input.defined() || !weights.defined() || !weights.is_constant() || input.is_constant()) return std::nullopt;
  if (input.dtype() != result.dtype() || weights.dtype() != result.dtype()) return std::nullopt;
  const Quantization grid = *weights.value().quantization;
  const bool is_symmetric = grid.zero_points == Integers(grid.zero_points.size(), 0);
  if (weights.dtype() != DType::UInt8 && !is_symmetric) return std::nullopt;
  if (grid.scales.size() > 1 && grid.axis != static_cast<std::int32_t>(slots.channel_axis)) return std::nullopt;
  if (!operands[slots.bias].defined()) return operands;
  operands[slots.bias] = quantized_bias(operands[slots.bias], input, weights);
  return operands[slots.bias].defined() ? std::optional(operands) : std::nullopt;
}

// The operands with which the node gives `result` as an integer operator, if the runtimes have one for that.
std::optional<Exprs> integer_operands(Builder& builder, const Node& node, Expr result) {
  const Quantization& grid = *result.value().quantization;
  if (result.dtype() == DType::Int16 && grid.zero_points.front() != 0) return std::nullopt;
  const CircleOperator& row = circle_operator(node.op);
  if (!row.quantized.folds) return std::nullopt;
  if (row.operands.weighted) return integer_operands(builder, node, *row.operands.weighted, result);
  Exprs operands = builder.inputs(node);
  for (const std::size_t slot : data_slots(node)) {
    const Expr stored = operands[slot] = stored_form(operands[slot]);
    if (!stored.defined() || stored.dtype() != result.dtype()) return std::nullopt;
    const Quantization& own = *stored.value().quantization;
    if (own.scales.size() != 1 || (stored.dtype() == DType::Int16 && own.zero_points.front() != 0)) return std::nullopt;
    if (row.quantized.may_rescale && !same_grid(stored, result)) return std::nullopt;
  }
  return operands;
}

void fold_quantize(Builder& builder, NodeId id) {
  GraphEditor& editor = builder.editor();
  const Node& quantize = editor.node(id);
  const Expr result = builder.at(quantize.outputs[0]);
  Expr real = builder.input(quantize, 0);
  if (stored_form(real).defined() && same_grid(stored_form(real), result))
    return builder.replace(id, {stored_form(real)});

  // Rearrangements between the operator and the QUANTIZE are made on the integers.
  std::vector<const Node*> moves;
  const auto sole_maker = [&] {
    const NodeId maker = editor.producer(real.id());
    return maker == kNoNode || editor.only_reader(real.id()) == kNoNode ? nullptr : &editor.node(maker);
  };
  const Node* node = sole_maker();
  for (; node != nullptr && is_one_of(*node, {"TRANSPOSE", "RESHAPE", "STRIDED_SLICE"}); node = sole_maker()) {
    moves.push_back(node);
    real = builder.input(*node, 0);
  }
  const std::optional<Exprs> operands = node == nullptr ? std::nullopt : integer_operands(builder, *node, result);
  if (!operands) return;
  const auto again = [&](const Node& step, const Exprs& inputs) {
    builder.work_on(&step, Position::before(id));
    return on_grid_of(result,
                      emit_like(builder, step, inputs, {{result.dtype(), builder.at(step.outputs[0]).shape()}})[0]);
  };
  Expr stored = again(*node, *operands);
  editor.absorb(editor.producer(stored.id()), quantize);
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
    Exprs inputs = builder.inputs(**move);
    inputs[0] = stored;
    stored = again(**move, inputs);
  }
  builder.replace(id, {stored});
}

}  // namespace

void simulate_quantization(GraphEditor& editor, Target target) {
  editor.begin_pass("simulate_quantization");
  Builder builder(editor);
  const std::vector<NodeId> nodes = editor.nodes();
  const auto is_refused = [&](NodeId id) {
    const Node& node = editor.node(id);
    return circle_operator(node.op).quantized.scales == Scales::Crossed && target_refusal(target, editor.graph(), node);
  };
  if (std::none_of(nodes.begin(), nodes.end(), is_refused)) return;
  for (const NodeId id : nodes) {
    if (editor.node(id).op != "DEQUANTIZE") continue;
    const Expr stored = builder.input(editor.node(id), 0);
    const Quantization grid = *stored.value().quantization;
    builder.rewrite(id);
    if (stored.is_constant()) {
      builder.replace(id, {builder.constant(floats_of(stored.constant(), grid))});
    } else if (const Node* quantize = stored.made_by("QUANTIZE")) {
      const std::int64_t zero = grid.zero_points.front();
      const Expr steps = round_even(builder.input(*quantize, 0) * (1.0F / grid.scales.front()));
      const Expr kept = clamp(steps, lowest_integer(stored.dtype()) - zero, highest_integer(stored.dtype()) - zero);
      builder.replace(id, {kept * grid.scales.front()});
    }
  }
}

void fold_quantization(GraphEditor& editor) {
  editor.begin_pass("fold_quantization");
  Builder builder(editor);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    if (editor.is_erased(id)) continue;
    if (is_one_of(node, {"TRANSPOSE", "RESHAPE", "PAD", "PADV2", "STRIDED_SLICE", "MAX_POOL_2D"}))
      sink_dequantize(builder, id);
    if (node.op == "QUANTIZE") fold_quantize(builder, id);
  }
}

}  // namespace circlet::converter

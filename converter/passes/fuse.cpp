#include <algorithm>
#include <cmath>

#include "converter/expression/weights.h"
#include "converter/passes/operator_traits.h"
#include "converter/passes/passes.h"

namespace circlet::converter {
namespace {

// The node whose result reaches this one's first operand and nothing else, perhaps through a RESHAPE that keeps the
// channels.
NodeId sole_source(Builder& builder, NodeId id) {
  const GraphEditor& editor = builder.editor();
  Expr value = builder.input(editor.node(id), 0);
  if (value.dtype() != DType::Float32 || editor.only_reader(value.id()) != id) return kNoNode;
  if (const Node* reshaping = value.made_by("RESHAPE")) {
    const Expr inner = builder.input(*reshaping, 0);
    if (inner.rank() == 0 || value.rank() == 0 || inner.dim(-1) != value.dim(-1)) return kNoNode;
    if (editor.only_reader(inner.id()) == kNoNode) return kNoNode;
    value = inner;
  }
  const NodeId source = editor.producer(value.id());
  return source == kNoNode || has_activation(editor.node(source)) ? kNoNode : source;
}

// The source has taken over the node's work.
void retire(Builder& builder, NodeId id, NodeId source, Place place = Place::here()) {
  GraphEditor& editor = builder.editor();
  const Node& node = editor.node(id);
  editor.absorb(source, node, place);
  editor.value(editor.node(source).outputs[0]).name.clear();
  editor.value(node.inputs[0]).name.clear();
  builder.replace(id, {builder.input(node, 0)});
}

// One finite number for each channel, if that is all that the constant holds.
std::optional<std::vector<float>> by_channel(Expr constant, Expr data) {
  if (!constant.is_constant() || constant.rank() > data.rank() || data.dim(-1) <= 0) return std::nullopt;
  const Tensor content = constant.constant();
  if (content.size() != 1 && (content.size() != data.dim(-1) || constant.dim(-1) != data.dim(-1))) return std::nullopt;
  const std::vector<double> numbers = content.to_reals();
  if (!std::all_of(numbers.begin(), numbers.end(), [](double number) { return std::isfinite(number); })) return {};
  std::vector<float> values(numbers.begin(), numbers.end());
  values.resize(data.dim(-1), float{values.front()});
  return values;
}

void fold_affine(Builder& builder, NodeId id) {
  GraphEditor& editor = builder.editor();
  const Node& node = editor.node(id);
  const NodeId source = sole_source(builder, id);
  const std::optional<WeightedSlots> slots = source == kNoNode ? std::nullopt : weighted_slots(editor.node(source));
  if (!slots) return;
  const Expr weights = builder.input(editor.node(source), WeightedSlots::kWeights);
  const Expr bias = builder.input(editor.node(source), slots->bias);
  const std::optional<std::vector<float>> numbers = by_channel(builder.input(node, 1), builder.input(node, 0));
  if (!numbers || (bias.defined() && !bias.is_constant())) return;
  const auto replace = [&](std::size_t slot, Expr old_value, Tensor content) {
    editor.set_input(source, slot,
                     editor.add_constant(std::move(content), old_value.defined() ? old_value.value().name : ""));
  };
  if (node.op == "MUL") {
    // Scaling shared weights would store them twice, and scaling small ones would widen them.
    if (!weights.is_constant() || weights.constant().encoding() != nullptr ||
        editor.only_reader(weights.id()) != source)
      return;
    replace(WeightedSlots::kWeights, weights, scaled_along(weights.constant(), slots->channel_axis, *numbers));
    if (bias.defined()) replace(slots->bias, bias, scaled_along(bias.constant(), 0, *numbers));
  } else {
    std::vector<double> sums = bias.defined() ? bias.constant().to_reals() : std::vector<double>(numbers->size());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += node.op == "ADD" ? (*numbers)[i] : -(*numbers)[i];
    replace(slots->bias, bias, Tensor::of_reals(DType::Float32, {std::ssize(sums)}, sums));
  }
  retire(builder, id, source);
}

void fuse_activation(Builder& builder, NodeId id) {
  GraphEditor& editor = builder.editor();
  const NodeId source = sole_source(builder, id);
  if (source == kNoNode || !circle_operator(editor.node(source).op).operands.fuses) return;
  editor.set_attribute(source, "fused_activation_function", editor.node(id).op);
  retire(builder, id, source);
}

}  // namespace

void fuse(GraphEditor& editor) {
  editor.begin_pass("fuse");
  Builder builder(editor);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    if (is_one_of(node, {"MUL", "ADD", "SUB"})) fold_affine(builder, id);
    if (is_one_of(node, {"RELU", "RELU6"})) fuse_activation(builder, id);
  }
}

}  // namespace circlet::converter

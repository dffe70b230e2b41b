#include "converter/passes/relayout.h"

#include <algorithm>

namespace circlet::converter {
namespace {

std::optional<std::size_t> axes_slot(const Node& node) { return circle_operator(node.op).operands.axes; }

// The operands that have an entry for each axis.
std::vector<std::size_t> per_axis_slots(const Node& node) {
  if (node.op == "STRIDED_SLICE") return {1, 2, 3};
  if (is_in(Family::Pads, node) || node.op == "TILE") return {1};
  return {};
}

Expr in_order(Expr x, const Axes& order) {
  if (x.is_static() && element_count(x.shape()) == 1) return x.rank() < std::ssize(order) ? x : transpose(x, order);
  x = with_rank(x, static_cast<int>(order.size()));
  const Node* earlier = x.made_by("TRANSPOSE");
  if (earlier == nullptr) return transpose(x, order);
  return transpose(x.builder().input(*earlier, 0), permuted(order_of(x.builder(), *earlier), order));
}

}  // namespace

std::vector<std::size_t> layout_slots(const Node& node) {
  if (node.op == "SELECT_V2") return {0, 1, 2};
  return node.op == "PADV2" ? std::vector<std::size_t>{0} : data_slots(node);
}

std::optional<int> flexible_rank(Builder& builder, const Node& node) {
  if (node.op == "DEQUANTIZE" && builder.input(node, 0).is_constant()) return std::nullopt;
  if (is_in(Family::Unary, node) || is_in(Family::Broadcasts, node) || node.op == "CONCATENATION")
    return builder.at(node.outputs[0]).rank();
  if (node.op == "STRIDED_SLICE" && node.attributes.get_or("shrink_axis_mask", 0).integer() != 0) return std::nullopt;
  if (node.op == "GATHER" ? builder.input(node, 1).rank() != 1 : !axes_slot(node) && per_axis_slots(node).empty()) {
    return std::nullopt;
  }
  return builder.input(node, data_slots(node)[0]).rank();
}

std::optional<Axes> order_after_reduction(Builder& builder, const Node& node, const Axes& order) {
  if (!is_in(Family::Reduces, node) || node.attributes.get_or("keep_dims", false).boolean()) return std::nullopt;
  const Axes reduced = builder.input(node, 1).constant().to_integers();
  Axes kept;
  for (const std::int64_t axis : order) {
    const auto dropped_before = std::count_if(reduced.begin(), reduced.end(), [&](auto other) { return other < axis; });
    if (!contains(reduced, axis)) kept.push_back(axis - dropped_before);
  }
  return kept;
}

void relayout(Builder& builder, NodeId id, const Axes& order) {
  const Node& node = builder.editor().node(id);
  const Axes new_position = inverse_order(order);
  builder.rewrite(id);
  Exprs inputs = builder.inputs(node);
  Attributes options = node.attributes;
  for (const std::size_t slot : layout_slots(node)) inputs[slot] = in_order(inputs[slot], order);
  for (const std::size_t slot : per_axis_slots(node)) inputs[slot] = gather(inputs[slot], 0, builder.integers(order));
  if (const std::optional<std::size_t> slot = axes_slot(node)) {
    Axes axes = permuted(new_position, inputs[*slot].constant().to_integers());
    std::sort(axes.begin(), axes.end());
    inputs[*slot] = reshape(builder.integers(axes), inputs[*slot].sizes());
  }
  if (const Attribute* axis = node.attributes.find("axis")) options.set("axis", new_position.at(axis->integer()));

  const Axes result_order = order_after_reduction(builder, node, order).value_or(order);
  std::vector<TensorType> types;
  for (const ValueId output : node.outputs) {
    types.push_back({builder.at(output).dtype(), permuted(builder.at(output).shape(), result_order)});
  }
  Exprs results = builder.emit_many_as(std::move(types), node.op, inputs, std::move(options));
  for (std::size_t slot = 0; slot < results.size(); ++slot) {
    const Value old_value = builder.editor().value(node.outputs[slot]);
    Value& moved = builder.editor().value(results[slot].id());
    moved.quantization = old_value.quantization;
    if (!old_value.name.empty()) moved.name = old_value.name + "/transposed";
    results[slot] = transpose(results[slot], inverse_order(result_order));
    builder.editor().value(results[slot].id()).quantization = old_value.quantization;
  }
  builder.replace(id, results);
}

}  // namespace circlet::converter

#include <algorithm>

#include "converter/passes/operator_traits.h"
#include "converter/passes/passes.h"

namespace circlet::converter {
namespace {

// Makes the node read what the producer of one of its operands reads.
void bypass(GraphEditor& editor, NodeId id, std::size_t slot, Place place = Place::here()) {
  const NodeId skipped = editor.producer(editor.node(id).inputs[slot]);
  editor.set_input(id, slot, editor.node(skipped).inputs[0]);
  editor.erase_if_unused(skipped);
  if (editor.is_erased(skipped)) editor.absorb(id, editor.node(skipped), place);
}

bool certainly_equal(const Shape& a, const Shape& b) { return a == b && std::count(a.begin(), a.end(), kDynamic) <= 1; }

void merge_reshapes_at(Builder& builder, NodeId id) {
  const Node& node = builder.editor().node(id);
  if (builder.input(node, 0).made_by("RESHAPE") != nullptr) bypass(builder.editor(), id, 0);
  const Expr input = builder.input(node, 0);
  if (certainly_equal(input.shape(), builder.at(node.outputs[0]).shape())) builder.replace(id, {input});
}

// FULLY_CONNECTED takes any rank, so it needs no flattening before it that is undone after it.
void unflatten_product(Builder& builder, NodeId id) {
  GraphEditor& editor = builder.editor();
  const Expr flat = builder.input(editor.node(id), 0), result = builder.at(editor.node(id).outputs[0]);
  const Node* product = flat.made_by("FULLY_CONNECTED");
  if (product == nullptr || editor.only_reader(flat.id()) != id || flat.value().quantization) return;
  const Node* flattening = builder.input(*product, 0).made_by("RESHAPE");
  if (flattening == nullptr) return;
  Exprs operands = builder.inputs(*product);
  operands[0] = builder.input(*flattening, 0);
  Shape shape = operands[0].shape();
  if (shape.size() < 2 || shape.size() > 4 || shape.back() != operands[1].dim(1)) return;
  shape.back() = flat.dim(-1);
  if (!certainly_equal(shape, result.shape())) return;
  builder.work_on(product, Position::before(id));
  Attributes options = product->attributes;
  options.set("keep_num_dims", shape.size() > 2);
  builder.replace(id, {builder.emit_as(result.value().type, product->op, operands, options)});
}

// Two slices along different axes become one.
void merge_slices(Builder& builder, NodeId id) {
  GraphEditor& editor = builder.editor();
  const Node& node = editor.node(id);
  const Expr between = builder.input(node, 0);
  const Node* earlier = between.made_by("STRIDED_SLICE");
  if (earlier == nullptr || editor.only_reader(between.id()) != id || !between.is_static()) return;
  const Expr input = builder.input(*earlier, 0);
  if (input.rank() != between.rank()) return;
  std::vector<Integers> merged;
  for (std::size_t slot = 1; slot <= 3; ++slot) {
    if (!builder.input(node, slot).is_constant() || !builder.input(*earlier, slot).is_constant()) return;
    merged.push_back(builder.input(node, slot).constant().to_integers());
  }
  const std::int64_t shrink = node.attributes.get_or("shrink_axis_mask", 0).integer();
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (input.dim(axis) == between.dim(axis)) continue;
    const bool takes_all = merged[0][axis] == 0 && merged[1][axis] >= between.dim(axis) && merged[2][axis] == 1;
    if (!takes_all || (shrink >> axis & 1) != 0) return;
    for (std::size_t slot = 1; slot <= 3; ++slot)
      merged[slot - 1][axis] = builder.input(*earlier, slot).constant().integer(axis);
  }
  for (std::size_t slot = 1; slot <= 3; ++slot) editor.set_input(id, slot, builder.integers(merged[slot - 1]).id());
  bypass(editor, id, 0);
}

void use_adjoint(Builder& builder, NodeId id) {
  GraphEditor& editor = builder.editor();
  const Node& node = editor.node(id);
  const Expr right = builder.input(node, 1);
  const Node* transposition = right.made_by("TRANSPOSE");
  if (transposition == nullptr) return;
  Axes order = order_of(builder, *transposition);
  std::swap(order[order.size() - 1], order[order.size() - 2]);
  if (order != axis_range(0, right.rank())) return;
  editor.set_attribute(id, "adjoint_rhs", !node.attributes.get_or("adjoint_rhs", false).boolean());
  bypass(editor, id, 1);
}

void drop_broadcasts(Builder& builder, NodeId id) {
  const Node& node = builder.editor().node(id);
  const Expr result = builder.at(node.outputs[0]);
  if (result.rank() > 4 || !result.is_static()) return;
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Node* broadcast = builder.input(node, slot).made_by("BROADCAST_TO");
    if (broadcast == nullptr) continue;
    Exprs operands = builder.inputs(node);
    operands[slot] = builder.input(*broadcast, 0);
    if (!std::all_of(operands.begin(), operands.end(), [](Expr operand) { return operand.is_static(); })) continue;
    Sizes sizes;
    for (const Expr operand : operands) sizes = broadcast_sizes(sizes, operand.sizes());
    if (declared_shape(sizes) == result.shape()) bypass(builder.editor(), id, slot);
  }
}

}  // namespace

void merge_transposes_at(GraphEditor& editor, NodeId id) {
  Builder builder(editor);
  const Node& node = editor.node(id);
  const Node* earlier = builder.input(node, 0).made_by("TRANSPOSE");
  if (earlier == nullptr) return;
  const Axes order = permuted(order_of(builder, *earlier), order_of(builder, node));
  if (std::is_sorted(order.begin(), order.end())) return builder.replace(id, {builder.input(*earlier, 0)});
  editor.set_input(id, 1, builder.integers(order).id());
  bypass(editor, id, 0);
}

void simplify(GraphEditor& editor) {
  editor.begin_pass("simplify");
  Builder builder(editor);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    if (editor.is_erased(id)) continue;
    if (node.op == "TRANSPOSE") merge_transposes_at(editor, id);
    if (node.op == "RESHAPE") merge_reshapes_at(builder, id);
    if (node.op == "RESHAPE" && !editor.is_erased(id)) unflatten_product(builder, id);
    if (node.op == "STRIDED_SLICE") merge_slices(builder, id);
    if (node.op == "BATCH_MATMUL") use_adjoint(builder, id);
    if (is_in(Family::Broadcasts, node) && node.op != "PRELU") drop_broadcasts(builder, id);
  }
}

void merge_reshapes(GraphEditor& editor) {
  editor.begin_pass("simplify");
  Builder builder(editor);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    if (editor.is_erased(id) || node.op != "RESHAPE") continue;
    const bool keeps_scale = editor.value(node.inputs[0]).quantization == editor.value(node.outputs[0]).quantization;
    if (keeps_scale && !editor.is_output(node.outputs[0])) merge_reshapes_at(builder, id);
  }
}

void turn_transposes_into_reshapes(GraphEditor& editor) {
  editor.begin_pass("simplify");
  Builder builder(editor);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    if (node.op != "TRANSPOSE") continue;
    const Expr input = builder.input(node, 0);
    const TensorType type = editor.value(node.outputs[0]).type;
    if (std::count(type.shape.begin(), type.shape.end(), kDynamic) > 1) continue;
    if (!moves_nothing(input.shape(), order_of(builder, node))) continue;
    const NewNode reshape{"RESHAPE", {input.id(), builder.integers(type.shape).id()}, {}, {type}, &node, true};
    builder.replace(id, {builder.at(editor.insert(Position::before(id), reshape).result())});
  }
}

}  // namespace circlet::converter

#include <algorithm>
#include <set>

#include "converter/passes/operator_traits.h"
#include "converter/passes/passes.h"

namespace circlet::converter {
namespace {

// Whether the value is an input, or a constant that holds -inf, or is chosen or moved from such.
bool may_be_mask(Builder& builder, Expr start) {
  std::set<ValueId> seen{start.id()};
  for (Exprs open{start}; !open.empty();) {
    const Expr value = open.back();
    open.pop_back();
    if (value.is_constant()) {
      const std::vector<double> elements = value.constant().to_reals();
      if (std::find(elements.begin(), elements.end(), -kInfinity) != elements.end()) return true;
      continue;
    }
    const NodeId maker = builder.editor().producer(value.id());
    if (maker == kNoNode) return true;
    const Node& node = builder.editor().node(maker);
    const CircleOperator& row = circle_operator(node.op);
    if (row.traits.form != Form::Moves && row.traits.form != Form::Casts && node.op != "SELECT_V2") continue;
    for (const std::size_t slot : data_slots(node)) {
      if (seen.insert(node.inputs[slot]).second) open.push_back(builder.input(node, slot));
    }
  }
  return false;
}

}  // namespace

void test_masks_before_sums(GraphEditor& editor) {
  editor.begin_pass("test_masks_before_sums");
  Builder builder(editor);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    if (!is_one_of(node, {"EQUAL", "NOT_EQUAL"}) || !builder.input(node, 1).is_all(-kInfinity)) continue;
    const Expr sum = builder.input(node, 0), infinity = builder.input(node, 1);
    const Node* addition = sum.made_by("ADD");
    if (addition == nullptr || has_activation(*addition)) continue;
    Exprs masks = builder.inputs(*addition);
    std::erase_if(masks, [&](Expr operand) { return !may_be_mask(builder, operand); });
    if (masks.size() != 1) continue;
    builder.rewrite(id);
    builder.replace(id, {node.op == "EQUAL" ? equal(sum, infinity) | equal(masks[0], infinity)
                                            : not_equal(sum, infinity) & not_equal(masks[0], infinity)});
  }
}

}  // namespace circlet::converter

#include "converter/passes/operator_traits.h"

#include <algorithm>

namespace circlet::converter {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

Size entry(Expr list, int position) {
  if (const Node* reshaping = list.made_by("RESHAPE")) list = list.builder().input(*reshaping, 0);
  const Node* packing = list.made_by("PACK");
  if (packing != nullptr && list.rank() == 1) return Size(list.builder().input(*packing, position));
  return Size(pick(flatten(list), 0, position));
}

Axes order_of(Builder& builder, const Node& transpose) { return builder.input(transpose, 1).constant().to_integers(); }

bool moves_nothing(const Shape& shape, const Axes& order) {
  Axes moved = order;
  std::erase_if(moved, [&](std::int64_t axis) { return shape[axis] == 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

Exprs emit_like(Builder& builder, const Node& node, const Exprs& inputs, std::vector<TensorType> types) {
  return builder.emit_many_as(std::move(types), node.op, inputs, node.attributes);
}

}  // namespace circlet::converter

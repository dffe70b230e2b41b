#include "converter/passes/operator_traits.h"

#include <algorithm>
#include <numeric>

namespace circlet::converter {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

bool is_unary(const Node& node) {
  return is_one_of(
      node, {"ABS",        "CAST",       "CEIL", "COS",         "DEQUANTIZE", "ELU",    "EXP",      "FLOOR", "GELU",
             "HARD_SWISH", "LEAKY_RELU", "LOG",  "LOGICAL_NOT", "LOGISTIC",   "NEG",    "QUANTIZE", "RELU",  "RELU6",
             "ROUND",      "RSQRT",      "SIGN", "SIN",         "SQRT",       "SQUARE", "TANH"});
}

bool is_comparison(const Node& node) {
  return is_one_of(node, {"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"});
}

bool is_broadcasting(const Node& node) {
  return is_comparison(node) ||
         is_one_of(node, {"ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "POW", "MAXIMUM", "MINIMUM",
                          "LOGICAL_AND", "LOGICAL_OR", "PRELU", "SELECT_V2", "SQUARED_DIFFERENCE"});
}

bool is_reduction(const Node& node) {
  return is_one_of(node, {"MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"});
}

bool has_activation(const Node& node) {
  return node.attributes.get_or("fused_activation_function", "NONE").string() != "NONE";
}

std::vector<std::size_t> data_slots(const Node& node) {
  if (node.op == "SELECT_V2") return {1, 2};
  if (node.op == "PADV2") return {0, 2};
  if (is_one_of(node, {"SPLIT", "FILL", "SCATTER_ND"})) return {1};
  if (!is_broadcasting(node) && !is_one_of(node, {"CONCATENATION", "PACK", "RANGE", "BATCH_MATMUL"})) return {0};
  std::vector<std::size_t> all(node.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::optional<Weighted> as_weighted(const Node& node) {
  if (node.op == "CONV_2D" || node.op == "FULLY_CONNECTED") return Weighted{0, 2, 0};
  if (node.op == "DEPTHWISE_CONV_2D") return Weighted{0, 2, 3};
  if (node.op == "TRANSPOSE_CONV") return Weighted{2, 3, 0};
  return std::nullopt;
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

#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "converter/expression/movement.h"

// What the passes need to know about Circle operators.
namespace circlet::converter {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops);
bool is_unary(const Node& node);
bool is_broadcasting(const Node& node);  // elementwise, with two or three operands
bool is_comparison(const Node& node);
bool is_reduction(const Node& node);
bool has_activation(const Node& node);

// The operands that carry elements, as opposed to shapes, axes, indices and conditions.
std::vector<std::size_t> data_slots(const Node& node);

// For an operator with weights and a bias: the slot of its input, and the axis of its weights that is its results'.
struct Weighted {
  std::size_t input, bias, channel_axis;
  static constexpr std::size_t kWeights = 1;
};
std::optional<Weighted> as_weighted(const Node& node);

// One entry of an operand that lists sizes or positions.
Size entry(Expr list, int position);
Axes order_of(Builder& builder, const Node& transpose);
// Whether transposing a tensor of this shape leaves its elements in the same order.
bool moves_nothing(const Shape& shape, const Axes& order);
// The same operator on other operands, with results of these types.
Exprs emit_like(Builder& builder, const Node& node, const Exprs& inputs, std::vector<TensorType> types);

}  // namespace circlet::converter

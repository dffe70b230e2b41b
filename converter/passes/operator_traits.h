#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "converter/expression/movement.h"
#include "runtime/ir/circle_operator.h"

// Reading and remaking the Circle nodes that the passes rewrite.
namespace circlet::converter {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops);

// One entry of an operand that lists sizes or positions.
Size entry(Expr list, int position);
Axes order_of(Builder& builder, const Node& transpose);
// Whether transposing a tensor of this shape leaves its elements in the same order.
bool moves_nothing(const Shape& shape, const Axes& order);
// The same operator on other operands, with results of these types.
Exprs emit_like(Builder& builder, const Node& node, const Exprs& inputs, std::vector<TensorType> types);

}  // namespace circlet::converter

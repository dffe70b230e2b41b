#pragma once

#include "converter/passes/operator_traits.h"

namespace circlet::converter {

// The rank that the node works in, if it can do the same work on operands whose axes are in another order.
std::optional<int> flexible_rank(Builder& builder, const Node& node);
// The operands that then change their layout.
std::vector<std::size_t> layout_slots(const Node& node);
// For a reduction that drops its axes: the order that its result has once its operand is in `order`.
std::optional<Axes> order_after_reduction(Builder& builder, const Node& node, const Axes& order);

// Makes the node work on operands transposed by `order`, and transposes its results back.
void relayout(Builder& builder, NodeId id, const Axes& order);

}  // namespace circlet::converter

#pragma once

#include "converter/passes/operator_traits.h"

// Other ways to compute a node's results, for legalization. Each adds its nodes through the builder, and gives no
// results if it does not apply.
namespace circlet::converter {

// The same operator on operands of rank 4 or less.
Exprs at_lower_rank(Builder& builder, const Node& node);

// SPLIT_V as a slice for each result.
Exprs split_by_slicing(Builder& builder, const Node& node);
// A reduction that keeps its axes, and a RESHAPE that drops them.
Exprs keeping_axes(Builder& builder, const Node& node);
// TOPK_V2 from comparisons of every pair of elements.
Exprs top_by_counting(Builder& builder, const Node& node);
// An operator on int32 or int64, from others that are exact however large the integers are.
Exprs on_whole_integers(Builder& builder, const Node& node);

struct Decomposition {
  std::string_view op;
  Expr (*rewrite)(Builder&, const Node&);
  // It adds an operator or two and spares some runtime a missing kernel, so it is made even without a target.
  bool is_preferred = false;
};
// In the order of their names.
std::span<const Decomposition> decompositions();

}  // namespace circlet::converter

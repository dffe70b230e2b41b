#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "converter/expression/movement.h"

namespace circlet::converter {

// The type that Circle operators compute a result of this declared type in.
DType compute_type(DType declared);

// The type that PyTorch promotes these arguments of a node to.
DType promoted_type(const Graph& graph, const Node& node, const std::vector<Attribute>& arguments);

struct AddedGraphs;

// The lowering of one graph, as far as it has come.
struct LoweredGraph {
  const Graph& source;
  Builder& builder;
  Exprs values;                        // by the source's value
  std::vector<const Node*> producers;  // by the source's value
  std::vector<bool> needed;            // by the source's value
  AddedGraphs* added = nullptr;
  bool shapes_are_recorded = true;  // rightly, for the results of the node that is being lowered
};

// The arguments of an ATen node, read by their names in its schema. Reading one marks it consumed, and a node with an
// argument left over is refused, so that no option is dropped in silence.
class Arguments {
 public:
  Arguments(LoweredGraph& graph, const Node& node);

  Builder& builder() const { return graph_.builder; }
  const Node& node() const { return node_; }
  const Graph& source() const { return graph_.source; }
  AddedGraphs& added_graphs() const;
  // Whether the operator's name, without namespace or overload, contains `part`.
  bool name_has(std::string_view part) const;

  // Whether this overload has the argument, and it is not None.
  bool has(std::string_view name);
  // The first of these names that the overload has.
  std::string_view either(std::string_view first, std::string_view second) const;
  // For arguments that cannot change a result's values.
  void ignore(std::initializer_list<std::string_view> names);
  const Attribute& raw(std::string_view name);

  // These give an undefined Expr for None. A literal number becomes a constant.
  Expr tensor(std::string_view name);  // as it is
  Expr operand(std::string_view name, DType dtype);
  Expr operand(std::string_view name) { return operand(name, dtype()); }
  Expr input(std::size_t slot) const { return graph_.values[node_.inputs.at(slot)]; }
  Expr own_type(std::string_view name);  // in the compute type of its own type
  Expr self() { return operand(either("self", "input")); }
  Exprs tensors(std::string_view name);
  Exprs as_declared(std::string_view name);  // sizes too, which are otherwise int32
  Exprs operands(std::string_view name, DType dtype);
  // Two operands in the type that PyTorch compares them in.
  std::pair<Expr, Expr> promoted(std::string_view first, std::string_view second);

  bool flag(std::string_view name) { return has(name) && literal(name).boolean(); }
  std::int64_t integer(std::string_view name) { return size(name).value(); }
  double real(std::string_view name) { return literal(name).real(); }
  double real_or(std::string_view name, double fallback) { return has(name) ? real(name) : fallback; }
  std::string one_of(std::string_view name, std::initializer_list<std::string_view> choices);
  Size size(std::string_view name) { return size_of(raw(name)); }
  Sizes sizes(std::string_view name);  // a single number is a list of one
  Integers integers(std::string_view name);
  Integers integers(std::string_view name, int count);  // one number stands for all
  // What the export has recorded of a size, from the axes that have its symbols.
  Size evaluated(const SizeExpression& size);
  // From 0. A scalar counts as having one axis.
  int axis(std::string_view name, int rank);
  // None or an empty list means all.
  Axes axes(std::string_view name, int rank);

  // The export has recorded each result's type, so these stand for the `dtype` argument and for type promotion.
  DType result_dtype(std::size_t slot = 0) const { return graph_.source.value(node_.outputs.at(slot)).type.dtype; }
  DType dtype() const { return compute_type(result_dtype()); }
  // With the shape, which is refused where PyTorch has recorded it wrongly.
  const TensorType& result(std::size_t slot = 0) const;
  bool knows_result_shape() const { return graph_.shapes_are_recorded; }
  std::size_t result_count() const { return node_.outputs.size(); }
  bool is_needed(std::size_t slot) const { return slot < result_count() && graph_.needed[node_.outputs[slot]]; }
  const Value& source_value(std::string_view name);
  // The arguments of the node that makes this one, if a node does.
  std::optional<Arguments> producer(std::string_view name);

  void require_all_consumed() const;

 private:
  Attribute literal(std::string_view name);
  Expr expr_of(const Attribute& argument, std::optional<DType> dtype);
  Size size_of(const Attribute& argument);

  LoweredGraph& graph_;
  const Node& node_;
  std::vector<bool> consumed_;
};

}  // namespace circlet::converter

#include "converter/lower/delegate.h"

#include "converter/lower/lowerings.h"
#include "runtime/ir/aten_signature.h"

namespace circlet::converter {

namespace {

Exprs delegated(Node node, const NamedOperands& operands, const Attributes& literals,
                const std::vector<TensorType>& results, AddedGraphs* added) {
  Graph source;
  for (const TensorType& type : results) node.outputs.push_back(source.add_value({.type = type}));
  for (const AtenParameter& parameter : find_aten_signature(node.op)->parameters) {
    const Attribute given = literals.get_or(parameter.name, {});
    node.attributes.set(parameter.name,
                        given.is_none() ? parameter.fallback.value_or(Attribute()) : parameter.normalized(given));
  }
  Exprs values(results.size());
  for (const auto& [name, operand] : operands) {
    if (!operand.defined()) continue;
    if (!name.empty()) node.attributes.set(name, Operand{node.inputs.size()});
    node.inputs.push_back(source.add_value({.type = operand.value().type}));
    values.push_back(operand);
  }
  LoweredGraph graph{source,
                     operands.front().second.builder(),
                     values,
                     std::vector<const Node*>(values.size()),
                     std::vector<bool>(values.size(), true),
                     added};
  Arguments args(graph, node);
  return (*lowerings().find(node.op))(args);
}

}  // namespace

Exprs lower_as(std::string_view op, const NamedOperands& operands, const Attributes& literals, Shape shape) {
  return delegated({.op = std::string(op)}, operands, literals, {{operands.front().second.dtype(), std::move(shape)}},
                   nullptr);
}

Exprs lower_as(const Arguments& caller, std::string_view op, const NamedOperands& operands, const Attributes& literals,
               std::vector<TensorType> results) {
  for (std::size_t slot = 0, count = results.empty() ? caller.result_count() : 0; slot < count; ++slot) {
    results.push_back(caller.result(slot));
  }
  const Node node{.name = caller.node().name, .op = std::string(op), .origins = caller.node().origins};
  return delegated(node, operands, literals, results, &caller.added_graphs());
}

Expr norm_over(Expr x, const Axes& axes, double order, bool keep) {
  return lower_as("aten.linalg_vector_norm.default", {{"self", x}},
                  {{"ord", order}, {"dim", axes}, {"keepdim", keep}})[0];
}

}  // namespace circlet::converter

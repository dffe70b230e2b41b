#include "converter/lower/delegate.h"

#include "converter/lower/lowerings.h"
#include "runtime/ir/aten_signature.h"

namespace circlet::converter {

Exprs lower_as(std::string_view op, const std::vector<std::pair<std::string, Expr>>& operands,
               const Attributes& literals, Shape shape) {
  const Expr first = operands.front().second;
  Graph source;
  Node node{.op = std::string(op), .outputs = {source.add_value({.type = {first.dtype(), std::move(shape)}})}};
  for (const AtenParameter& parameter : find_aten_signature(op)->parameters) {
    const Attribute given = literals.get_or(parameter.name, {});
    node.attributes.set(parameter.name,
                        given.is_none() ? parameter.fallback.value_or(Attribute()) : parameter.normalized(given));
  }
  Exprs values(1);
  for (const auto& [name, operand] : operands) {
    if (!operand.defined()) continue;
    node.attributes.set(name, Operand{node.inputs.size()});
    node.inputs.push_back(source.add_value({.type = operand.value().type}));
    values.push_back(operand);
  }
  LoweredGraph graph{source, first.builder(), values, std::vector<const Node*>(values.size()),
                     std::vector<bool>(values.size(), true)};
  Arguments args(graph, node);
  return (*lowerings().find(op))(args);
}

Expr norm_over(Expr x, const Axes& axes, double order, bool keep) {
  return lower_as("aten.linalg_vector_norm.default", {{"self", x}},
                  {{"ord", order}, {"dim", axes}, {"keepdim", keep}})[0];
}

}  // namespace circlet::converter

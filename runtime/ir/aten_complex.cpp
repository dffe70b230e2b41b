#include "runtime/ir/aten_complex.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace circlet {

std::string complex_operator(std::string_view op) { return "complex" + std::string(op.substr(op.find('.'))); }

std::string real_operator(std::string_view op) { return "aten" + std::string(op.substr(op.find('.'))); }

bool is_complex_operand(const Node& node, std::size_t slot) {
  const Attribute* slots = node.attributes.find(kComplexOperands);
  return slots != nullptr &&
         std::count(slots->list().begin(), slots->list().end(), Attribute(static_cast<std::int64_t>(slot))) > 0;
}

bool has_complex_results(const Node& node) { return node.attributes.get_or(kComplexResults, false).boolean(); }

void mark_complex_operand(Attributes& arguments, std::size_t slot) {
  Attribute::List slots = arguments.get_or(kComplexOperands, Attribute::List()).list();
  slots.emplace_back(static_cast<std::int64_t>(slot));
  arguments.set(kComplexOperands, std::move(slots));
}

bool is_complex_literal(const Attribute& argument) {
  return argument.is<Attribute::List>() && argument.list().size() == 2 && argument.list()[0].is<double>();
}

Node unmarked(const Node& node) {
  Node plain{node.name, real_operator(node.op), node.inputs, node.outputs, node.attributes};
  plain.attributes.erase(kComplexOperands);
  plain.attributes.erase(kComplexResults);
  return plain;
}

Value without_pairs(Value value) {
  require(!value.type.shape.empty(), "'{}' is no complex tensor", printable(value.name));
  value.type.shape.pop_back();
  value.constant = {};
  if (!value.aten.sizes.empty()) value.aten.sizes.pop_back();
  if (!value.aten.strides.empty()) value.aten.strides.pop_back();
  for (std::int64_t& stride : value.aten.strides) stride /= 2;
  return value;
}

void add_pairs(Value& value) {
  for (std::int64_t& stride : value.aten.strides) {
    require(!__builtin_mul_overflow(stride, 2, &stride), "a stride overflows");
  }
  if (value.aten.strides.size() == value.type.shape.size()) value.aten.strides.push_back(1);
  if (!value.aten.sizes.empty()) value.aten.sizes.emplace_back();
  value.type.shape.push_back(2);
}

}  // namespace circlet

#pragma once

#include <string>
#include <string_view>

#include "runtime/ir/graph.h"

// A complex tensor is held as torch.view_as_real shows it: real, with a last axis of size 2. A node that reads or makes
// one has its operator in the namespace "complex", so that nothing takes it for the real operator, and two more
// attributes, which say where. A complex literal is a list of its two parts.
namespace circlet {

inline constexpr std::string_view kComplexOperands = "complex_operands", kComplexResults = "complex_results";

inline bool is_complex_operator(std::string_view op) { return op.starts_with("complex."); }
// "complex.mul.Tensor" for "aten.mul.Tensor", and back.
std::string complex_operator(std::string_view op);
std::string real_operator(std::string_view op);

bool is_complex_operand(const Node& node, std::size_t slot);
bool has_complex_results(const Node& node);
void mark_complex_operand(Attributes& arguments, std::size_t slot);
bool is_complex_literal(const Attribute& argument);

// The node as PyTorch has it, without its history.
Node unmarked(const Node& node);
// What PyTorch records of a complex tensor, from how it is held, and back.
Value without_pairs(Value value);
void add_pairs(Value& value);

}  // namespace circlet

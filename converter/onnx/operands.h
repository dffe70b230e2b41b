#pragma once

#include "converter/lower/delegate.h"
#include "converter/lower/lowerings.h"

// An ONNX node's operands by position, and its attributes with their defaults. Reading an attribute consumes it. The
// node has passed its operator's rule, so its operands fit each other, and its result types are known.
namespace circlet::converter::from_onnx {

bool has(const Arguments& args, std::size_t slot);
// These give an undefined Expr for an operand that is absent.
Expr given(const Arguments& args, std::size_t slot = 0);
Expr computed(const Arguments& args, std::size_t slot = 0);  // in the compute type of its own type
Exprs all_given(const Arguments& args, std::size_t first = 0);

std::int64_t integer(Arguments& args, std::string_view name, std::int64_t fallback);
double real(Arguments& args, std::string_view name, float fallback);
std::string text(Arguments& args, std::string_view name, const char* fallback);
Integers integers(Arguments& args, std::string_view name, const Integers& fallback);
int axis_of(Arguments& args, std::int64_t fallback);  // the attribute `axis`, in the first operand

// Integers that are an attribute in older opsets and an operand in newer ones; empty if there are none. Those beyond
// 32 bits are clamped.
Sizes listed_sizes(Arguments& args, std::size_t slot, std::string_view name = {});
Integers listed_integers(Arguments& args, std::size_t slot, std::string_view name = {});
Axes listed_axes(Arguments& args, std::size_t slot, int rank);  // from 0
// The result's sizes where they are fixed, and those of `otherwise` elsewhere.
Sizes result_sizes(const Arguments& args, Sizes otherwise);

// A pad or a fill that works for bools too.
Expr zero_like(Expr x);

// Each family has a file of its name.
void add_elementwise(Lowerings& table);
void add_indexing(Lowerings& table);
void add_layers(Lowerings& table);
void add_movement(Lowerings& table);
void add_resizing(Lowerings& table);
void add_sequences(Lowerings& table);
void add_statistics(Lowerings& table);
void add_subgraphs(Lowerings& table);
void add_windows(Lowerings& table);

}  // namespace circlet::converter::from_onnx

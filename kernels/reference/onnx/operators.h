#pragma once

#include <functional>
#include <map>

#include "kernels/reference/onnx/arguments.h"

namespace circlet::onnx {

// What a rule or a kernel gives: one result, or several.
template <typename T>
struct Results : std::vector<T> {
  using std::vector<T>::vector;
  // NOLINTBEGIN(google-explicit-constructor): most operators return their one result as it is.
  Results(T one) : std::vector<T>{std::move(one)} {}
  Results(std::vector<T> all) : std::vector<T>(std::move(all)) {}
  // NOLINTEND(google-explicit-constructor)
};

// The rule checks the operands and gives the result types. It runs before the kernel does too, so a kernel checks only
// what the elements decide. A kernel's integer results may be held in a wider type than the rule gives.
using Rule = std::function<Results<TensorType>(const Arguments&)>;
using Compute = std::function<Results<Tensor>(const Arguments&)>;

inline constexpr std::size_t kAnyNumber = SIZE_MAX;

struct Operator {
  std::size_t most_operands;
  std::string_view attributes;  // those that it takes in any opset, between spaces; another is refused
  Traits traits;
  Rule rule;
  Compute compute;

  Types types(const Arguments& args) const;
  Tensors run(Arguments& args) const;
};

using Operators = std::map<std::string, Operator, std::less<>>;

const Operators& operators();

// Each family has a file of its name.
void add_arithmetic(Operators& table);
void add_attention(Operators& table);
void add_convolution(Operators& table);
void add_creation(Operators& table);
void add_detection(Operators& table);
void add_functions(Operators& table);
void add_indexing(Operators& table);
void add_layout(Operators& table);
void add_normalization(Operators& table);
void add_ordering(Operators& table);
void add_pooling(Operators& table);
void add_products(Operators& table);
void add_quantization(Operators& table);
void add_recurrent(Operators& table);
void add_reductions(Operators& table);
void add_resampling(Operators& table);
void add_signals(Operators& table);
void add_slicing(Operators& table);

// The rules that many share.
TensorType same_type(const Arguments& args);
TensorType same_floating_type(const Arguments& args);

// Throws Unsupported for an attribute that is not among `known`.
void require_known_attributes(const Node& node, std::string_view known);

}  // namespace circlet::onnx

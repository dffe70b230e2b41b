#pragma once

#include "verify/bounds/bounds.h"

namespace circlet::verify {

// A node with the bounds of its operands. Its rules run the node's own kernel, so they hold for every dialect.
struct BoundedCall {
  const Side& side;
  std::size_t position;
  std::vector<Bounds> operands;  // empty for one that is absent
  std::vector<Shape> shapes;     // of the results

  const Node& node() const { return side.node(position); }
  bool holds_data(std::size_t slot) const { return operands[slot].lowest.defined(); }
  std::vector<std::size_t> data_slots() const;
  // The first result in float64, with the given float64 tensors in their slots and the exact values in the others.
  Tensor run(const std::map<std::size_t, Tensor>& given) const;
};

Interval range_of_type(DType dtype);
// Whether the node's rule looks at the bounds of this operand.
bool needs_bounds(const Side& side, std::size_t position, std::size_t slot);
// By the form on the operator's row. Without a rule, a result has the range of its type and of that row.
std::vector<Bounds> bound_results(const BoundedCall& call);

// A float64 tensor of function(first, second), element by element.
template <typename Function>
Tensor zipped(const Tensor& first, const Tensor& second, Function function) {
  Tensor result = first.cast(DType::Float64).clone();
  const Tensor other = second.cast(DType::Float64);
  const double* next = other.values<double>().data();
  for (double& element : result.mutable_values<double>()) element = function(element, *next++);
  return result;
}

template <typename Function>
Tensor mapped(const Tensor& tensor, Function function) {
  return zipped(tensor, tensor, [&](double element, double) { return function(element); });
}

}  // namespace circlet::verify

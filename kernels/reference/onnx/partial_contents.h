#pragma once

#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {

// What can be known of a node's results before it runs: their types, and the elements of small ones, such as the
// shapes that a graph computes. Those may be known in part.
std::vector<Fact> facts_of_results(const Operator& row, const Node& node, std::vector<Fact> operands);

}  // namespace circlet::onnx

#pragma once

#include "kernels/reference/circle/definitions.h"

namespace circlet::circle {

// The integer arithmetic of LiteRT's reference kernels, rounding included. The linear ones run the operator's plain
// definition on whole numbers, and rescale what it gives.
using IntegerKernel = Tensor (*)(const Definition&, Call&);

// Null if the operator has none, or if the node's tensors are not quantized as it needs.
IntegerKernel integer_kernel_for(const Graph& graph, const Node& node);

// The operators whose integer kernels use a table, a series or coarse positions, and so may miss the rounded real
// result by more than a step.
std::vector<std::string> approximated_operators();

}  // namespace circlet::circle

#pragma once

#include "runtime/ir/graph.h"

namespace circlet::converter {

// Gives the right element type to each value that follows from a result whose type PyTorch records wrongly. Throws
// Unsupported where there is no rule for an operator on the way.
void correct_element_types(Graph& graph);

// By value: whether it follows from a result whose shape PyTorch records wrongly, so that only its lowering knows it.
std::vector<bool> doubtful_shapes(const Graph& graph);

}  // namespace circlet::converter

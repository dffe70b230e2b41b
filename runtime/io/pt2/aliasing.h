#pragma once

#include "runtime/ir/aten_signature.h"
#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// Fills Node::writes and Node::aliases. Operators that alias only sometimes, such as `reshape` and `to`, lose the mark
// where the recorded types and strides show that PyTorch copies.
void mark_aliasing(const Graph& graph, const AtenSignature& signature, Node& node);

// Sets AtenFacts::layout_matters.
void mark_layouts_that_matter(Graph& graph);

}  // namespace circlet::pt2

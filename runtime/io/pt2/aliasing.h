#pragma once

#include "runtime/ir/aten_signature.h"
#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// Fills Node::writes and Node::aliases. Operators that alias only sometimes, such as `reshape` and `to`, lose the mark
// where the recorded types and strides show that PyTorch copies.
void mark_aliasing(const Graph& graph, const AtenSignature& signature, Node& node);

// Whether the operator may return views of its operands, in a way that Node::aliases cannot say.
bool hides_views(std::string_view op);
// Throws if the graph writes to such a view or to what it shows, since the other would miss the write.
void refuse_hidden_views(const Graph& graph);

// Sets AtenFacts::layout_matters.
void mark_layouts_that_matter(Graph& graph);

}  // namespace circlet::pt2

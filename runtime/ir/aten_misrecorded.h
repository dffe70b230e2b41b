#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// PyTorch records the final state of a batched LSTM with an axis too many, and results of `unique` and `bincount` in
// the wrong type. The reader corrects those results, but all that is computed from them is recorded wrongly as well.
// Whoever runs or converts the graph works that out for itself.
enum class Misrecorded { Nothing, Shape, Type };

Misrecorded how_misrecorded(const Graph& graph, const Node& node, std::size_t result);

}  // namespace circlet

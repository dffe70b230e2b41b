#pragma once

#include "runtime/ir/graph.h"

namespace circlet::gate {

// The most bytes that the graph's inputs and results hold at once, run in order. A dynamic size counts as 1.
double peak_bytes(const Graph& graph);

}  // namespace circlet::gate

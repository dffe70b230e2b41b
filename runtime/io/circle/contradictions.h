#pragma once

#include "runtime/ir/graph.h"

namespace circlet::wire {
struct SubGraph;
}

namespace circlet::circle_io {

// Throws BadInput where the file says one thing twice and differently, or says what some runtime refuses to load,
// although the graph that was read from it would run. The operators' shape rules check the rest.
void refuse_contradictions(const wire::SubGraph& stored, const Graph& graph);

}  // namespace circlet::circle_io

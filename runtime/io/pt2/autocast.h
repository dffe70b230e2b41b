#pragma once

#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// An export leaves out the casts that an enabled autocast region makes, but records each result's type after them.
// This is the type in which the node takes that operand there.
DType autocast_type(const Graph& graph, const Node& node, std::size_t slot);

}  // namespace circlet::pt2

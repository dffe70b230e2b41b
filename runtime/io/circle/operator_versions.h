#pragma once

#include "runtime/ir/graph.h"

namespace circlet::circle_io {

// The first version of the node's operator that has its types and options. A runtime that is older refuses the file by
// this number, where it would otherwise pass over an option that it does not know.
std::int32_t operator_version(const Graph& graph, const Node& node);

}  // namespace circlet::circle_io

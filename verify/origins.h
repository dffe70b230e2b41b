#pragma once

#include "runtime/ir/dataflow.h"

namespace circlet::verify {

// The node's first source line, under its own name.
Origin origin_of(const Node& node);
// That of the node which makes or last writes a value; for an input or a constant, just its name.
Origin origin_of(const Graph& graph, const Dataflow& flow, ValueId id);

}  // namespace circlet::verify

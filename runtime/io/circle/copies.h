#pragma once

#include "runtime/ir/graph.h"

// Into and out of a variable or a composite, a runtime copies the stored integers whatever the scales say.
namespace circlet::circle_io {

bool on_other_grids(const Value& a, const Value& b);

// Adds a RESHAPE, which does the same.
void append_copy(Graph& graph, ValueId from, ValueId to, const Node& cause);

}  // namespace circlet::circle_io

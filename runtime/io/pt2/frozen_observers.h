#pragma once

#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// Eager quantization-aware training leaves an operator that observes a range and then fake-quantizes. Once its observer
// is off, it is the plain fake quantization with the scale that it has stored, and this makes it so.
void replace_frozen_observers(Graph& graph);

}  // namespace circlet::pt2

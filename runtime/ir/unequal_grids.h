#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// Whether some quantized operand has other scales or zero points than the node's first result.
bool has_unequal_grids(const Graph& graph, const Node& node);

// ONE defines more operators on real values than runtimes for CPUs do, and its quantizers write them with unequal
// grids: MAXIMUM or PAD in uint8 and int16, and TICO's GATHER from rows with a scale each. Is this such a node?
bool rescales_as_one_defines(const Graph& graph, const Node& node);

// A true attribute of this name marks such a node in a TFLite file, where the scales are ignored as on LiteRT.
inline constexpr const char* kIgnoresScales = "ignores_scales";

}  // namespace circlet

#pragma once

#include "runtime/ir/graph.h"

namespace circlet::converter::from_onnx {

// Stands for a QuantizeLinear and the DequantizeLinear that undoes it.
inline constexpr const char* kThroughGrid = "QuantizeThenDequantize";

// Where several nodes spell what Circle has one form for, the last of them becomes that form. The others stay, for
// whoever else reads them.
void join_idioms(Graph& graph);

}  // namespace circlet::converter::from_onnx

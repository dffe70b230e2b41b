#pragma once

#include "runtime/ir/graph.h"

namespace circlet::onnx {

// Replaces each of ONNX Runtime's fused operators, and each operator on quantized integers, by the standard operators
// that define it. They keep its name, and are of this opset.
void take_fused_operators_apart(Graph& graph, std::int64_t opset);

std::vector<std::string> fused_operators();

}  // namespace circlet::onnx

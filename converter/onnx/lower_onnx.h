#pragma once

#include <string_view>
#include <vector>

#include "runtime/ir/graph_editor.h"

namespace circlet {

// The Circle graph for each graph of an ONNX model. Throws one Unsupported error for all the nodes that it refuses.
std::vector<GraphEditor> lower_onnx(const Model& source);

bool is_convertible_from_onnx(std::string_view op);

}  // namespace circlet

#pragma once

#include <string_view>

#include "runtime/ir/graph.h"

namespace circlet::circle_io {

// Begins the name of an operator whose operands or results are complex, so that no kernel for reals takes the node.
inline constexpr std::string_view kComplexPrefix = "complex.";

// Undoes the ways in which a file may store the same thing: DENSIFY, shuffled weights, and signed
// weights that an old TFLite file calls uint8. Renames the operators on complex tensors.
void bring_to_plain_forms(Graph& graph, bool is_tflite);

}  // namespace circlet::circle_io

#pragma once

#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/graph_editor.h"

namespace circlet::converter {

// The Circle graph for each graph of a functional ATen model, with its constants folded, open for further passes.
// Throws one Unsupported error that lists every node that cannot be lowered.
std::vector<GraphEditor> lower(const Model& source);

}  // namespace circlet::converter

#pragma once

#include <optional>
#include <vector>

#include "runtime/ir/graph_editor.h"

namespace circlet::converter {

// The results of a Circle node whose operands are constants of `graph`, from the Circle reference, rounded as a
// runtime would round them. Nothing if the node must stay: it depends on the inputs, its results would bloat the
// file, or it has no result for these operands.
std::optional<std::vector<Tensor>> fold(const Graph& graph, const NewNode& node);

}  // namespace circlet::converter

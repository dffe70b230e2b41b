#pragma once

#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/graph_editor.h"

namespace circlet::converter {

class Lowerings;

// How the nodes of one dialect are lowered.
struct LoweringRules {
  const Lowerings& table;
  bool (*only_computes)(const Node&);  // whether it is known to do nothing but give its results
  const char* advice;                  // for a user whose model is refused
};

// The Circle graph for each graph of a functional model, with its constants folded, open for further passes.
// Throws one Unsupported error that lists every node that cannot be lowered.
std::vector<GraphEditor> lower(const Model& source, const LoweringRules& rules);
std::vector<GraphEditor> lower(const Model& aten);

}  // namespace circlet::converter

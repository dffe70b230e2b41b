#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/targets.h"

namespace circlet {

// Why the target cannot run a Circle node: "onert has no INSTANCE_NORM". Nothing if it can.
std::optional<std::string> target_refusal(Target target, const Graph& graph, const Node& node);

struct TargetProblem {
  std::size_t graph = 0, node = 0;  // positions in Model::graphs and Graph::nodes
  std::string reason;
};

// Every node of a Circle model that the target cannot run.
std::vector<TargetProblem> check_target(Target target, const Model& model);
// What it refuses beyond single nodes: the versions that the file asks for, variables, dynamic inputs, types.
std::set<std::string> file_refusals(Target target, const Model& model);

}  // namespace circlet

#include "verify/check/branches.h"

#include "runtime/ir/dataflow.h"

namespace circlet::verify {
namespace {

// The attributes that name a node's branches for a true and for a false condition, and where that condition is.
struct Choice {
  const char *if_true, *if_false;
  std::optional<std::size_t> condition;  // a slot; none for a literal
};

std::optional<Choice> choice_of(const Node& node) {
  if (node.op == "IF" && !node.inputs.empty()) return Choice{"then_subgraph_index", "else_subgraph_index", 0};
  if (node.op != "higher_order.cond") return std::nullopt;
  const Attribute& condition = node.attributes.at("pred");
  return Choice{"true_fn", "false_fn",
                condition.is<Operand>() ? std::optional(condition.operand().slot) : std::nullopt};
}

}  // namespace

std::vector<UntakenBranch> untaken_branches(const Model& model, const std::set<std::size_t>& graphs_run) {
  std::vector<UntakenBranch> untaken;
  std::set<std::size_t> seen{0};
  std::vector<std::pair<std::size_t, std::size_t>> open{{0, 0}};  // graphs, each with its depth
  while (model.graphs.size() > 1 && !open.empty()) {
    const auto [index, depth] = open.back();
    open.pop_back();
    const Graph& graph = model.graphs[index];
    const Dataflow flow(graph);
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
      const Node& node = graph.nodes[position];
      const std::optional<Choice> choice = choice_of(node);
      const ValueId condition = choice && choice->condition ? node.inputs[*choice->condition] : kNoValue;
      const bool is_settled = choice && (condition == kNoValue || !flow.varies(condition));
      for (const auto& [name, attribute] : node.attributes) {
        if (!attribute.is<Subgraph>()) continue;
        const std::size_t subgraph = attribute.subgraph().index;
        if (graphs_run.contains(subgraph)) {
          if (seen.insert(subgraph).second) open.emplace_back(subgraph, depth + 1);
        } else if (!is_settled) {
          untaken.push_back({index, position, subgraph, depth});
        }
      }
    }
  }
  return untaken;
}

std::size_t exchange_branches(Model& model, const std::vector<UntakenBranch>& untaken, std::size_t depth) {
  std::size_t count = 0;
  for (const UntakenBranch& branch : untaken) {
    Node& node = model.graphs[branch.graph].nodes[branch.node];
    const std::optional<Choice> choice = choice_of(node);
    if (!choice || branch.depth != depth) continue;
    const Attribute if_true = node.attributes.at(choice->if_true);
    node.attributes.set(choice->if_true, node.attributes.at(choice->if_false));
    node.attributes.set(choice->if_false, if_true);
    ++count;
  }
  return count;
}

}  // namespace circlet::verify

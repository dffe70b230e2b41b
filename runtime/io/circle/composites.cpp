#include "runtime/io/circle/composites.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/io/circle/copies.h"

namespace circlet::circle_io {
namespace {

bool is_composite(const Node& node) { return node.op == "STABLEHLO_COMPOSITE"; }

bool needs_copy(const Value& outer, const Value& inner) {
  require(outer.type.dtype == inner.type.dtype, "'{}' and the decomposition's '{}' differ in type", outer.name,
          inner.name);
  return on_other_grids(outer, inner);
}

class Inliner {
 public:
  Inliner(std::vector<Graph>& graphs, CopyBudget& budget) : graphs_(graphs), budget_(budget) {}

  // Validation has bounded the depth.
  void flatten(Graph& graph) {
    if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_composite)) return;
    std::map<ValueId, ValueId> same_as;
    const auto follow = [&](std::vector<ValueId>& ids) {
      for (ValueId& id : ids) id = same_as.contains(id) ? same_as[id] : id;
    };
    for (Node& node : std::exchange(graph.nodes, {})) {
      follow(node.inputs);
      if (!is_composite(node)) {
        graph.nodes.push_back(std::move(node));
        continue;
      }
      try {
        Graph& body = graphs_[node.attributes.at("decomposition_subgraph_index").subgraph().index];
        flatten(body);
        append(body, node, graph, same_as);
      } catch (Error& error) {
        error.at_node(node.name, node.op, node.source_line());
        throw;
      }
    }
    follow(graph.outputs);
  }

 private:
  // A result that the body only passes on is entered in `same_as`.
  void append(const Graph& body, const Node& composite, Graph& graph, std::map<ValueId, ValueId>& same_as) {
    require(body.inputs.size() == composite.inputs.size() && body.outputs.size() == composite.outputs.size(),
            "it has {} operands and {} results, but its decomposition has {} and {}", composite.inputs.size(),
            composite.outputs.size(), body.inputs.size(), body.outputs.size());
    budget_.spend(body);
    std::map<ValueId, ValueId> outer{{kNoValue, kNoValue}};
    const auto copy_of = [&](ValueId inner) {
      if (!outer.contains(inner)) outer[inner] = graph.add_value(body.value(inner));
      return outer[inner];
    };
    for (std::size_t i = 0; i < body.inputs.size(); ++i) {
      require(composite.inputs[i] != kNoValue, "operand {} is missing", i);
      if (needs_copy(graph.value(composite.inputs[i]), body.value(body.inputs[i]))) {
        append_copy(graph, composite.inputs[i], copy_of(body.inputs[i]), composite);
      } else {
        outer[body.inputs[i]] = composite.inputs[i];
      }
    }
    std::vector<std::size_t> copied_results;
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      const ValueId inner = body.outputs[i];
      if (needs_copy(graph.value(composite.outputs[i]), body.value(inner))) {
        copied_results.push_back(i);
      } else if (outer.contains(inner) || body.value(inner).is_constant()) {
        same_as[composite.outputs[i]] = copy_of(inner);
      } else {
        outer[inner] = composite.outputs[i];
      }
    }
    for (Node node : body.nodes) {
      for (std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
        std::transform(ids->begin(), ids->end(), ids->begin(), copy_of);
      }
      if (!node.outputs.empty()) node.name = graph.value(node.outputs[0]).name;
      if (node.origins.empty()) node.origins = composite.origins;
      graph.nodes.push_back(std::move(node));
    }
    for (const std::size_t i : copied_results)
      append_copy(graph, copy_of(body.outputs[i]), composite.outputs[i], composite);
  }

  std::vector<Graph>& graphs_;
  CopyBudget& budget_;
};

}  // namespace

void inline_composites(std::vector<Graph>& graphs, CopyBudget& budget) {
  Inliner inliner(graphs, budget);
  for (Graph& graph : graphs) inliner.flatten(graph);
}

}  // namespace circlet::circle_io

#include "converter/source/source_passes.h"
#include "runtime/ir/graph_editor.h"

namespace circlet::converter {
namespace {

bool is_idle_dropout(const Node& node) {
  if (node.op.find("dropout") == std::string::npos || node.outputs.size() != 1 || !node.aliases) return false;
  const Attribute *train = node.attributes.find("train"), *share = node.attributes.find("p");
  return train != nullptr && share != nullptr && (*train == Attribute(false) || *share == Attribute(0.0));
}

}  // namespace

Model without_training_information(const Model& source) {
  Model result = source;
  for (Graph& graph : result.graphs) {
    for (Value& value : graph.values) value.aten.requires_grad = value.aten.is_parameter = false;
    GraphEditor editor(std::move(graph), "remove_training_information");
    for (const NodeId id : editor.nodes()) {
      const Node& node = editor.node(id);
      if (!is_idle_dropout(node)) continue;
      editor.replace_uses(node.outputs[0], node.inputs[*node.aliases]);
      editor.erase(id);
    }
    graph = std::move(editor).finish();
  }
  return result;
}

}  // namespace circlet::converter

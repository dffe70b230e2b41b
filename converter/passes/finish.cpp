#include <algorithm>
#include <map>
#include <set>

#include "converter/expression/movement.h"
#include "converter/expression/weights.h"
#include "converter/passes/passes.h"

namespace circlet::converter {

void separate_outputs(GraphEditor& editor, std::optional<Target> target) {
  editor.begin_pass("separate_outputs");
  Builder builder(editor);
  std::set<ValueId> taken;
  std::vector<ValueId> outputs = editor.graph().outputs;
  std::map<ValueId, std::size_t> repeats;
  for (const ValueId id : outputs) ++repeats[id];
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    const Expr output = builder.at(outputs[position]);
    const NodeId maker = editor.producer(output.id());
    // onert hands the memory of an output to another tensor once the last node that reads it has run.
    const bool is_read = !editor.uses(output.id()).empty() || repeats[output.id()] > 1;
    const bool is_at_risk = target == Target::Onert && is_read;
    if (maker != kNoNode && !is_at_risk && taken.insert(output.id()).second) continue;
    const Node* from = maker == kNoNode ? nullptr : &editor.node(maker);
    builder.work_on(from, Position::end());
    const Expr shape = output.is_static() ? builder.integers(output.shape())
                                          : builder.emit("SHAPE", {output}, {{"out_type", DType::Int32}});
    NewNode copy{"RESHAPE", {output.id(), shape.id()}, {}, {output.value().type}, from};
    if (output.rank() == 0) copy = {"SQUEEZE", {output.id()}, {}, copy.results, from};
    const ValueId result = editor.insert(Position::end(), copy).result();
    editor.value(result).name = fmt::format("output_{}", position);
    outputs[position] = result;
  }
  // From the last, which the editor finds at once among a value's many positions.
  for (std::size_t position = outputs.size(); position-- > 0;) editor.set_output(position, outputs[position]);
}

Graph finished(GraphEditor editor) {
  Graph graph = std::move(editor).finish();
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (graph.value(id).name.empty()) graph.value(id).name = fmt::format("{}/{}", node.name, node.op);
    }
  }
  for (Value& value : graph.values) {
    if (!value.is_constant()) continue;
    value.constant = materialized(value.constant);
    if (value.name.empty()) value.name = "constant";
  }
  return graph;
}

void strip(Model& model) {
  for (Graph& graph : model.graphs) {
    std::set<ValueId> named;
    if (&graph == &model.entry()) {
      named.insert(graph.inputs.begin(), graph.inputs.end());
      named.insert(graph.outputs.begin(), graph.outputs.end());
    }
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      Value& value = graph.value(id);
      if (!named.contains(id)) value.name.clear();
      if (value.quantization) value.quantization->minima = value.quantization->maxima = {};
    }
    for (Node& node : graph.nodes) {
      node = {.op = std::move(node.op),
              .inputs = std::move(node.inputs),
              .outputs = std::move(node.outputs),
              .attributes = std::move(node.attributes)};
    }
  }
}

}  // namespace circlet::converter

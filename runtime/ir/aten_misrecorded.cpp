#include "runtime/ir/aten_misrecorded.h"

namespace circlet {

Misrecorded how_misrecorded(const Graph& graph, const Node& node, std::size_t result) {
  if (node.op == "aten.bincount.default" && node.inputs.size() > 1) return Misrecorded::Type;
  if (result == 0) return Misrecorded::Nothing;
  const bool finds_unique = node.op.starts_with("aten._unique") || node.op.starts_with("aten.unique_consecutive.");
  if (finds_unique && graph.value(node.outputs[0]).type.dtype != DType::Int64) return Misrecorded::Type;
  const Shape& state = graph.value(node.outputs[result]).type.shape;
  return node.op == "aten.lstm.input" && state.size() == 3 && state[1] != 1 ? Misrecorded::Shape : Misrecorded::Nothing;
}

}  // namespace circlet

#include "runtime/ir/unequal_grids.h"

#include <algorithm>

#include "runtime/ir/circle_operator.h"
#include "runtime/ir/quantization.h"

namespace circlet {

bool has_unequal_grids(const Graph& graph, const Node& node) {
  if (node.outputs.empty() || !is_quantized(graph.value(node.outputs[0]))) return false;
  const Quantization& result = *graph.value(node.outputs[0]).quantization;
  return std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
    if (id == kNoValue || !is_quantized(graph.value(id))) return false;
    const Quantization& own = *graph.value(id).quantization;
    return own.scales != result.scales || own.zero_points != result.zero_points;
  });
}

bool rescales_as_one_defines(const Graph& graph, const Node& node) {
  if (!has_unequal_grids(graph, node) || node.inputs[0] == kNoValue || node.attributes.find(kIgnoresScales) != nullptr)
    return false;
  const Value& data = graph.value(node.inputs[0]);
  const DType result = graph.value(node.outputs[0]).type.dtype;
  if (result != DType::UInt8 && result != DType::Int16) return false;
  if (node.op == "GATHER")
    return data.is_constant() && is_quantized(data) &&
           (data.type.dtype != result || data.quantization->scales.size() > 1);
  return circle_operator(node.op).quantized.one_rescales;
}

}  // namespace circlet

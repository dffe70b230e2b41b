#include "kernels/reference/circle/quantized_path.h"

#include <algorithm>

#include "kernels/reference/circle/integer_kernels.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/unequal_grids.h"

namespace circlet {

QuantizedPath quantized_path(const Graph& graph, const Node& node) {
  const auto is_scaled = [&](ValueId id) { return id != kNoValue && is_quantized(graph.value(id)); };
  const bool reads_scaled = std::any_of(node.inputs.begin(), node.inputs.end(), is_scaled);
  const bool writes_scaled = std::any_of(node.outputs.begin(), node.outputs.end(), is_scaled);
  if (!reads_scaled && !writes_scaled) return QuantizedPath::None;

  const CircleOperator::Quantized& row = circle_operator(node.op).quantized;
  if ((row.scales == Scales::Kept && row.may_rescale) || rescales_as_one_defines(graph, node))
    return QuantizedPath::Rescaled;
  // ONE's runtimes have no integer GELU, and LiteRT's 8-bit table holds just what the way through float gives.
  if (node.op != "GELU" && circle::integer_kernel_for(graph, node) != nullptr) return QuantizedPath::Integer;
  if (row.scales == Scales::Crossed) return QuantizedPath::Boundary;
  if (row.scales == Scales::Ignored) return QuantizedPath::Stored;

  const bool writes_float = !node.outputs.empty() && is_floating(graph.value(node.outputs[0]).type.dtype);
  const bool only_constants_are_scaled = std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
    return !is_scaled(id) || graph.value(id).is_constant();
  });
  if (writes_float && only_constants_are_scaled) return QuantizedPath::WeightsOnly;
  return row.scales == Scales::Kept ? QuantizedPath::Stored : QuantizedPath::ThroughFloat;
}

}  // namespace circlet

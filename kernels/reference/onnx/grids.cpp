#include "kernels/reference/onnx/grids.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arguments.h"
#include "runtime/ir/dataflow.h"

namespace circlet::onnx {
namespace {

// That of a QuantizeLinear or a DequantizeLinear between float32 and integers, if it is fixed and not in blocks.
std::optional<Quantization> grid_of(const Graph& graph, const Node& node, ValueId real) {
  const Tensor& scales = graph.value(node.inputs[1]).constant;
  const bool has_zero_points = node.inputs.size() > 2 && node.inputs[2] != kNoValue;
  const Tensor zero_points =
      has_zero_points ? graph.value(node.inputs[2]).constant : Tensor::zeros(DType::Int8, scales.shape());
  const TensorType& type = graph.value(real).type;
  if (!scales.defined() || !zero_points.defined() || scales.rank() > 1 || scales.size() == 0 ||
      scales.dtype() != DType::Float32 || type.dtype != DType::Float32 ||
      node.attributes.get_or("block_size", 0).integer() != 0) {
    return std::nullopt;
  }
  Quantization grid{.zero_points = zero_points.to_integers()};
  for (const double scale : scales.to_reals()) {
    if (!(scale > 0) || std::isinf(scale)) return std::nullopt;
    grid.scales.push_back(static_cast<float>(scale));
  }
  if (scales.size() > 1) grid.axis = axis_in(node.attributes.get_or("axis", 1).integer(), type.shape.size());
  return grid;
}

}  // namespace

void record_grids(Graph& graph) {
  const Dataflow flow(graph);
  const auto dequantizes = [](const Node& node) { return node.op == "DequantizeLinear" && !node.outputs.empty(); };
  for (const Node& node : graph.nodes) {
    if (!dequantizes(node) ||
        flow.readers(node.inputs[0]).front() != static_cast<std::size_t>(&node - graph.nodes.data()))
      continue;
    const ValueId stored = node.inputs[0];
    const std::optional<Quantization> grid = grid_of(graph, node, node.outputs[0]);
    const auto reads_alike = [&](std::size_t position) {
      const Node& reader = graph.nodes[position];
      return dequantizes(reader) && std::count(reader.inputs.begin() + 1, reader.inputs.end(), stored) == 0 &&
             grid_of(graph, reader, reader.outputs[0]) == grid;
    };
    const Node* maker = flow.producer(stored) ? &graph.nodes[*flow.producer(stored)] : nullptr;
    const bool is_made_alike = maker == nullptr
                                   ? graph.value(stored).is_constant()
                                   : maker->op == "QuantizeLinear" && grid_of(graph, *maker, maker->inputs[0]) == grid;
    if (is_made_alike && std::all_of(flow.readers(stored).begin(), flow.readers(stored).end(), reads_alike) &&
        std::count(graph.outputs.begin(), graph.outputs.end(), stored) == 0) {
      graph.value(stored).quantization = grid;
    }
  }
}

}  // namespace circlet::onnx

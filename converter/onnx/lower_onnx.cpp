#include "converter/onnx/lower_onnx.h"

#include <algorithm>
#include <set>

#include "converter/lower/lower.h"
#include "converter/onnx/operands.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/onnx_node.h"

namespace circlet {
namespace {

using namespace converter;
using namespace converter::from_onnx;

const Lowerings& onnx_lowerings() {
  static const Lowerings table = [] {
    Lowerings all("");
    for (const auto add : {add_elementwise, add_indexing, add_layers, add_movement, add_resizing, add_sequences,
                           add_statistics, add_subgraphs, add_windows}) {
      add(all);
    }
    return all;
  }();
  return table;
}

bool same_number(const Graph& graph, const Node& first, const Node& second, std::size_t slot) {
  const auto content = [&](const Node& node) {
    return slot < node.inputs.size() && node.inputs[slot] != kNoValue ? graph.value(node.inputs[slot]).constant
                                                                      : Tensor();
  };
  const Tensor a = content(first), b = content(second);
  return a.defined() && b.defined() && a.size() == 1 && b.size() == 1 && a.dtype() == b.dtype() &&
         a.real(0) == b.real(0);
}

// A tensor that is put on a grid and taken off it again can be a quantized tensor of Circle's.
void join_quantize_pairs(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    const std::optional<std::size_t> maker =
        node.op == "DequantizeLinear" ? flow.producer(node.inputs[0]) : std::nullopt;
    if (!maker || graph.nodes[*maker].op != "QuantizeLinear") continue;
    const Node& first = graph.nodes[*maker];
    const auto is_float = [&](ValueId id) { return graph.value(id).type.dtype == DType::Float32; };
    if (same_number(graph, first, node, 1) && same_number(graph, first, node, 2) && is_float(first.inputs[0]) &&
        is_float(first.inputs[1]) && is_float(node.outputs[0]) && first.attributes.find("precision") == nullptr) {
      node.op = kThroughGrid;
      node.inputs[0] = first.inputs[0];
      node.attributes = {};
      node.origins.insert(node.origins.begin(), first.origins.begin(), first.origins.end());
    }
  }
}

// The other operators mean the same in every opset, once their attributes are read.
void drop_idle_opsets(Graph& graph) {
  static const std::set<std::string_view> by_opset = {"Softmax",  "LogSoftmax", "Hardmax",  "Resize",
                                                      "Upsample", "DFT",        "RoiAlign", "GroupNormalization"};
  for (Node& node : graph.nodes) {
    if (!by_opset.contains(node.op)) node.attributes.erase(onnx::kOpset);
  }
}

}  // namespace

std::vector<GraphEditor> lower_onnx(const Model& source) {
  Model prepared = source;
  for (Graph& graph : prepared.graphs) {
    join_quantize_pairs(graph);
    drop_idle_opsets(graph);
  }
  return lower(prepared, {onnx_lowerings(), [](const Node&) { return true; }, "`circlet ops` lists what converts."});
}

bool is_convertible_from_onnx(std::string_view op) { return onnx_lowerings().find(op) != nullptr; }

}  // namespace circlet

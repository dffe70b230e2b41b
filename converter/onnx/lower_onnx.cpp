#include "converter/onnx/lower_onnx.h"

#include <set>

#include "converter/lower/lower.h"
#include "converter/onnx/idioms.h"
#include "converter/onnx/operands.h"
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
    join_idioms(graph);
    drop_idle_opsets(graph);
  }
  return lower(prepared, {onnx_lowerings(), [](const Node&) { return true; }, "`circlet ops` lists what converts."});
}

bool is_convertible_from_onnx(std::string_view op) { return onnx_lowerings().find(op) != nullptr; }

}  // namespace circlet

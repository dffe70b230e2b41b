#include "runtime/io/circle/plain_forms.h"

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"
#include "runtime/ir/unequal_grids.h"

namespace circlet::circle_io {
namespace {

bool has_constant(const Graph& graph, const Node& node, std::size_t slot) {
  return slot < node.inputs.size() && node.inputs[slot] != kNoValue && graph.value(node.inputs[slot]).is_constant();
}

// The reader has filled in the operand already.
void take_dense_constant(Graph& graph, const Node& node) {
  require(has_constant(graph, node, 0) && node.outputs.size() == 1, "the operand of a DENSIFY must be a constant");
  Value& result = graph.value(node.outputs[0]);
  result.constant = graph.value(node.inputs[0]).constant;
  result.type.shape = result.constant.shape();
}

// circle2circle can store weights in strips of 16 rows, each strip column by column.
void unshuffle(Graph& graph, Node& node) {
  constexpr std::int64_t kStrip = 16;
  if (!(node.attributes.get_or("weights_format", "") == Attribute("SHUFFLED16x1FLOAT32"))) return;
  if (!has_constant(graph, node, 1)) return;
  Value weights = graph.value(node.inputs[1]);
  const Shape shape = weights.type.shape;
  require(shape.size() == 2 && shape[0] % kStrip == 0, "the shuffled weights '{}' are {}", weights.name,
          weights.type.text());
  const Tensor& stored = weights.constant;
  weights.constant = stored.view({shape[0] / kStrip, kStrip, shape[1]}, {kStrip * shape[1], 1, kStrip}, stored.offset())
                         .reshaped(shape);
  node.inputs[1] = graph.add_value(std::move(weights));
  node.attributes.set("weights_format", "DEFAULT");
}

// LiteRT's kernels for float data read weights of the type uint8 as int8, which TFLite once lacked, with no zero point.
void read_hybrid_weights_as_signed(Graph& graph, Node& node) {
  const bool is_hybrid_kernel = node.op == "FULLY_CONNECTED" || node.op == "CONV_2D" || !state_slots(node).empty();
  if (!is_hybrid_kernel || node.outputs.empty() || !is_floating(graph.value(node.outputs[0]).type.dtype)) return;
  for (std::size_t slot = 1; slot < node.inputs.size(); ++slot) {
    if (!has_constant(graph, node, slot)) continue;
    const Value& stored = graph.value(node.inputs[slot]);
    if (stored.type.dtype != DType::UInt8 || !is_quantized(stored)) continue;
    Value weights = stored;
    weights.type.dtype = DType::Int8;
    weights.constant = weights.constant.cast(DType::Int8);
    std::fill(weights.quantization->zero_points.begin(), weights.quantization->zero_points.end(), 0);
    node.inputs[slot] = graph.add_value(std::move(weights));
  }
}

void rename_if_complex(const Graph& graph, Node& node) {
  static const std::set<std::string_view> unchanged{
      "ASSIGN_VARIABLE", "COMPLEX_ABS",         "IF",   "IMAG", "READ_VARIABLE", "REAL",
      "RFFT2D",          "STABLEHLO_COMPOSITE", "WHILE"};
  const auto is_complex = [&](ValueId id) { return id != kNoValue && graph.value(id).is_complex; };
  const bool touches = std::any_of(node.inputs.begin(), node.inputs.end(), is_complex) ||
                       std::any_of(node.outputs.begin(), node.outputs.end(), is_complex);
  if (touches && !unchanged.contains(node.op)) node.op.insert(0, kComplexPrefix);
}

}  // namespace

void bring_to_plain_forms(Graph& graph, bool is_tflite) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == "DENSIFY") {
      take_dense_constant(graph, node);
      continue;
    }
    unshuffle(graph, node);
    if (is_tflite) read_hybrid_weights_as_signed(graph, node);
    if (is_tflite && rescales_as_one_defines(graph, node)) node.attributes.set(kIgnoresScales, true);
    rename_if_complex(graph, node);
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace circlet::circle_io

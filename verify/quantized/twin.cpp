#include "verify/quantized/twin.h"

#include <algorithm>

#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/circle/integer_kernels.h"
#include "runtime/core/error.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"
#include "verify/quantized/weights.h"

namespace circlet::verify {
namespace {

constexpr const char* kUnchanged = "UNCHANGED";

// Runtimes apply a weight's scales along its output channels, whichever axis the file names. The lint reports that.
void correct_weight_axis(Graph& graph, const Node& node) {
  const std::optional<WeightedSlots> slots = weighted_slots(node);
  if (!slots || node.inputs.size() < 2 || node.inputs[1] == kNoValue) return;
  Value& weights = graph.value(node.inputs[1]);
  if (is_quantized(weights)) weights.quantization->axis = static_cast<std::int32_t>(slots->channel_axis);
}

void make_float(Graph& graph) {
  const auto is_on_grid = [&](ValueId id) { return id != kNoValue && is_quantized(graph.value(id)); };
  for (Node& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    correct_weight_axis(graph, node);
    if ((node.op == "QUANTIZE" || node.op == "DEQUANTIZE") &&
        (is_on_grid(node.inputs[0]) || is_on_grid(node.outputs[0]))) {
      node.op = kUnchanged;
    }
  }
  for (Value& value : graph.values) {
    if (!is_quantized(value)) continue;
    if (value.is_constant()) value.constant = weight_values(value);
    value.type.dtype = DType::Float32;
    value.quantization.reset();
  }
}

template <typename Test>
bool has_value(const Model& model, Test test) {
  return std::any_of(model.graphs.begin(), model.graphs.end(),
                     [&](const Graph& graph) { return std::any_of(graph.values.begin(), graph.values.end(), test); });
}

}  // namespace

bool has_half_constants(const Model& model) {
  return has_value(model, [](const Value& value) {
    return value.is_constant() && is_floating(value.type.dtype) && byte_width(value.type.dtype) == 2;
  });
}

bool is_rounded(const Model& candidate, const Model& source) {
  const auto widens_weights = [](const Graph& graph) {
    return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
      return node.op == "DEQUANTIZE" && !node.inputs.empty() && node.inputs[0] != kNoValue &&
             graph.value(node.inputs[0]).is_constant();
    });
  };
  return has_value(candidate,
                   [](const Value& value) { return is_quantized(value) || block_encoding(value) != nullptr; }) ||
         (std::any_of(candidate.graphs.begin(), candidate.graphs.end(), widens_weights) && !has_half_constants(source));
}

bool quantizes_activations(const Model& model) {
  const Graph& graph = model.entry();
  const Dataflow flow(graph);
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    if (node.outputs.empty() || !flow.varies(node.outputs[0])) return false;
    return is_quantized(graph.value(node.outputs[0])) ||
           (model.dialect == Dialect::Aten && node.op.find("quant") != std::string::npos);
  });
}

KernelTable kernels_to_judge(const Model& source, const KernelTable& circle_kernels) {
  const std::vector<std::string> approximated = circle::approximated_operators();
  for (const Graph& graph : source.graphs) {
    for (const Node& node : graph.nodes) {
      const bool is_listed = std::find(approximated.begin(), approximated.end(), node.op) != approximated.end();
      if (is_listed && circle::integer_kernel_for(graph, node) != nullptr) return circle_kernels;
    }
  }
  return without_approximations(circle_kernels);
}

FloatTwin::FloatTwin(const Model& quantized, const KernelTable& circle_kernels)
    : model(quantized), kernels(circle_kernels) {
  kernels.add(kUnchanged, {Numerics::Moves, [](Call& call) { return std::vector{call.input(0)}; }});
  in_file(quantized.path, [&] { std::for_each(model.graphs.begin(), model.graphs.end(), make_float); });
}

Model FloatTwin::with_weights(const std::map<ValueId, Tensor>& weights) const {
  Model changed = model;
  for (const auto& [id, tensor] : weights) {
    changed.entry().value(id).constant = tensor;
    changed.entry().value(id).type.dtype = DType::Float32;
  }
  for (Node& node : changed.entry().nodes) {
    if (node.op == "DEQUANTIZE" && !node.inputs.empty() && weights.contains(node.inputs[0])) node.op = kUnchanged;
  }
  return changed;
}

}  // namespace circlet::verify

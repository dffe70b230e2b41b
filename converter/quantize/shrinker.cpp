#include "converter/quantize/shrinker.h"

#include <algorithm>

namespace circlet {
namespace {

// A file with float16 weights widens each by a DEQUANTIZE.
void widen_half_weights(Graph& graph) {
  std::erase_if(graph.nodes, [&](const Node& node) {
    if (node.op != "DEQUANTIZE" || node.inputs.empty() || node.inputs[0] == kNoValue || node.outputs.size() != 1)
      return false;
    const Tensor stored = graph.value(node.inputs[0]).constant;
    if (!stored.defined() || !is_floating(stored.dtype())) return false;
    graph.value(node.outputs[0]).constant = stored.cast(DType::Float32);
    return true;
  });
}

}  // namespace

Shrinker::Shrinker(Model model, ShrinkOptions options, const CalibrationSet& samples, Parallel& parallel)
    : model_(std::move(model)), options_(std::move(options)), rounder_(options_.weights, parallel) {
  require_matches(model_, options_.layers);
  if (options_.quantize) widen_half_weights(model_.entry());
  if (options_.quantize) ranges_ = calibrate(model_, samples, options_.quantize->percentile, parallel);
}

// An integer GATHER has one scale for its whole table, and so could not share the bytes of weights with one for each
// row.
bool Shrinker::shares_table(const Node& node) const {
  const std::optional<QuantizeOptions>& quantize = options_.quantize;
  if (!quantize || quantize->dtype != DType::Int8 || !quantize->per_channel) return false;
  if (quantize->target.value_or(Target::Litert) != Target::Litert ||
      weight_slot(model_.entry(), node) != std::size_t{0})
    return false;
  const std::vector<Node>& nodes = model_.entry().nodes;
  return std::any_of(nodes.begin(), nodes.end(), [&](const Node& other) {
    return other.op == "FULLY_CONNECTED" && other.inputs.size() > 1 && other.inputs[1] == node.inputs[0];
  });
}

Shrinker::Attempt Shrinker::shrink(std::vector<LayerChoice> layers) {
  for (const Node& node : model_.entry().nodes) {
    if (shares_table(node)) layers.insert(layers.begin(), {literal_pattern(node.name), DType::Float32, Codes::Int8});
  }
  layers.insert(layers.end(), options_.layers.begin(), options_.layers.end());
  return apply(layers, true);
}

Shrinker::Attempt Shrinker::shrink_only(const LayerChoice& layer) { return apply({{"*"}, layer}, false); }

Shrinker::Attempt Shrinker::apply(const std::vector<LayerChoice>& layers, bool with_boundary) {
  Attempt attempt{{model_}};
  if (std::optional<QuantizeOptions> quantize = options_.quantize) {
    quantize->layers = layers;
    quantize->quantized_boundary = quantize->quantized_boundary && with_boundary;
    attempt.changed = quantize_model(attempt.model, *quantize, ranges_, attempt.notes);
  }
  const auto has_small_weights = [](const LayerChoice& choice) { return choice.weights.has_value(); };
  if (options_.weights.codes || std::any_of(layers.begin(), layers.end(), has_small_weights)) {
    attempt.changed += rounder_.round(attempt.model, layers, attempt.notes);
  }
  return attempt;
}

}  // namespace circlet

#include "verify/report/accuracy_text.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace circlet::verify {
namespace {

std::string describe_calls(const std::vector<OutputMetrics>& calls) {
  if (calls.size() < 2) return {};
  const auto worst =
      std::min_element(calls.begin(), calls.end(), [](const auto& a, const auto& b) { return a[kDb] < b[kDb]; });
  return fmt::format("  calls:    {:.1f} dB at the first, {:.1f} dB at the last, {:.1f} dB at the worst, call {}\n",
                     calls.front()[kDb], calls.back()[kDb], (*worst)[kDb], worst - calls.begin());
}

std::string describe_layer(const LayerAccuracy& layer) {
  std::string what = layer.op;
  if (!layer.weights.empty()) what += fmt::format(" with {} weights", layer.weights);
  if (!layer.source.module_path.empty()) what += " in " + layer.source.module_path;
  if (!layer.source.file.empty()) what += ", " + Origin{.file = layer.source.file, .line = layer.source.line}.text();
  return fmt::format("{} ({}): own {:.1f} dB, gathered {:.1f} dB, {:.2g}% clipped", layer.source.node, what,
                     layer.own_db, layer.gathered_db, 100 * layer.clipped);
}

// A layer's own error is small where an outlier fills its signal. The loss then shows at the layer that reads the rest.
std::string describe_drop(const std::vector<LayerAccuracy>& layers) {
  constexpr double kNotable = 10;
  double lowest = layers.empty() ? 0 : layers[0].gathered_db, largest = kNotable;
  std::string text;
  for (const LayerAccuracy& layer : layers) {
    if (const double drop = std::min(lowest, layer.own_db) - layer.gathered_db; drop > largest) {
      largest = drop;
      text = fmt::format("  drop:     {}; it needs more digits of its operands\n", printable(describe_layer(layer)));
    }
    lowest = std::min(lowest, layer.gathered_db);
  }
  return text;
}

}  // namespace

std::string describe(const Accuracy& accuracy) {
  constexpr std::size_t kMostShown = 3;
  std::string text = fmt::format("accuracy on {} sample{}:\n", accuracy.samples, accuracy.samples == 1 ? "" : "s");
  for (std::size_t i = 0; i < std::min(kMostShown, accuracy.outputs.size()); ++i) {
    const OutputAccuracy& output = accuracy.outputs[i];
    text += fmt::format("  output:   {}: {:.1f} dB", printable(output.source.node), output.metrics.back());
    for (std::size_t m = 0; m + 1 < kOutputMetrics.size(); ++m) {
      text += fmt::format(", {} {:.4g}", kOutputMetrics[m].name, output.metrics[m]);
    }
    text += '\n' + describe_calls(output.by_call);
  }
  const std::vector<std::size_t> ranked = rank_layers(accuracy);
  for (std::size_t i = 0; i < std::min(kMostShown, ranked.size()); ++i) {
    text += fmt::format("  {:<10}{}\n", i == 0 ? "worst:" : "", printable(describe_layer(accuracy.layers[ranked[i]])));
  }
  return text + describe_drop(accuracy.layers);
}

}  // namespace circlet::verify

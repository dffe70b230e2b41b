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

constexpr std::size_t kMostShown = 3;

std::string name_layer(const LayerAccuracy& layer) {
  std::string what = layer.op;
  if (!layer.weights.empty()) what += fmt::format(" with {} weights", layer.weights);
  if (!layer.source.module_path.empty()) what += " in " + layer.source.module_path;
  if (!layer.source.file.empty()) what += ", " + Origin{.file = layer.source.file, .line = layer.source.line}.text();
  return fmt::format("{} ({})", layer.source.node, what);
}

std::string describe_own_error(const LayerAccuracy& layer) {
  return fmt::format("{}: own {:.1f} dB", name_layer(layer), layer.own_db);
}

std::string describe_layer(const LayerAccuracy& layer) {
  const std::string range = layer.largest ? fmt::format("reaches {:.3g}", *layer.largest)
                                          : fmt::format("{:.2g}% clipped", 100 * layer.clipped);
  return fmt::format("{}, gathered {:.1f} dB, {}", describe_own_error(layer), layer.gathered_db, range);
}

std::string describe_float16(const Accuracy& accuracy) {
  constexpr std::size_t kMostNamed = 12;
  std::string text;
  const auto tightest = std::max_element(accuracy.layers.begin(), accuracy.layers.end(),
                                         [](const auto& a, const auto& b) { return a.largest < b.largest; });
  if (tightest != accuracy.layers.end() && tightest->largest > 0) {
    text = fmt::format("  headroom: {:.3g} times at the least, at {}\n",
                       highest_real(DType::Float16) / *tightest->largest, printable(name_layer(*tightest)));
  }
  std::vector<std::string> kept;
  for (const LayerAccuracy& layer : accuracy.layers) {
    if (layer.needs_float32 && std::count(kept.begin(), kept.end(), layer.source.node) == 0)
      kept.push_back(layer.source.node);
  }
  if (kept.empty()) return text;
  text += "  keep:     in float32, ";
  for (std::size_t i = 0; i < std::min(kMostNamed, kept.size()); ++i) text += (i == 0 ? "" : ", ") + printable(kept[i]);
  if (kept.size() > kMostNamed) text += fmt::format(" and {} more, which --json lists", kept.size() - kMostNamed);
  return text + (accuracy.db_if_kept ? fmt::format("; the worst output then has {:.1f} dB\n", *accuracy.db_if_kept)
                                     : "; that is not enough yet\n");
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

std::string counted(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_costs(const Accuracy& accuracy, std::string (*layer_text)(const LayerAccuracy&)) {
  std::string text;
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
    text += fmt::format("  {:<10}{}\n", i == 0 ? "worst:" : "", printable(layer_text(accuracy.layers[ranked[i]])));
  }
  return text;
}

}  // namespace

std::string describe(const Accuracy& accuracy) {
  return fmt::format("accuracy {}on {}:\n", accuracy.in_float16 ? "in float16 " : "",
                     counted(accuracy.samples, "sample")) +
         describe_costs(accuracy, describe_layer) + describe_drop(accuracy.layers) +
         (accuracy.in_float16 ? describe_float16(accuracy) : "");
}

std::string describe(const DeviceSummary& device) {
  const std::string costs = describe_costs(device.accuracy, describe_own_error);
  return fmt::format("on the runtime, in {}{}\n{}", counted(device.starts, "start"), costs.empty() ? "" : ":", costs);
}

}  // namespace circlet::verify

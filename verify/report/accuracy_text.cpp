#include "verify/report/accuracy_text.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace circlet::verify {

std::string describe(const Accuracy& accuracy) {
  constexpr std::size_t kMostShown = 3;
  std::string text = fmt::format("accuracy on {} sample{}:\n", accuracy.samples, accuracy.samples == 1 ? "" : "s");
  for (std::size_t i = 0; i < std::min(kMostShown, accuracy.outputs.size()); ++i) {
    const OutputAccuracy& output = accuracy.outputs[i];
    text += fmt::format("  output:   {}: {:.1f} dB", printable(output.source.node), output.metrics.back());
    for (std::size_t m = 0; m + 1 < kOutputMetrics.size(); ++m) {
      text += fmt::format(", {} {:.4g}", kOutputMetrics[m].name, output.metrics[m]);
    }
    text += '\n';
  }
  const std::vector<std::size_t> ranked = rank_layers(accuracy);
  for (std::size_t i = 0; i < std::min(kMostShown, ranked.size()); ++i) {
    const LayerAccuracy& layer = accuracy.layers[ranked[i]];
    const std::string place = Origin{.file = layer.source.file, .line = layer.source.line}.text();
    text += printable(fmt::format("  {:<10}{} ({}{}{}): own {:.1f} dB, gathered {:.1f} dB, {:.2g}% clipped",
                                  i == 0 ? "worst:" : "", layer.source.node, layer.op,
                                  layer.source.file.empty() ? "" : ", ", layer.source.file.empty() ? "" : place,
                                  layer.own_db, layer.gathered_db, 100 * layer.clipped)) +
            '\n';
  }
  return text;
}

}  // namespace circlet::verify

#include "gate/peak_bytes.h"

#include <algorithm>

namespace circlet::gate {

double peak_bytes(const Graph& graph) {
  // A value lives from its maker's position to its last reader's; the inputs stand before the first node.
  std::vector<std::size_t> last(graph.values.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const auto* ids : {&graph.nodes[i].inputs, &graph.nodes[i].outputs}) {
      for (const ValueId id : *ids) {
        if (id != kNoValue) last[static_cast<std::size_t>(id)] = i;
      }
    }
  }
  for (const ValueId id : graph.outputs) last[static_cast<std::size_t>(id)] = graph.nodes.size();
  std::vector<double> freed(graph.nodes.size() + 1);
  double live = 0;
  const auto make = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (id == kNoValue) continue;
      auto bytes = static_cast<double>(byte_width(graph.value(id).type.dtype));
      for (const std::int64_t size : graph.value(id).type.shape)
        bytes *= size == kDynamic ? 1 : static_cast<double>(size);
      live += bytes;
      freed[last[static_cast<std::size_t>(id)]] += bytes;
    }
  };
  make(graph.inputs);
  double peak = live;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    make(graph.nodes[i].outputs);
    peak = std::max(peak, live);
    live -= freed[i];
  }
  return peak;
}

}  // namespace circlet::gate

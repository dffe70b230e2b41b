#include "verify/origins.h"

#include <algorithm>

namespace circlet::verify {

Origin origin_of(const Node& node) {
  Origin origin = node.origins.empty() ? Origin() : node.origins.front();
  origin.node = node.name;
  return origin;
}

Origin origin_of(const Graph& graph, const Dataflow& flow, ValueId id) {
  const std::optional<std::size_t> position = std::max(flow.last_writer(id), flow.producer(id));
  return position ? origin_of(graph.nodes[*position]) : Origin{.node = graph.value(id).name};
}

}  // namespace circlet::verify

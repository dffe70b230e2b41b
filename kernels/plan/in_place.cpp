#include "kernels/plan/in_place.h"

#include <algorithm>

namespace circlet::plan {
namespace {

bool reads_memory_layout(const Node& node) {
  return node.op.find("stride") != std::string::npos || node.op.find("storage_offset") != std::string::npos ||
         node.op.find("is_contiguous") != std::string::npos;
}

}  // namespace

InPlaceHazards::InPlaceHazards(const Graph& graph) : dataflow_(graph), visible_(graph.values.size()) {
  const auto index = [](ValueId id) { return static_cast<std::size_t>(id); };
  const auto storage = [&](ValueId id) { return index(dataflow_.storage_of(id)); };

  std::vector<std::size_t> last_read(graph.values.size());
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    for (const ValueId id : graph.nodes[position].inputs) {
      if (id != kNoValue) last_read[index(id)] = position;
    }
  }
  for (const ValueId id : graph.outputs) last_read[index(id)] = graph.nodes.size();

  // By storage: the last node to read any value that has been made in it so far.
  std::vector<std::size_t> wanted_until(graph.values.size());
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    for (const std::size_t slot : node.writes) {
      const ValueId target = node.inputs[slot];
      // A write through a view is left to the reference, which knows whether the view overlaps itself.
      const auto producer = dataflow_.producer(target);
      const bool whole = producer && (storage(target) == index(target) || !graph.nodes[*producer].writes.empty());
      const auto shares = [&](ValueId id) { return id != kNoValue && storage(id) == storage(target); };
      if (!whole || wanted_until[storage(target)] > position ||
          std::count_if(node.inputs.begin(), node.inputs.end(), shares) > 1) {
        visible_[storage(target)] = true;
      }
    }
    if (reads_memory_layout(node) && !node.inputs.empty() && node.inputs[0] != kNoValue) {
      visible_[storage(node.inputs[0])] = true;
    }
    for (const ValueId id : node.outputs)
      wanted_until[storage(id)] = std::max(wanted_until[storage(id)], last_read[index(id)]);
  }
}

}  // namespace circlet::plan

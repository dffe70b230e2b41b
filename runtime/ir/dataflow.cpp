#include "runtime/ir/dataflow.h"

#include <algorithm>
#include <numeric>

namespace circlet {

Dataflow::Dataflow(const Graph& graph)
    : producers_(graph.values.size()),
      last_writers_(graph.values.size()),
      readers_(graph.values.size()),
      sources_(graph.nodes.size()),
      storage_(graph.values.size()),
      varies_(graph.values.size()) {
  std::iota(storage_.begin(), storage_.end(), 0);
  for (const ValueId input : graph.inputs) varies_[index(input)] = true;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    bool varies = false;
    const auto read = [&](ValueId value) {
      std::vector<std::size_t>& readers = readers_[index(value)];
      if (!readers.empty() && readers.back() == position) return;
      readers.push_back(position);
      sources_[position].push_back(value);
      varies = varies || varies_[index(value)];
    };
    for (const ValueId input : node.inputs) {
      if (input == kNoValue) continue;
      read(input);
      // Each writer reads the one before it, so the latest stands for them all.
      if (const auto writer = last_writer(input); writer && producer(input) < writer) {
        std::for_each(graph.nodes[*writer].outputs.begin(), graph.nodes[*writer].outputs.end(), read);
      }
    }
    std::optional<std::size_t> shared = node.aliases;
    if (!shared && !node.writes.empty() && node.outputs.size() == 1 && node.op.find("_.") != std::string::npos) {
      shared = node.writes.front();  // an in-place operator returns what it wrote
    }
    for (const ValueId output : node.outputs) {
      producers_[index(output)] = position;
      varies_[index(output)] = varies;
      if (shared) storage_[index(output)] = storage_of(node.inputs[*shared]);
    }
    for (const std::size_t slot : node.writes) last_writers_[index(storage_of(node.inputs[slot]))] = position;
  }
}

std::optional<std::size_t> Dataflow::producer(ValueId value) const { return producers_[index(value)]; }
std::optional<std::size_t> Dataflow::last_writer(ValueId value) const {
  return last_writers_[index(storage_of(value))];
}

}  // namespace circlet

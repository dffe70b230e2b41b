#include "runtime/ir/cut.h"

#include <algorithm>
#include <set>

namespace circlet {

Cutter::Cutter(const Graph& graph, const Dataflow& flow) : graph_(graph), flow_(flow) {
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    for (const std::size_t slot : node.writes) writers_[flow.storage_of(node.inputs[slot])].push_back(position);
  }
}

Cut Cutter::find(std::vector<ValueId> results, std::size_t read_after, const IsEntry& is_entry) const {
  return around({}, std::move(results), read_after, is_entry);
}

Cut Cutter::around(const std::vector<std::size_t>& wanted, std::vector<ValueId> results, std::size_t read_after,
                   const IsEntry& is_entry) const {
  std::set<std::size_t> nodes;
  std::set<ValueId> entries, tied;
  std::vector<std::size_t> open;
  const auto take = [&](std::size_t position) {
    if (nodes.insert(position).second) open.push_back(position);
  };
  const auto reach = [&](ValueId id) {
    const std::optional<std::size_t> maker = flow_.producer(id);
    if (maker && !is_entry(id)) return take(*maker);
    if (maker || !graph_.value(id).is_constant()) entries.insert(id);
  };
  // Takes the views and writes that lead from a storage's owner to this value.
  const auto tie = [&](ValueId id) {
    const ValueId owner = flow_.storage_of(id);
    while (id != owner && tied.insert(id).second) {
      const std::size_t maker = flow_.producer(id).value();
      const Node& node = graph_.nodes[maker];
      take(maker);
      id = node.inputs[node.aliases ? *node.aliases : node.writes.front()];
    }
    reach(owner);
  };
  const auto read = [&](ValueId id, std::size_t position) {
    const auto found = writers_.find(flow_.storage_of(id));
    if (found == writers_.end()) return reach(id);
    const std::vector<std::size_t>& writers = found->second;
    const auto end = std::lower_bound(writers.begin(), writers.end(), position);
    if (end == writers.begin() || *std::prev(end) <= flow_.producer(id)) return reach(id);
    tie(id);
    for (auto writer = writers.begin(); writer != end; ++writer) {
      take(*writer);
      const Node& node = graph_.nodes[*writer];
      for (const std::size_t slot : node.writes) tie(node.inputs[slot]);
    }
  };

  std::for_each(wanted.begin(), wanted.end(), take);
  for (const ValueId id : results) read(id, read_after);
  while (!open.empty()) {
    const std::size_t position = open.back();
    open.pop_back();
    for (const ValueId id : graph_.nodes[position].inputs) {
      if (id != kNoValue) read(id, position);
    }
  }
  std::erase_if(entries, [&](ValueId id) { return nodes.contains(flow_.producer(id).value_or(SIZE_MAX)); });
  return {{nodes.begin(), nodes.end()}, {entries.begin(), entries.end()}, std::move(results)};
}

CutModel::CutModel(const Model& whole, const Cut& cut) {
  const Graph& from = whole.entry();
  Graph graph{.name = from.name};
  std::map<ValueId, ValueId> copies{{kNoValue, kNoValue}};
  const auto copy_of = [&](ValueId original) {
    const auto [entry, is_new] = copies.try_emplace(original, kNoValue);
    if (is_new) {
      entry->second = graph.add_value(from.value(original));
      originals.push_back(original);
    }
    return entry->second;
  };
  for (const ValueId id : cut.entries) graph.inputs.push_back(copy_of(id));
  bool runs_subgraphs = false;
  for (const std::size_t position : cut.nodes) {
    Node node = from.nodes[position];
    for (ValueId& id : node.inputs) id = copy_of(id);
    for (ValueId& id : node.outputs) id = copy_of(id);
    for (const auto& attribute : node.attributes) runs_subgraphs = runs_subgraphs || attribute.second.is<Subgraph>();
    graph.nodes.push_back(std::move(node));
  }
  for (const ValueId id : cut.results) graph.outputs.push_back(copy_of(id));

  model.dialect = whole.dialect;
  model.path = whole.path;
  model.description = whole.description;
  model.graphs.push_back(std::move(graph));
  if (runs_subgraphs) model.graphs.insert(model.graphs.end(), whole.graphs.begin() + 1, whole.graphs.end());
}

}  // namespace circlet

#include "verify/match/group.h"

#include <algorithm>
#include <map>

namespace circlet::verify {
namespace {

Group gather(const Side& side, ValueId result, bool is_output, const std::map<ValueId, std::size_t>& paired) {
  std::set<std::size_t> nodes;
  std::set<std::size_t> anchors;
  std::vector<std::size_t> open;
  const auto reach = [&](std::optional<std::size_t> node) {
    if (node && nodes.insert(*node).second) open.push_back(*node);
  };
  reach(side.flow().producer(result));
  if (is_output) reach(side.flow().last_writer(result));
  while (!open.empty()) {
    const std::size_t node = open.back();
    open.pop_back();
    for (const ValueId id : side.flow().sources(node)) {
      if (const auto anchor = paired.find(id); anchor != paired.end()) {
        anchors.insert(anchor->second);
      } else {
        reach(side.flow().producer(id));
      }
    }
  }
  return {{nodes.begin(), nodes.end()}, {anchors.begin(), anchors.end()}};
}

// Options and constants are what a converter most often gets wrong, so the node with the most of them comes first.
std::int64_t suspicion(const Side& side, std::size_t position) {
  const Node& node = side.node(position);
  if (side.only_moves(position)) return 0;
  std::int64_t parameters = 1;
  for (const auto& entry : node.attributes) parameters += entry.second.is<double>() ? 1 : 0;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue || side.flow().varies(id)) continue;
    const Shape& shape = side.graph().value(id).type.shape;
    parameters += is_static(shape) ? element_count(shape) : 1;
  }
  return parameters;
}

}  // namespace

Groups groups_of(const Graphs& graphs, const Pairing& pairing, std::size_t site, std::size_t usable_pairs) {
  std::map<ValueId, std::size_t> in_source;
  std::map<ValueId, std::size_t> in_candidate;
  for (std::size_t i = 0; i < std::min({site, usable_pairs, pairing.pairs.size()}); ++i) {
    in_source.emplace(pairing.pairs[i].source, i);
    in_candidate.emplace(pairing.pairs[i].candidate, i);
  }
  const Pair pair = graphs.sites(pairing)[site];
  const bool is_output = site >= pairing.pairs.size();
  return {gather(graphs.source, pair.source, is_output, in_source),
          gather(graphs.candidate, pair.candidate, is_output, in_candidate)};
}

bool rearranges(const Side& side, std::size_t node) {
  const Node& made = side.node(node);
  if (!side.only_moves(node) || made.outputs.size() != 1) return false;
  const auto sizes = [&](ValueId id) {
    Shape shape = side.graph().value(id).type.shape;
    std::erase(shape, kDynamic);
    return element_count(shape);
  };
  const auto is_data = [&](ValueId id) {
    return id != kNoValue && side.flow().varies(id) && !side.graph().value(id).aten.is_number;
  };
  return std::count_if(made.inputs.begin(), made.inputs.end(), is_data) == 1 && is_data(made.inputs[0]) &&
         sizes(made.inputs[0]) == sizes(made.outputs[0]);
}

std::vector<Origin> blame(const Side& source, const Group& group, ValueId result) {
  constexpr std::size_t kMostBlamed = 4;
  // Past this size the group is no fusion, but everything after a fault from which the graphs never recover.
  constexpr std::size_t kLargestFusion = 12;
  std::vector<std::size_t> suspects = group.nodes;
  const auto drop_unless_all = [&](auto is_innocent) {
    if (!std::all_of(suspects.begin(), suspects.end(), is_innocent)) std::erase_if(suspects, is_innocent);
  };
  drop_unless_all([&](std::size_t node) { return !source.varies(node); });
  drop_unless_all(
      [&](std::size_t node) { return source.graph().value(source.node(node).outputs.at(0)).aten.is_number; });
  const auto changes_nothing = [&](std::size_t node) {
    const Node& made = source.node(node);
    const auto is_named = [&](const char* word) { return made.op.find(word) != std::string::npos; };
    const bool reorders =
        is_named("transpose") || is_named("permute") || is_named("swap") || is_named("movedim") || is_named("aten.t.");
    return made.aliases && made.writes.empty() && rearranges(source, node) && !reorders;
  };
  drop_unless_all(changes_nothing);
  if (suspects.size() <= kLargestFusion) {
    std::stable_sort(suspects.begin(), suspects.end(),
                     [&](std::size_t a, std::size_t b) { return suspicion(source, a) > suspicion(source, b); });
  }
  suspects.resize(std::min(suspects.size(), kMostBlamed));
  std::vector<Origin> origins;
  origins.reserve(suspects.size());
  for (const std::size_t node : suspects) origins.push_back(source.origin(node));
  if (origins.empty()) origins.push_back({.node = source.graph().value(result).name});
  return origins;
}

std::vector<BlamedOperator> describe_operators(const Side& side, const std::vector<std::size_t>& nodes) {
  constexpr std::size_t kMostShown = 24;
  const Graph& graph = side.original() != nullptr ? *side.original() : side.graph();
  std::vector<BlamedOperator> operators;
  for (const std::size_t position : std::span(nodes).first(std::min(nodes.size(), kMostShown))) {
    const Node& node = graph.nodes[position];
    operators.push_back({position, node.op, node.name, node.trace});
  }
  return operators;
}

}  // namespace circlet::verify

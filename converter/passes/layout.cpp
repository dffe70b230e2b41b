#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "converter/passes/passes.h"
#include "converter/passes/relayout.h"

namespace circlet::converter {
namespace {

constexpr std::size_t kMostCandidates = 8;

// A transpose that only renames axes still costs an operator, but less than one that moves elements.
int cost_of(const Shape& shape, const Axes& order) {
  if (std::is_sorted(order.begin(), order.end())) return 0;
  return moves_nothing(shape, order) ? 1 : 3;
}

// Connected nodes of one rank, each of which works in any layout.
class Region {
 public:
  Region(Builder& builder, std::vector<NodeId> nodes)
      : builder_(builder), editor_(builder.editor()), nodes_(std::move(nodes)), members_(nodes_.begin(), nodes_.end()) {
    rank_ = *flexible_rank(builder_, editor_.node(nodes_.front()));
    for (const NodeId id : nodes_) {
      const Node& node = editor_.node(id);
      for (const std::size_t slot : layout_slots(node)) {
        const Expr input = builder_.input(node, slot);
        const bool is_inner = members_.contains(editor_.producer(input.id())) && input.rank() == rank_;
        if (!is_inner && !input.is_constant()) ++entries_[input.id()];
      }
    }
  }

  void improve() {
    const Axes unchanged = axis_range(0, rank_);
    Axes best = unchanged;
    std::pair<int, int> least = cost(best);
    for (const Axes& order : candidates()) {
      if (const std::pair<int, int> price = cost(order); price < least) {
        least = price;
        best = order;
      }
    }
    if (best == unchanged) return;
    std::vector<NodeId> exits;
    for_each_exit([&](NodeId reader) { exits.push_back(reader); });
    for (const NodeId id : nodes_) relayout(builder_, id, best);
    for (const NodeId id : exits) {
      if (!editor_.is_erased(id)) merge_transposes_at(editor_, id);
    }
  }

 private:
  // Visits the TRANSPOSE nodes that read the region's results.
  template <typename Visit>
  void for_each_exit(Visit visit) const {
    for (const NodeId id : nodes_) {
      for (const ValueId output : editor_.node(id).outputs) {
        for (const Use& use : editor_.uses(output)) {
          if (use.slot == 0 && editor_.node(use.node).op == "TRANSPOSE") visit(use.node);
        }
      }
    }
  }

  // The orders that cancel a transpose at the region's border.
  std::set<Axes> candidates() const {
    std::set<Axes> orders;
    const auto offer = [&](const Axes& order) {
      if (std::ssize(order) == rank_ && orders.size() < kMostCandidates) orders.insert(order);
    };
    for (const auto& entry : entries_) {
      if (const Node* maker = builder_.at(entry.first).made_by("TRANSPOSE"))
        offer(inverse_order(order_of(builder_, *maker)));
    }
    for_each_exit([&](NodeId reader) { offer(order_of(builder_, editor_.node(reader))); });
    return orders;
  }

  int entry_cost(Expr value, std::size_t uses_within, const Axes& order) const {
    const Node* maker = value.made_by("TRANSPOSE");
    const bool is_unchanged = std::is_sorted(order.begin(), order.end());
    if (maker != nullptr && value.rank() == rank_) {
      const bool stays = editor_.is_output(value.id()) || editor_.uses(value.id()).size() > uses_within;
      if (stays && is_unchanged) return 0;
      return cost_of(builder_.input(*maker, 0).shape(), permuted(order_of(builder_, *maker), order));
    }
    Shape shape = value.shape();
    if (is_unchanged || shape == Shape(shape.size(), 1)) return 0;
    shape.insert(shape.begin(), rank_ - shape.size(), 1);
    if (moves_nothing(shape, order)) return value.made_by("RESHAPE") != nullptr ? 0 : 1;
    return cost_of(shape, order) + (value.rank() < rank_ ? 1 : 0);
  }

  // `order` is the one that the result is computed in.
  int exit_cost(Expr value, const Axes& order) const {
    const Axes back = inverse_order(order);
    const Shape shape = permuted(value.shape(), order);
    bool is_needed_as_it_was = editor_.is_output(value.id());
    int total = 0;
    for (const Use& use : editor_.uses(value.id())) {
      const Node& reader = editor_.node(use.node);
      if (reader.op == "TRANSPOSE" && use.slot == 0) {
        total += cost_of(shape, permuted(back, order_of(builder_, reader)));
      } else if (!members_.contains(use.node) || value.rank() != rank_) {
        is_needed_as_it_was = is_needed_as_it_was || reader.op != "RESHAPE" || !moves_nothing(shape, back);
      }
    }
    return total + (is_needed_as_it_was ? cost_of(shape, back) : 0);
  }

  // The whole cost, and then the entries' part of it: of two equal layouts, the one with its transposes after the
  // region leaves the region's operators next to their producers, into which they may fuse.
  std::pair<int, int> cost(const Axes& order) const {
    int total = 0;
    for (const auto& entry : entries_) total += entry_cost(builder_.at(entry.first), entry.second, order);
    const int at_entries = total;
    for (const NodeId id : nodes_) {
      const Node& node = editor_.node(id);
      const Axes result_order = order_after_reduction(builder_, node, order).value_or(order);
      for (const ValueId output : node.outputs) total += exit_cost(builder_.at(output), result_order);
    }
    return {total, at_entries};
  }

  Builder& builder_;
  GraphEditor& editor_;
  std::vector<NodeId> nodes_;  // in execution order
  std::set<NodeId> members_;
  std::map<ValueId, std::size_t> entries_;  // values from outside, and how often the region reads each
  int rank_ = 0;
};

std::vector<std::vector<NodeId>> find_regions(Builder& builder) {
  const GraphEditor& editor = builder.editor();
  std::vector<NodeId> leader(editor.node_id_limit());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](NodeId id) {
    while (leader[id] != id) id = leader[id] = leader[leader[id]];
    return id;
  };
  std::vector<int> ranks(editor.node_id_limit(), 0);
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    ranks[id] = flexible_rank(builder, node).value_or(0);
    if (ranks[id] < 2) continue;
    for (const std::size_t slot : layout_slots(node)) {
      const NodeId maker = editor.producer(node.inputs[slot]);
      if (maker != kNoNode && ranks[maker] == ranks[id] && builder.input(node, slot).rank() == ranks[id]) {
        leader[find(id)] = find(maker);
      }
    }
  }
  std::vector<std::vector<NodeId>> regions;
  std::map<NodeId, std::size_t> region_of;
  for (const NodeId id : editor.nodes()) {
    if (ranks[id] < 2) continue;
    const auto [entry, is_new] = region_of.try_emplace(find(id), regions.size());
    if (is_new) regions.emplace_back();
    regions[entry->second].push_back(id);
  }
  return regions;
}

}  // namespace

void choose_layouts(GraphEditor& editor) {
  editor.begin_pass("choose_layouts");
  Builder builder(editor);
  for (std::vector<NodeId>& nodes : find_regions(builder)) {
    std::erase_if(nodes, [&](NodeId id) { return editor.is_erased(id); });
    if (!nodes.empty()) Region(builder, std::move(nodes)).improve();
  }
}

}  // namespace circlet::converter

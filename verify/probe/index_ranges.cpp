#include "verify/probe/index_ranges.h"

#include <algorithm>
#include <array>
#include <set>

namespace circlet::verify {
namespace {

struct IndexUse {
  std::string_view op;     // without overload or in-place mark
  std::string_view index;  // the arguments' names
  std::string_view table;
  std::string_view axis;  // empty for the first, or for a list of indices
  bool wraps = false, writes = false;
};

constexpr std::array<IndexUse, 17> kUses = {{
    {"aten.embedding", "indices", "weight"},
    {"aten.embedding_bag", "indices", "weight"},
    {"aten._embedding_bag", "indices", "weight"},
    {"aten.index_select", "index", "self", "dim"},
    {"aten.gather", "index", "self", "dim"},
    {"aten.take_along_dim", "indices", "self", "dim"},
    {"aten.index", "indices", "self", "", true},
    {"aten._unsafe_index", "indices", "self", "", true},
    {"aten.index_put", "indices", "self", "", true, true},
    {"aten.index_add", "index", "self", "dim"},
    {"aten.index_reduce", "index", "self", "dim"},
    {"aten.index_fill", "index", "self", "dim", true},
    {"aten.index_copy", "index", "self", "dim", false, true},
    {"aten.scatter", "index", "self", "dim", false, true},
    {"aten.scatter_add", "index", "self", "dim"},
    {"aten.scatter_reduce", "index", "self", "dim"},
    {"aten._embedding_bag_forward_only", "indices", "weight"},
}};

std::string_view family(std::string_view op) {
  op = op.substr(0, op.rfind('.'));
  return op.ends_with('_') ? op.substr(0, op.size() - 1) : op;
}

class Users {
 public:
  Users(const Graph& graph, const SizeBindings& sizes) : graph_(graph), sizes_(sizes) {}

  std::optional<IndexRange> range_for(const Node& node, ValueId id) const {
    if (node.op == "GATHER" && node.inputs.size() == 2 && node.inputs[1] == id) {
      return along(node.inputs[0], node.attributes.get_or("axis", 0), {});
    }
    if (family(node.op) == "aten.one_hot") {
      const Attribute classes = node.attributes.get_or("num_classes", -1);
      if (classes.is<std::int64_t>() && classes.integer() > 0) return IndexRange{0, classes.integer() - 1};
    }
    const auto* const use =
        std::find_if(kUses.begin(), kUses.end(), [&](const IndexUse& one) { return one.op == family(node.op); });
    if (use == kUses.end()) return std::nullopt;
    const auto operand = [&](const Attribute& argument) {
      return argument.is<Operand>() ? node.inputs[argument.operand().slot] : kNoValue;
    };
    const ValueId table = operand(node.attributes.get_or(use->table, {}));
    const Attribute index = node.attributes.get_or(use->index, {});
    IndexUse facts = *use;
    facts.writes = facts.writes && !(node.attributes.get_or("accumulate", false) == Attribute(true));
    if (operand(index) == id) return along(table, node.attributes.get_or(use->axis, 0), facts);
    for (std::size_t axis = 0; index.is<Attribute::List>() && axis < index.list().size(); ++axis) {
      if (operand(index.list()[axis]) == id) return along(table, static_cast<std::int64_t>(axis), facts);
    }
    return std::nullopt;
  }

 private:
  std::optional<IndexRange> along(ValueId table, const Attribute& axis, const IndexUse& use) const {
    if (table == kNoValue || !axis.is<std::int64_t>()) return std::nullopt;
    const Shape shape = resolve_shape(graph_.value(table), sizes_).value_or(graph_.value(table).type.shape);
    const auto rank = static_cast<std::int64_t>(shape.size());
    if (axis.integer() < -rank || axis.integer() >= rank) return std::nullopt;
    const std::int64_t size = shape[static_cast<std::size_t>((axis.integer() + rank) % rank)];
    if (size <= 0) return std::nullopt;
    IndexRange range{use.wraps ? -size : 0, size - 1, use.writes};
    if ((axis.integer() + rank) % rank == 0) range.tables = {table};
    return range;
  }

  const Graph& graph_;
  const SizeBindings& sizes_;
};

bool is_cast(const Node& node) {
  return node.op == "CAST" || family(node.op) == "aten.to" || family(node.op) == "aten._to_copy";
}

}  // namespace

std::optional<IndexRange> infer_index_range(const Side& source, ValueId input, const SizeBindings& sizes) {
  const Users users(source.graph(), sizes);
  std::optional<IndexRange> range;
  std::set<ValueId> seen = {input};
  for (std::vector<ValueId> open = {input}; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    for (const std::size_t position : source.flow().readers(id)) {
      const Node& node = source.node(position);
      if (const std::optional<IndexRange> own = users.range_for(node, id)) {
        IndexRange& known = range ? *range : range.emplace(IndexRange{own->lowest, own->highest});
        known.lowest = std::max(known.lowest, own->lowest);
        known.highest = std::min(known.highest, own->highest);
        known.distinct = known.distinct || own->distinct;
        known.tables.insert(known.tables.end(), own->tables.begin(), own->tables.end());
      } else if (source.only_moves(position) || is_cast(node)) {
        for (const ValueId result : node.outputs) {
          if (is_integer(source.graph().value(result).type.dtype) && seen.insert(result).second) open.push_back(result);
        }
      }
    }
  }
  return range;
}

}  // namespace circlet::verify

#include "runtime/ir/graph_editor.h"

#include <algorithm>
#include <utility>

#include "runtime/core/error.h"

namespace circlet {

std::string Place::text() const {
  const std::string_view path = file;
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), line);
}

GraphEditor::GraphEditor(Graph graph, std::string pass)
    : graph_(std::move(graph)), pass_(std::move(pass)), flows_(graph_.values.size()) {
  for (Node& node : std::exchange(graph_.nodes, {})) attach(Position::end(), std::move(node));
  for (const ValueId output : std::exchange(graph_.outputs, {})) add_output(output);
}

std::vector<NodeId> GraphEditor::nodes() const {
  std::vector<NodeId> order;
  for (NodeId id = first_; id != kNoNode; id = next(id)) order.push_back(id);
  return order;
}

NodeId GraphEditor::only_reader(ValueId id) const {
  return uses(id).size() == 1 && !is_output(id) ? uses(id).front().node : kNoNode;
}

ValueId GraphEditor::add_value(Value value) {
  flows_.emplace_back();
  return graph_.add_value(std::move(value));
}

ValueId GraphEditor::add_input(Value value) {
  graph_.inputs.push_back(add_value(std::move(value)));
  return graph_.inputs.back();
}

ValueId GraphEditor::add_constant(Tensor content, std::string name) {
  TensorType type = content.type();
  return add_value({.name = std::move(name), .type = std::move(type), .constant = std::move(content)});
}

void GraphEditor::add_output(ValueId id) {
  flow(id).output_positions.push_back(graph_.outputs.size());
  graph_.outputs.push_back(id);
}

void GraphEditor::set_output(std::size_t position, ValueId id) {
  std::vector<std::size_t>& positions = flow(graph_.outputs[position]).output_positions;
  positions.erase(std::find(positions.rbegin(), positions.rend(), position).base() - 1);
  flow(id).output_positions.push_back(position);
  graph_.outputs[position] = id;
}

NodeId GraphEditor::attach(Position position, Node node) {
  if (position.anchor != kNoNode && is_erased(position.anchor)) {
    fail(ErrorKind::Internal, "pass {} inserts {} beside an erased node", pass_, node.op);
  }
  const auto id = static_cast<NodeId>(links_.size());
  Link& added = links_.emplace_back();
  added.node = std::move(node);
  if (position.anchor == kNoNode) {
    added.previous = last_;
  } else {
    added.previous = position.follows ? position.anchor : previous(position.anchor);
    added.next = position.follows ? next(position.anchor) : position.anchor;
  }
  (added.previous == kNoNode ? first_ : link(added.previous).next) = id;
  (added.next == kNoNode ? last_ : link(added.next).previous) = id;
  added.use_positions.resize(added.node.inputs.size());
  for (std::size_t slot = 0; slot < added.node.inputs.size(); ++slot) add_use(id, slot);
  for (const ValueId output : added.node.outputs) {
    if (output != kNoValue) flow(output).producer = id;
  }
  return id;
}

void GraphEditor::add_use(NodeId id, std::size_t slot) {
  const ValueId input = node(id).inputs[slot];
  if (input == kNoValue) return;
  link(id).use_positions[slot] = uses(input).size();
  flow(input).uses.push_back({id, slot});
}

void GraphEditor::remove_use(NodeId id, std::size_t slot) {
  const ValueId input = node(id).inputs[slot];
  if (input == kNoValue) return;
  std::vector<Use>& list = flow(input).uses;
  const std::size_t position = link(id).use_positions[slot];
  const Use moved = list.back();
  list[position] = moved;
  link(moved.node).use_positions[moved.slot] = position;
  list.pop_back();
}

void GraphEditor::check_inheritance(const NewNode& added) const {
  if (added.from == nullptr) {
    fail(ErrorKind::Internal, "pass {} asks {} to inherit quantization, but gives no node to inherit it from", pass_,
         added.op);
  }
  const auto is_own_result = [&](ValueId id) {
    return id >= 0 && static_cast<std::size_t>(id) < flows_.size() && producer(id) != kNoNode &&
           &node(producer(id)) == added.from;
  };
  const std::vector<ValueId>& results = added.from->outputs;
  if (results.size() != added.results.size() || !std::all_of(results.begin(), results.end(), is_own_result)) {
    fail(ErrorKind::Internal, "pass {} asks {} to inherit quantization from a node without matching results", pass_,
         added.op);
  }
}

Inserted GraphEditor::insert(Position position, NewNode added, Place place) {
  if (added.inherit_quantization) check_inheritance(added);
  Node made{.op = std::move(added.op), .inputs = std::move(added.inputs), .attributes = std::move(added.attributes)};
  if (added.from != nullptr) {
    made.name = added.from->name;
    made.origins = added.from->origins;
    made.trace = added.from->trace;
    made.metadata = added.from->metadata;
  }
  made.trace.push_back({pass_, place.text()});
  for (std::size_t slot = 0; slot < added.results.size(); ++slot) {
    Value result{.type = std::move(added.results[slot])};
    if (added.inherit_quantization) result.quantization = value(added.from->outputs[slot]).quantization;
    made.outputs.push_back(add_value(std::move(result)));
  }
  const NodeId id = attach(position, std::move(made));
  Inserted inserted{id, id, node(id).outputs};
  if (added.quantize_through) wrap(inserted, *added.quantize_through, place);
  return inserted;
}

void GraphEditor::wrap(Inserted& inserted, const QuantizedType& type, Place place) {
  const auto append = [&](const char* op, ValueId input, TensorType result) {
    NewNode step{.op = op, .inputs = {input}, .results = {std::move(result)}, .from = &node(inserted.node)};
    inserted.last = insert(Position::after(inserted.last), std::move(step), place).node;
    return node(inserted.last).outputs.front();
  };
  for (ValueId& result : inserted.results) {
    const TensorType real = value(result).type;
    const ValueId stored = append("QUANTIZE", result, {type.dtype, real.shape});
    value(stored).quantization = type.quantization;
    result = append("DEQUANTIZE", stored, real);
  }
}

void GraphEditor::set_input(NodeId id, std::size_t slot, ValueId input) {
  remove_use(id, slot);
  link(id).node.inputs[slot] = input;
  add_use(id, slot);
}

void GraphEditor::set_attribute(NodeId id, std::string_view name, Attribute attribute) {
  link(id).node.attributes.set(name, std::move(attribute));
}

void GraphEditor::replace_uses(ValueId old_value, ValueId new_value) {
  if (old_value == new_value) return;
  while (!uses(old_value).empty()) {
    const Use use = uses(old_value).back();
    set_input(use.node, use.slot, new_value);
  }
  for (const std::size_t position : std::exchange(flow(old_value).output_positions, {})) {
    graph_.outputs[position] = new_value;
    flow(new_value).output_positions.push_back(position);
  }
}

void GraphEditor::absorb(NodeId id, const Node& other, Place place) {
  // A node can stand for thousands of others, and hands its origins on to each node that is made from it.
  constexpr std::size_t kMostOrigins = 32;
  std::vector<Origin>& origins = link(id).node.origins;
  for (const Origin& origin : other.origins) {
    if (origins.size() >= kMostOrigins) break;
    if (std::find(origins.begin(), origins.end(), origin) == origins.end()) origins.push_back(origin);
  }
  note_change(id, place);
}

void GraphEditor::note_change(NodeId id, Place place) {
  std::vector<TraceEntry>& trace = link(id).node.trace;
  TraceEntry entry{pass_, place.text()};
  if (trace.empty() || trace.back() != entry) trace.push_back(std::move(entry));
}

void GraphEditor::erase(NodeId id) {
  Link& gone = link(id);
  if (gone.erased) return;
  for (const ValueId output : gone.node.outputs) {
    if (output != kNoValue && is_used(output)) {
      fail(ErrorKind::Internal, "pass {} erases {} while its result is in use", pass_, gone.node.op);
    }
  }
  for (std::size_t slot = 0; slot < gone.node.inputs.size(); ++slot) remove_use(id, slot);
  (gone.previous == kNoNode ? first_ : link(gone.previous).next) = gone.next;
  (gone.next == kNoNode ? last_ : link(gone.next).previous) = gone.previous;
  gone.erased = true;
}

void GraphEditor::erase_if_unused(NodeId id) {
  std::vector<NodeId> pending{id};
  while (!pending.empty()) {
    const NodeId candidate = pending.back();
    pending.pop_back();
    if (candidate == kNoNode || is_erased(candidate)) continue;
    const Node& doomed = node(candidate);
    const auto needed = [&](ValueId output) { return output != kNoValue && is_used(output); };
    if (!doomed.writes.empty() || std::any_of(doomed.outputs.begin(), doomed.outputs.end(), needed)) continue;
    erase(candidate);
    for (const ValueId input : doomed.inputs) {
      if (input != kNoValue && !is_used(input)) pending.push_back(producer(input));
    }
  }
}

void GraphEditor::erase_unused_nodes() {
  for (const NodeId id : nodes()) erase_if_unused(id);
}

Graph GraphEditor::finish() && {
  Graph result{.name = std::move(graph_.name)};
  std::vector<ValueId> renumbered(graph_.values.size(), kNoValue);
  const auto keep = [&](std::vector<ValueId> ids) {
    for (ValueId& id : ids) {
      if (id == kNoValue) continue;
      ValueId& kept = renumbered[static_cast<std::size_t>(id)];
      if (kept == kNoValue) kept = result.add_value(std::move(value(id)));
      id = kept;
    }
    return ids;
  };
  result.inputs = keep(graph_.inputs);
  for (const NodeId id : nodes()) {
    Node& kept = result.nodes.emplace_back(std::move(link(id).node));
    kept.inputs = keep(std::move(kept.inputs));
    kept.outputs = keep(std::move(kept.outputs));
  }
  result.outputs = keep(graph_.outputs);
  return result;
}

}  // namespace circlet

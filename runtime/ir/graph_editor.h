#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet {

// A line of Circlet's own source. As a default argument, Place::here() is the caller's.
struct Place {
  const char* file = "";
  int line = 0;

  static Place here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
  std::string text() const;  // "lower_norm.cpp:57"
};

// Names a node for as long as its editor lives, whatever is inserted or erased.
using NodeId = std::int32_t;
inline constexpr NodeId kNoNode = -1;

struct Use {
  NodeId node;
  std::size_t slot;
};

// Where a new node goes.
struct Position {
  NodeId anchor = kNoNode;
  bool follows = false;

  static Position before(NodeId node) { return {node, false}; }
  static Position after(NodeId node) { return {node, true}; }
  static Position end() { return {}; }
};

struct QuantizedType {
  DType dtype;
  Quantization quantization;
};

struct NewNode {
  std::string op;
  std::vector<ValueId> inputs;
  Attributes attributes;
  std::vector<TensorType> results;

  // The node that this one is made from, which may belong to another graph. The new node inherits its origins,
  // trace and metadata.
  const Node* from = nullptr;
  // Also inherit the quantization of `from`'s results. `from` must then be a node of the edited graph.
  bool inherit_quantization = false;
  // Follow the node with a QUANTIZE to this type and a DEQUANTIZE back.
  std::optional<QuantizedType> quantize_through;
};

struct Inserted {
  NodeId node;
  NodeId last;                   // the node itself, or the last DEQUANTIZE of its wrapping
  std::vector<ValueId> results;  // after the wrapping, if there is one

  ValueId result() const { return results.front(); }
};

// Changes a graph, and keeps track of who makes and who reads each value. An edit takes time in proportion to the
// operands that it changes. References to nodes stay valid; references to values last until the next value is added.
class GraphEditor {
 public:
  GraphEditor(Graph graph, std::string pass);

  // The pass that is recorded in the traces of the nodes made or changed from now on.
  void begin_pass(std::string pass) { pass_ = std::move(pass); }

  NodeId first() const { return first_; }
  NodeId last() const { return last_; }
  NodeId next(NodeId id) const { return link(id).next; }
  NodeId previous(NodeId id) const { return link(id).previous; }
  std::vector<NodeId> nodes() const;  // in execution order
  bool is_erased(NodeId id) const { return link(id).erased; }
  std::size_t node_id_limit() const { return links_.size(); }
  const Node& node(NodeId id) const { return link(id).node; }

  // The values, inputs and outputs. Its list of nodes is empty until finish().
  const Graph& graph() const { return graph_; }
  const Value& value(ValueId id) const { return graph_.value(id); }
  Value& value(ValueId id) { return graph_.value(id); }
  NodeId producer(ValueId id) const { return flow(id).producer; }
  const std::vector<Use>& uses(ValueId id) const { return flow(id).uses; }  // in no particular order
  bool is_output(ValueId id) const { return !flow(id).output_positions.empty(); }
  bool is_used(ValueId id) const { return is_output(id) || !uses(id).empty(); }
  // The node that reads the value, if it is read once and is no output.
  NodeId only_reader(ValueId id) const;

  ValueId add_input(Value value);
  ValueId add_constant(Tensor content, std::string name = {});
  void add_output(ValueId id);
  void set_output(std::size_t position, ValueId id);

  Inserted insert(Position position, NewNode node, Place place = Place::here());
  void set_input(NodeId id, std::size_t slot, ValueId value);
  void set_attribute(NodeId id, std::string_view name, Attribute value);
  // Makes every reader of `old_value`, and the graph's outputs, take `new_value`.
  void replace_uses(ValueId old_value, ValueId new_value);
  // Records that the node now also does the work of `other`, or that the current pass has changed it.
  void absorb(NodeId id, const Node& other, Place place = Place::here());
  void note_change(NodeId id, Place place = Place::here());

  // The node's results must be unused.
  void erase(NodeId id);
  // Erases the node if nothing uses its results, and then each producer that this leaves unused.
  void erase_if_unused(NodeId id);
  void erase_unused_nodes();

  // The edited graph, without the values that nothing mentions.
  Graph finish() &&;

 private:
  struct Link {
    Node node;
    NodeId previous = kNoNode, next = kNoNode;
    std::vector<std::size_t> use_positions;  // of each input, in its value's list of uses
    bool erased = false;
  };
  struct Flow {
    NodeId producer = kNoNode;
    std::vector<Use> uses;
    std::vector<std::size_t> output_positions;
  };

  const Link& link(NodeId id) const { return links_[static_cast<std::size_t>(id)]; }
  Link& link(NodeId id) { return links_[static_cast<std::size_t>(id)]; }
  const Flow& flow(ValueId id) const { return flows_[static_cast<std::size_t>(id)]; }
  Flow& flow(ValueId id) { return flows_[static_cast<std::size_t>(id)]; }

  ValueId add_value(Value value);
  NodeId attach(Position position, Node node);
  void add_use(NodeId id, std::size_t slot);
  void remove_use(NodeId id, std::size_t slot);
  void check_inheritance(const NewNode& node) const;
  void wrap(Inserted& inserted, const QuantizedType& type, Place place);

  Graph graph_;
  std::string pass_;
  std::deque<Link> links_;
  std::vector<Flow> flows_;
  NodeId first_ = kNoNode, last_ = kNoNode;
};

}  // namespace circlet

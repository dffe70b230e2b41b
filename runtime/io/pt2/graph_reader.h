#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/io/pt2/json.h"
#include "runtime/io/pt2/node_origin.h"
#include "runtime/ir/aten_signature.h"
#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// Turns the JSON of one graph into a Graph. The graphs of `cond` and `while_loop` go to the end of `model.graphs`.
class GraphReader {
 public:
  GraphReader(Model& model, Json json, std::size_t depth = 0);

  // Makes the value that an input or output argument names. kNoValue for a literal.
  ValueId define(Json argument);
  void read_nodes();
  // The value that an output argument names; a constant for a literal, and kNoValue for None.
  ValueId result(Json argument);
  Attribute literal(Json argument);
  // Where the tensor that an argument names starts in its storage.
  std::int64_t storage_offset(Json argument) const;

  Graph& graph() { return graph_; }
  bool is_complex(ValueId id) const { return complex_.contains(id); }

 private:
  // A wrapper's graph is inlined, but has names of its own.
  struct Scope {
    explicit Scope(Json json);

    Json graph;
    std::unordered_map<std::string_view, Json> tensors, numbers;
    std::unordered_map<std::string_view, ValueId> values;
    bool autocasts = false;
  };

  ValueId define_tensor(std::string_view name);
  ValueId define_number(std::string_view name, DType dtype);
  ValueId add_named(std::string_view name, Value value);
  ValueId lookup(std::string_view name) const;

  void read_node(Json json);
  void name_node(Json json, Node& node);
  void bind_arguments(std::span<const Json> inputs, const AtenSignature* signature, Node& node);
  void define_results(Json json, Node& node);
  void mark_complex(std::span<const Json> inputs, Node& node) const;
  ValueId add_step(const Node& cause, std::string_view op, std::vector<ValueId> operands, const Attributes& arguments,
                   DType dtype);
  void add_autocasts(Node& node);
  void add_copies(const Node& node, std::span<const Json> destinations, std::span<const Json> results);
  Attribute read_argument(std::string_view kind, Json payload, Node& node);
  bool inline_wrapper(Json json, const std::string& op);
  Subgraph read_subgraph(Json json);
  void check_depth() const;

  Model& model_;
  std::size_t depth_;
  Graph graph_;
  std::vector<Scope> scopes_;
  FxNames node_names_, value_names_;
  std::unordered_set<ValueId> complex_;
};

}  // namespace circlet::pt2

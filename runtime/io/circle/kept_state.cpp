#include "runtime/io/circle/kept_state.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::circle_io {
namespace {

// Makes each recurrent node's new state the same tensor as its old one, and returns those tensors.
std::set<ValueId> overwrite_in_place(Graph& graph) {
  std::map<ValueId, ValueId> home;
  std::set<ValueId> overwritten, variables;
  const auto follow = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (overwritten.contains(id)) {
        fail(ErrorKind::Unsupported, "'{}' is read after a recurrent operator has overwritten it",
             graph.value(id).name);
      }
      id = home.contains(id) ? home[id] : id;
    }
  };
  for (Node& node : graph.nodes) {
    const std::vector<ValueId> operands = node.inputs;
    follow(node.inputs);
    const std::span<const std::size_t> slots = state_slots(node);
    if (slots.empty() || node.outputs.size() != own_result_count(node) + slots.size()) continue;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      overwritten.insert(operands.at(slots[i]));
      home[node.outputs[own_result_count(node) + i]] = *variables.insert(node.inputs[slots[i]]).first;
    }
    node.outputs.resize(own_result_count(node));
  }
  follow(graph.outputs);
  return variables;
}

// A runtime clears a variable tensor, and can give it no other first content.
bool starts_at_rest(const State& state, const Value& value) {
  const double rest = is_quantized(value) ? static_cast<double>(value.quantization->zero_points[0]) : 0;
  const std::vector<double> content = state.initial.to_reals();
  return std::all_of(content.begin(), content.end(), [&](double element) { return element == rest; });
}

ValueId add_handle(Graph& graph, const std::string& name, std::vector<Node>& nodes) {
  const ValueId handle = graph.add_value({name + "/handle", {DType::Int32, {}}});
  nodes.push_back({.op = "VAR_HANDLE", .outputs = {handle}, .attributes = {{"container", ""}, {"shared_name", name}}});
  return handle;
}

class Keepers {
 public:
  explicit Keepers(CircleFile& file) : file_(file) { initializer_.name = "initializer"; }

  void run() {
    for (Graph& graph : file_.whole.graphs) file_.variable_tensors.push_back(overwrite_in_place(graph));
    for (EntryPoint& entry : file_.entry_points) hand_over(entry);
    if (initialized_.empty()) return;
    file_.whole.graphs.push_back(std::move(initializer_));
    file_.variable_tensors.emplace_back();
  }

 private:
  void hand_over(EntryPoint& entry) {
    Graph& graph = file_.whole.graphs[entry.graph];
    std::vector<Node> prologue;
    std::set<std::size_t> inputs, outputs;
    for (const State& state : entry.states) {
      if (state.keeper == Keeper::Caller) continue;
      const ValueId before = graph.inputs[*inputs.insert(state.input).first];
      const ValueId after = graph.outputs[*outputs.insert(state.output).first];
      const bool is_tensor = state.keeper == Keeper::VariableTensor && before == after &&
                             file_.variable_tensors[entry.graph].contains(before);
      if (is_tensor && starts_at_rest(state, graph.value(before))) continue;
      if (prologue.empty()) {
        prologue.push_back(
            {.op = "CALL_ONCE", .attributes = {{"init_subgraph_index", Subgraph{file_.whole.graphs.size()}}}});
      }
      const ValueId handle = add_handle(graph, state.name, prologue);
      prologue.push_back({.op = "READ_VARIABLE", .inputs = {handle}, .outputs = {before}});
      if (before != after || file_.variable_tensors[entry.graph].contains(before))
        graph.nodes.push_back({.op = "ASSIGN_VARIABLE", .inputs = {handle, after}});
      initialize(state, graph.value(before));
    }
    graph.nodes.insert(graph.nodes.begin(), prologue.begin(), prologue.end());
    std::erase_if(entry.states, [](const State& state) { return state.keeper != Keeper::Caller; });
    for (State& state : entry.states) {
      state.input -= static_cast<std::size_t>(std::distance(inputs.begin(), inputs.lower_bound(state.input)));
      state.output -= static_cast<std::size_t>(std::distance(outputs.begin(), outputs.lower_bound(state.output)));
    }
    erase_positions(graph.inputs, inputs);
    erase_positions(graph.outputs, outputs);
  }

  void initialize(const State& state, Value value) {
    if (!initialized_.insert(state.name).second) return;
    value.type = state.initial.type();
    value.constant = state.initial;
    const ValueId handle = add_handle(initializer_, state.name, initializer_.nodes);
    initializer_.nodes.push_back(
        {.op = "ASSIGN_VARIABLE", .inputs = {handle, initializer_.add_value(std::move(value))}});
  }

  static void erase_positions(std::vector<ValueId>& ids, const std::set<std::size_t>& positions) {
    for (auto last = positions.rbegin(); last != positions.rend(); ++last)
      ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(*last));
  }

  CircleFile& file_;
  Graph initializer_;
  std::set<std::string> initialized_;
};

}  // namespace

void hand_state_to_the_runtime(CircleFile& file) { Keepers(file).run(); }

}  // namespace circlet::circle_io

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/ir/graph.h"

namespace circlet {
namespace {

void check_value(const Value& value) {
  Shape known = value.type.shape;
  std::replace(known.begin(), known.end(), kDynamic, std::int64_t{1});
  element_count(known);
  if (value.is_constant() && !value.type.admits(value.constant.type())) {
    fail(ErrorKind::BadInput, "the constant '{}' is declared {}, but holds {}", value.name, value.type.text(),
         value.constant.type().text());
  }
}

void check_attribute(const Attribute& attribute, const Node& node, std::vector<std::size_t>& subgraphs) {
  if (attribute.is<Operand>()) require(attribute.operand().slot < node.inputs.size(), "an operand is missing");
  if (attribute.is<Subgraph>()) subgraphs.push_back(attribute.subgraph().index);
  if (!attribute.is<Attribute::List>()) return;
  for (const Attribute& element : attribute.list()) check_attribute(element, node, subgraphs);
}

// Returns the subgraphs that the graph calls.
std::vector<std::size_t> check_graph(const Graph& graph) {
  std::vector<bool> made(graph.values.size());
  const auto position = [&](ValueId id) {
    require(id >= 0 && std::cmp_less(id, made.size()), "there is no tensor {}; the graph has {}", id, made.size());
    return static_cast<std::size_t>(id);
  };
  const auto make = [&](ValueId id) {
    const bool again = made[position(id)];
    require(!again, "the tensor '{}' is made twice", graph.value(id).name);
    made[position(id)] = true;
  };
  const auto read = [&](ValueId id) {
    const bool exists = made[position(id)];
    require(exists, "the tensor '{}' is read before anything makes it", graph.value(id).name);
  };
  for (std::size_t i = 0; i < made.size(); ++i) {
    check_value(graph.values[i]);
    made[i] = graph.values[i].is_constant();
  }
  std::for_each(graph.inputs.begin(), graph.inputs.end(), make);
  std::vector<std::size_t> subgraphs;
  for (const Node& node : graph.nodes) {
    try {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue) read(id);
      }
      std::for_each(node.outputs.begin(), node.outputs.end(), make);
      for (const auto& entry : node.attributes) check_attribute(entry.second, node, subgraphs);
      const auto is_operand = [&](std::size_t slot) { return slot < node.inputs.size() && node.inputs[slot] >= 0; };
      require(std::all_of(node.writes.begin(), node.writes.end(), is_operand), "it writes an operand that is missing");
      require(!node.aliases || is_operand(*node.aliases), "it is a view of an operand that is missing");
    } catch (Error& error) {
      error.at_node(node.name, node.op, node.source_line());
      throw;
    }
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), read);
  return subgraphs;
}

// Heights rise by one in each round, so a cycle passes the limit as a deep nest does.
void check_nesting(const std::vector<std::vector<std::size_t>>& calls) {
  std::vector<std::size_t> heights(calls.size(), 0);
  for (bool rising = true; rising;) {
    rising = false;
    for (std::size_t caller = 0; caller < calls.size(); ++caller) {
      for (const std::size_t callee : calls[caller]) {
        require(callee < calls.size(), "there is no subgraph {}; the model has {}", callee, calls.size());
        if (heights[caller] > heights[callee]) continue;
        heights[caller] = heights[callee] + 1;
        rising = true;
        require(heights[caller] < calls.size(), "a subgraph calls itself");
        if (heights[caller] > limits().nesting) {
          throw Error(ErrorKind::Limit, fmt::format("subgraphs nest deeper than the limit of {}", limits().nesting),
                      "Raise the limit with --max-nesting.");
        }
      }
    }
  }
}

void check_states(const Model& model) {
  const Graph& entry = model.entry();
  const auto buffers = std::count_if(model.states.begin(), model.states.end(),
                                     [](const State& state) { return state.initial.defined(); });
  require(model.states.size() <= entry.outputs.size() && std::cmp_less_equal(buffers, entry.inputs.size()),
          "the model has more state than inputs or outputs");
  std::vector<bool> taken(entry.inputs.size());
  for (const State& state : model.states) {
    const bool is_buffer = state.input >= model.user_input_count();
    require(state.input < entry.inputs.size() && !taken[state.input] && is_buffer == state.initial.defined() &&
                state.output >= model.user_output_count() && state.output < entry.outputs.size(),
            "the state '{}' has no input and output of its own", state.name);
    taken[state.input] = true;
    require(!is_buffer || entry.value(entry.inputs[state.input]).type.admits(state.initial.type()),
            "the first content of the state '{}' does not fit its input", state.name);
  }
}

}  // namespace

void validate(const Model& model) {
  require(!model.graphs.empty(), "the model has no graph");
  std::vector<std::vector<std::size_t>> calls;
  calls.reserve(model.graphs.size());
  for (const Graph& graph : model.graphs) calls.push_back(check_graph(graph));
  check_nesting(calls);
  check_states(model);
}

}  // namespace circlet

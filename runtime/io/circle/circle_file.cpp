#include "runtime/io/circle/circle_file.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/io/circle/composites.h"
#include "runtime/io/circle/kept_state.h"
#include "runtime/io/circle/variables.h"

namespace circlet::circle_io {
namespace {

std::size_t weight_of(const Graph& graph) {
  std::size_t weight = 1 + graph.inputs.size() + graph.outputs.size();
  for (const Value& value : graph.values) weight += 1 + value.name.size() / 64;
  for (const Node& node : graph.nodes) weight += 1 + node.inputs.size();
  return weight;
}

void add_uncalled_graphs(CircleFile& file) {
  std::vector<bool> is_called(file.whole.graphs.size());
  for (const Graph& graph : file.whole.graphs) {
    for (const Node& node : graph.nodes) {
      for (const std::size_t callee : callees(node)) is_called[callee] = true;
    }
  }
  for (std::size_t graph = 1; graph < is_called.size(); ++graph) {
    if (!is_called[graph] && !file.whole.graphs[graph].outputs.empty()) file.entry_points.push_back({.graph = graph});
  }
}

// A runtime's caller needs a name for the state that it keeps, and Circlet's users do not.
void drop_ports_of_state(Model& model) {
  std::erase_if(model.signature.inputs, [&](const auto& port) { return port.position >= model.user_input_count(); });
  std::erase_if(model.signature.outputs, [&](const auto& port) { return port.position >= model.user_output_count(); });
}

void add_ports_of_state(EntryPoint& entry) {
  for (const State& state : entry.states) {
    if (state.initial.defined()) entry.signature.inputs.push_back({"state/" + state.name, state.input});
    entry.signature.outputs.push_back({"state/" + state.name, state.output});
  }
}

}  // namespace

CopyBudget::CopyBudget(const std::vector<Graph>& graphs) : left_(std::size_t{1} << 16U) {
  constexpr std::size_t kMostCopies = 64;
  for (const Graph& graph : graphs) left_ += kMostCopies * weight_of(graph);
}

void CopyBudget::spend(const Graph& copied) {
  const std::size_t weight = weight_of(copied);
  require(weight <= left_, "the file is damaged: its composites or signatures describe far more than it holds");
  left_ -= weight;
}

std::vector<std::size_t> callees(const Node& node) {
  std::vector<std::size_t> found;
  for (const auto& [name, value] : node.attributes) {
    if (value.is<Subgraph>()) found.push_back(value.subgraph().index);
  }
  return found;
}

void renumber_callees(Graph& graph, const std::function<std::size_t(std::size_t)>& renumbered) {
  for (Node& node : graph.nodes) {
    if (callees(node).empty()) continue;
    for (const auto& [name, value] : Attributes(node.attributes)) {
      if (value.is<Subgraph>()) node.attributes.set(name, Subgraph{renumbered(value.subgraph().index)});
    }
  }
}

std::vector<Graph> graphs_from(const std::vector<Graph>& graphs, std::size_t entry) {
  std::map<std::size_t, std::size_t> numbers{{entry, 0}};
  for (std::vector<std::size_t> pending{entry}; !pending.empty();) {
    const Graph& graph = graphs[pending.back()];
    pending.pop_back();
    for (const Node& node : graph.nodes) {
      for (const std::size_t callee : callees(node)) {
        if (numbers.emplace(callee, 0).second) pending.push_back(callee);
      }
    }
  }
  std::vector<Graph> reached{graphs[entry]};
  for (auto& [old_number, new_number] : numbers) {
    if (old_number == entry) continue;
    new_number = reached.size();
    reached.push_back(graphs[old_number]);
  }
  for (Graph& graph : reached) renumber_callees(graph, [&](std::size_t old_number) { return numbers.at(old_number); });
  return reached;
}

Model model_of(CircleFile file, const Evaluator& evaluate) {
  Variables variables(file);
  validate(file.whole);
  if (file.entry_points.front().signature.key.empty()) add_uncalled_graphs(file);
  CopyBudget budget(file.whole.graphs);
  inline_composites(file.whole.graphs, budget);
  variables.run_initializers(file.whole.graphs, budget, evaluate);

  const std::vector<Graph> graphs = std::exchange(file.whole.graphs, {});
  std::vector<Model> models;
  for (EntryPoint& entry : file.entry_points) {
    Model& model = models.emplace_back(file.whole);
    model.graphs = graphs_from(graphs, entry.graph);
    for (const Graph& graph : model.graphs) budget.spend(graph);
    model.states = std::move(entry.states);
    model.signature = std::move(entry.signature);
    validate(model);
    drop_ports_of_state(model);
  }
  variables.make_state(models);
  Model first = std::move(models.front());
  first.other_signatures.assign(std::make_move_iterator(models.begin() + 1), std::make_move_iterator(models.end()));
  return first;
}

CircleFile file_of(const Model& model) {
  std::vector<const Model*> models{&model};
  for (const Model& other : model.other_signatures) models.push_back(&other);
  CircleFile file{{.description = model.description}};
  std::vector<Graph>& graphs = file.whole.graphs;
  for (const Model* each : models) {
    const std::size_t first = graphs.size();
    file.entry_points.push_back({first, each->signature, each->states});
    for (const Graph& graph : each->graphs) {
      renumber_callees(graphs.emplace_back(graph), [&](std::size_t number) { return first + number; });
    }
  }
  hand_state_to_the_runtime(file);
  std::for_each(file.entry_points.begin(), file.entry_points.end(), add_ports_of_state);
  return file;
}

}  // namespace circlet::circle_io

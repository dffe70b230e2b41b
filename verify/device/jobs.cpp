#include "verify/device/jobs.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "runtime/core/error.h"
#include "runtime/exec/execution.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::verify {
namespace {

struct Measurer final : Observer {
  Measurer(const Graph& entry, Piece& measured) : graph(entry), piece(measured) {}

  void after_node(const Call& call, const Kernel&, std::vector<Tensor>& results) override {
    piece.terms = std::max(piece.terms, call.terms());
    for (std::size_t i = 0; &call.graph() == &graph && i < call.node().outputs.size(); ++i)
      piece.job.sizes[index(call.node().outputs[i])] = results[i].shape();
  }

  const Graph& graph;
  Piece& piece;
};

std::size_t position_of(const std::vector<ValueId>& ids, ValueId id) {
  return static_cast<std::size_t>(std::find(ids.begin(), ids.end(), id) - ids.begin());
}

// A recurrent operator takes its state only in tensors that the runtime keeps.
void hand_over_state(DeviceJob& job) {
  const Graph& graph = job.model.entry();
  for (const Node& node : graph.nodes) {
    const std::span<const std::size_t> slots = state_slots(node);
    for (std::size_t i = 0; i < slots.size() && node.outputs.size() == own_result_count(node) + slots.size(); ++i) {
      const std::size_t input = position_of(graph.inputs, node.inputs[slots[i]]);
      const std::size_t output = position_of(graph.outputs, node.outputs[own_result_count(node) + i]);
      if (input == graph.inputs.size() || output == graph.outputs.size()) continue;
      job.model.states.push_back(
          {fmt::format("state_{}", input), input, output, job.inputs[input], Keeper::VariableTensor});
    }
  }
}

}  // namespace

std::size_t Piece::bytes() const {
  std::size_t total = 0;
  for (const std::vector<Tensor>* tensors : {&job.inputs, &job.expected}) {
    for (const Tensor& tensor : *tensors) total += tensor.bytes().size();
  }
  return total;
}

Jobs::Jobs(const Subject& candidate, Parallel& parallel)
    : candidate_(candidate),
      graph_(candidate.model.entry()),
      parallel_(parallel),
      flow_(graph_),
      cutter_(graph_, flow_) {}

Piece Jobs::make(Cut cut, std::vector<Tensor> entries) const {
  CutModel own(candidate_.model, cut);
  Piece piece{.job = {.model = std::move(own.model), .inputs = std::move(entries)}, .cut = std::move(cut)};
  DeviceJob& job = piece.job;
  Graph& graph = job.model.entry();
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) graph.value(graph.inputs[i]).type.shape = job.inputs[i].shape();
  for (const Value& value : graph.values) job.sizes.push_back(value.type.shape);
  Measurer measurer(graph, piece);
  Execution execution(job.model, candidate_.kernels, {.parallel = &parallel_, .observer = &measurer});
  for (const Tensor& result : execution.run(job.inputs)) job.expected.push_back(result.narrowed());
  // A runtime may be unable to give an output of open size, which says nothing about an inner tensor.
  for (const ValueId id : graph.outputs) {
    if (position_of(graph_.outputs, own.originals[index(id)]) == graph_.outputs.size())
      graph.value(id).type.shape = job.sizes[index(id)];
  }
  hand_over_state(job);
  return piece;
}

Cut Jobs::around(const std::vector<std::size_t>& nodes, std::vector<ValueId> results) const {
  return cutter_.around(nodes, std::move(results), graph_.nodes.size(), [&](ValueId id) { return flow_.varies(id); });
}

Piece Jobs::whole(const std::vector<Tensor>& inputs) const {
  Cut cut{std::vector<std::size_t>(graph_.nodes.size()), graph_.inputs, graph_.outputs};
  std::iota(cut.nodes.begin(), cut.nodes.end(), 0);
  Piece piece = make(std::move(cut), inputs);
  std::vector<State>& kept = piece.job.model.states = candidate_.model.states;
  const bool needs_no_caller =
      std::erase_if(kept, [](const State& state) { return state.keeper == Keeper::Caller; }) == 0;
  // Bare bytes have the declared sizes, so a file of open sizes is given this call's.
  const auto is_fixed = [&](ValueId id) { return is_static(graph_.value(id).type.shape); };
  piece.job.is_candidate = needs_no_caller && std::all_of(graph_.inputs.begin(), graph_.inputs.end(), is_fixed) &&
                           std::all_of(graph_.outputs.begin(), graph_.outputs.end(), is_fixed);
  return piece;
}

Piece Jobs::part(const std::vector<std::size_t>& nodes, const std::vector<Tensor>& inputs) const {
  const std::vector<std::size_t> all = around(nodes, {}).nodes;
  const auto is_inside = [&](std::size_t node) { return std::binary_search(all.begin(), all.end(), node); };
  std::vector<ValueId> results;
  std::copy_if(graph_.outputs.begin(), graph_.outputs.end(), std::back_inserter(results),
               [&](ValueId id) { return is_inside(flow_.producer(id).value_or(SIZE_MAX)); });
  for (const std::size_t node : all) {
    for (const ValueId id : graph_.nodes[node].outputs) {
      const bool is_read = std::any_of(flow_.readers(id).begin(), flow_.readers(id).end(), is_inside);
      if (!is_read && position_of(results, id) == results.size()) results.push_back(id);
    }
  }
  Cut cut = around(nodes, std::move(results));
  Cut before = cutter_.find(cut.entries, graph_.nodes.size(), [](ValueId) { return false; });
  before.entries = graph_.inputs;
  return make(std::move(cut), make(std::move(before), inputs).job.expected);
}

void Jobs::for_each_node(const std::vector<Tensor>& inputs, const std::function<void(Piece)>& use) const {
  std::map<ValueId, Tensor> live;
  for (std::size_t i = 0; i < inputs.size(); ++i) live[graph_.inputs[i]] = inputs[i];
  for (std::size_t position = 0; position < graph_.nodes.size(); ++position) {
    if (graph_.nodes[position].outputs.empty()) continue;
    Cut cut = around({position}, graph_.nodes[position].outputs);
    std::vector<Tensor> entries;
    for (const ValueId id : cut.entries) {
      entries.push_back(live.at(id));
      if (flow_.readers(id).back() == position) live.erase(id);
    }
    Piece piece = make(std::move(cut), std::move(entries));
    piece.is_alone = true;
    for (std::size_t i = 0; i < piece.cut.results.size(); ++i) {
      if (flow_.varies(piece.cut.results[i])) live[piece.cut.results[i]] = piece.job.expected[i];
    }
    use(std::move(piece));
  }
}

Piece Jobs::changed(const Piece& piece, const std::function<double(double)>& change) const {
  std::vector<Tensor> entries = piece.job.inputs;
  for (Tensor& entry : entries) {
    if (!is_floating(entry.dtype())) continue;
    Tensor wide = entry.widened().clone();
    for (double& element : wide.mutable_values<double>()) element = change(element);
    entry = wide.narrowed();
  }
  Piece other = make(piece.cut, std::move(entries));
  other.is_alone = piece.is_alone;
  return other;
}

DeviceJob side_by_side(const std::vector<const Piece*>& pieces) {
  if (pieces.size() == 1) return pieces[0]->job;
  DeviceJob all;
  all.model.description = pieces[0]->job.model.description;
  Graph graph{.name = pieces[0]->job.model.entry().name};
  for (const Piece* piece : pieces) {
    const DeviceJob& job = piece->job;
    const Graph& own = job.model.entry();
    const auto first = static_cast<ValueId>(graph.values.size());
    const auto moved = [&](ValueId id) { return id == kNoValue ? id : first + id; };
    graph.values.insert(graph.values.end(), own.values.begin(), own.values.end());
    for (const ValueId id : own.inputs) {
      graph.inputs.push_back(moved(id));
      graph.value(moved(id)).name += "/given";  // so that the result which it copies keeps its name
    }
    std::transform(own.outputs.begin(), own.outputs.end(), std::back_inserter(graph.outputs), moved);
    for (Node node : own.nodes) {
      for (std::vector<ValueId>* ids : {&node.inputs, &node.outputs})
        std::transform(ids->begin(), ids->end(), ids->begin(), moved);
      graph.nodes.push_back(std::move(node));
    }
    all.sizes.insert(all.sizes.end(), job.sizes.begin(), job.sizes.end());
    all.inputs.insert(all.inputs.end(), job.inputs.begin(), job.inputs.end());
    all.expected.insert(all.expected.end(), job.expected.begin(), job.expected.end());
    // A cut has all of the candidate's subgraphs, or none.
    if (job.model.graphs.size() > all.model.graphs.size()) all.model.graphs = job.model.graphs;
  }
  all.model.entry() = std::move(graph);
  hand_over_state(all);
  return all;
}

DeviceJob empty_job() {
  const Tensor tensor = Tensor::of_reals(DType::Float32, {1, 4}, {1, 2, 3, 4}).narrowed();
  DeviceJob job{.sizes = {tensor.shape()}, .inputs = {tensor}, .expected = {tensor}};
  Graph& graph = job.model.graphs.emplace_back(Graph{.name = "main"});
  graph.inputs = graph.outputs = {graph.add_value({"input", tensor.type()})};
  return job;
}

}  // namespace circlet::verify

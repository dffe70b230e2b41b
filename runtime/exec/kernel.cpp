#include "runtime/exec/kernel.h"

#include "runtime/core/error.h"
#include "runtime/ir/refused_operators.h"

namespace circlet {

Call::Call(const Graph& graph, const Node& node, std::vector<Tensor> inputs, Parallel& parallel, GraphRunner run_graph)
    : graph_(graph), node_(node), inputs_(std::move(inputs)), parallel_(parallel), run_graph_(std::move(run_graph)) {}

const Tensor& Call::input(std::size_t slot) const {
  require(has_input(slot), "operand {} is missing", slot);
  return inputs_[slot];
}

const Value& Call::input_value(std::size_t slot) const {
  require(slot < node_.inputs.size() && node_.inputs[slot] != kNoValue, "operand {} is missing", slot);
  return graph_.value(node_.inputs[slot]);
}

const Value& Call::output_value(std::size_t slot) const {
  require(slot < node_.outputs.size(), "result {} is missing", slot);
  return graph_.value(node_.outputs[slot]);
}

std::vector<Tensor> Call::run_graph(Subgraph subgraph, std::vector<Tensor> inputs) const {
  if (!run_graph_) fail(ErrorKind::Internal, "a subgraph cannot run outside an execution");
  return run_graph_(subgraph, std::move(inputs));
}

void KernelTable::add(std::string op, Kernel kernel) { kernels_.insert_or_assign(std::move(op), std::move(kernel)); }

const Kernel* KernelTable::find(std::string_view op) const {
  const auto found = kernels_.find(op);
  return found == kernels_.end() ? nullptr : &found->second;
}

const Kernel& KernelTable::at(std::string_view op) const {
  const Kernel* kernel = find(op);
  if (kernel == nullptr) fail(ErrorKind::Unsupported, "the operator {} is not supported", op);
  return *kernel;
}

std::vector<std::string> KernelTable::operators() const {
  std::vector<std::string> names;
  names.reserve(kernels_.size());
  for (const auto& entry : kernels_) names.push_back(entry.first);
  return names;
}

void KernelTable::require_all(const Model& model) const {
  std::string listing;
  std::size_t count = 0;
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes) {
      if (find(node.op) != nullptr) continue;
      ++count;
      listing += fmt::format("\n  {} at node '{}'", printable(node.op), printable(node.name));
      if (const std::string line = node.source_line(); !line.empty()) listing += ", " + printable(line);
      if (const std::string_view reason = reason_for_refusing(node.op); !reason.empty())
        listing.append(": ").append(reason);
    }
  }
  if (count == 0) return;
  const std::string cause = fmt::format("{} unsupported operator{}:{}", count, count == 1 ? "" : "s", listing);
  throw Error(Error(ErrorKind::Unsupported, cause, "`circlet ops` lists what is supported.").in_file(model.path));
}

}  // namespace circlet

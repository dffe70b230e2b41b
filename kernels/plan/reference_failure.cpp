#include "kernels/plan/reference_failure.h"

#include "runtime/core/error.h"

namespace circlet::plan {

ReferenceFailure::ReferenceFailure(StepBuilder& step)
    : graph_(&step.program().graph()), kernels_(step.program().kernels) {
  step.list_inputs();
  nodes_ = step.step().nodes;
  inputs_ = step.step().inputs;
}

void ReferenceFailure::raise(const FastCall& call) const {
  const Graph& graph = *graph_;
  std::map<ValueId, Tensor> known{{kNoValue, Tensor()}};
  for (std::size_t i = 0; i < inputs_.size(); ++i) known[inputs_[i]] = *call.inputs[i];
  for (const std::size_t position : nodes_) {
    const Node& node = graph.nodes[position];
    std::vector<Tensor> operands;
    for (const ValueId id : node.inputs) operands.push_back(known.contains(id) ? known[id] : graph.value(id).constant);
    try {
      Call reference(graph, node, std::move(operands));
      const std::vector<Tensor> results = kernels_->at(node.op).run(reference);
      for (std::size_t i = 0; i < node.outputs.size(); ++i) known[node.outputs[i]] = results.at(i);
    } catch (Error& error) {
      error.at_node(node.name, node.op, node.source_line());
      throw;
    }
  }
  fail(ErrorKind::Internal, "the fast kernel refused an index that the reference accepts");
}

}  // namespace circlet::plan

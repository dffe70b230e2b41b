// Operators that run subgraphs.

#include "kernels/reference/circle/definitions.h"
#include "runtime/core/limits.h"

namespace circlet::circle {
namespace {

Types declared_results(const Operands& operands) {
  Types types;
  for (std::size_t i = 0; i < operands.node().outputs.size(); ++i) types.push_back(operands.declared(i));
  return types;
}

bool holds(const Tensor& condition) {
  if (condition.dtype() != DType::Bool || condition.size() != 1) {
    fail(ErrorKind::BadInput, "a condition must be one bool, not {}", condition.type().text());
  }
  return condition.at(0).as_bool();
}

Tensors branch(Call& call, const Types&) {
  const char* chosen = holds(call.input(0)) ? "then_subgraph_index" : "else_subgraph_index";
  return call.run_graph(call.node().attributes.at(chosen).subgraph(), {call.inputs().begin() + 1, call.inputs().end()});
}

Tensors loop(Call& call, const Types&) {
  const Attributes& options = call.node().attributes;
  Tensors carried = call.inputs();
  for (std::uint64_t iterations = 0;; ++iterations) {
    const Tensors condition = call.run_graph(options.at("cond_subgraph_index").subgraph(), carried);
    require(condition.size() == 1, "the condition gives {} results", condition.size());
    if (!holds(condition[0])) return carried;
    if (iterations == limits().loop_iterations) {
      throw Error(ErrorKind::Limit, fmt::format("the loop has not ended after {} iterations", iterations),
                  "Raise the limit with --max-loop-iterations.");
    }
    check_interrupt();
    carried = call.run_graph(options.at("body_subgraph_index").subgraph(), std::move(carried));
  }
}

}  // namespace

void define_control(Definitions& d) {
  d.add("IF", {declared_results, branch});
  d.add("WHILE", {declared_results, loop});
}

}  // namespace circlet::circle

#include "kernels/reference/aten/registry.h"
#include "runtime/core/limits.h"

namespace circlet::aten {
namespace {

bool holds(const Tensor& condition) {
  require(condition.size() == 1, "a condition must have one element, not {}", condition.size());
  return condition.at(0).as_bool();
}

Tensors run(const Arguments& args, std::string_view graph, Tensors inputs) {
  for (const Tensor& input : inputs) require(input.defined(), "an operand of '{}' is None", graph);
  return args.call().run_graph(args.attribute(graph).subgraph(), std::move(inputs));
}

Tensors cond(const Arguments& args) {
  return run(args, holds(args.self()) ? "true_fn" : "false_fn", args.tensors("operands"));
}

Tensors while_loop(const Arguments& args) {
  Tensors carried = args.tensors("carried_inputs");
  const Tensors additional = args.tensors("additional_inputs");
  for (std::uint64_t iteration = 0;; ++iteration) {
    Tensors inputs = carried;
    inputs.insert(inputs.end(), additional.begin(), additional.end());
    const Tensors condition = run(args, "cond_fn", inputs);
    require(condition.size() == 1, "a loop's condition gives {} results", condition.size());
    if (!holds(condition[0])) return carried;
    if (iteration == limits().loop_iterations) {
      fail(ErrorKind::Limit, "the loop has not ended after {} iterations; --max-loop-iterations raises that",
           iteration);
    }
    carried = run(args, "body_fn", inputs);
  }
}

}  // namespace

void add_control_flow(Registry& registry) {
  registry.add("higher_order.cond", Numerics::Moves, cond);
  registry.add("higher_order.while_loop", Numerics::Moves, while_loop);
}

}  // namespace circlet::aten

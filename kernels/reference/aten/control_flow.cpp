#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/strided.h"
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

// Calls a graph on each row of `xs`. Its first results are carried to the next call, and the others are stacked.
Tensors scan(const Arguments& args) {
  Tensors carried = args.has("init") ? args.tensors("init") : Tensors();
  const Tensors sequences = args.tensors("xs"), additional = args.tensors("additional_inputs");
  require(!sequences.empty(), "there is nothing to go through");
  for (const Tensor& sequence : sequences) require_rank(sequence, 1, SIZE_MAX, "xs");
  std::vector<Tensors> rows(args.call().node().outputs.size());
  for (std::int64_t step = 0; step < sequences[0].shape()[0]; ++step) {
    Tensors inputs = carried;
    for (const Tensor& sequence : sequences) inputs.push_back(selected(sequence, 0, step));
    inputs.insert(inputs.end(), additional.begin(), additional.end());
    const Tensors results = run(args, "f", inputs);
    require(results.size() == rows.size() && results.size() >= carried.size(), "the body gives {} results",
            results.size());
    std::copy_n(results.begin(), carried.size(), carried.begin());
    for (std::size_t i = carried.size(); i < results.size(); ++i) rows[i].push_back(unsqueezed(results[i], 0));
  }
  while (carried.size() < rows.size()) carried.push_back(concatenated(rows[carried.size()], 0));
  return carried;
}

}  // namespace

void add_control_flow(Registry& registry) {
  registry.add("higher_order.cond", {Numerics::Moves, Form::Branches}, cond);
  registry.add("higher_order.while_loop", {Numerics::Moves, Form::Loops}, while_loop);
  registry.add("higher_order.map_impl higher_order.scan", {Numerics::Moves, Form::Other}, scan);
}

}  // namespace circlet::aten


#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Exprs cond(Arguments& args) {
  Exprs inputs = args.as_declared("operands");
  inputs.insert(inputs.begin(), reshape(args.operand("pred", DType::Bool), {1}));
  std::vector<TensorType> types;
  for (std::size_t slot = 0; slot < args.result_count(); ++slot) types.push_back(args.result(slot));
  return args.builder().emit_many_as(
      types, "IF", inputs,
      {{"then_subgraph_index", args.raw("true_fn")}, {"else_subgraph_index", args.raw("false_fn")}});
}

Exprs while_loop(Arguments& args) {
  Exprs inputs = args.as_declared("carried_inputs");
  for (const Expr constant : args.as_declared("additional_inputs")) inputs.push_back(constant);
  std::vector<TensorType> types;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    types.push_back(slot < args.result_count() ? args.result(slot) : inputs[slot].value().type);
  }
  return args.builder().emit_many_as(
      types, "WHILE", inputs,
      {{"cond_subgraph_index", args.raw("cond_fn")}, {"body_subgraph_index", args.raw("body_fn")}});
}

}  // namespace

void add_control_flow(Lowerings& table) {
  table.add("higher_order::cond", cond);
  table.add("higher_order::while_loop", while_loop);
}

}  // namespace circlet::converter

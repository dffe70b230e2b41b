
#include "converter/lower/loops.h"
#include "converter/lower/lowerings.h"
#include "runtime/ir/size_expression.h"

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

// `map` and `scan`. Circle has no plain call, so the loop reaches the body through an IF with both branches alike.
Exprs scan(Arguments& args) {
  Exprs carried = args.has("init") ? args.as_declared("init") : Exprs(), fixed = args.tensors("xs");
  const std::size_t states = carried.size(), sequences = fixed.size();
  const Size length = fixed.at(0).size(0);
  for (const Expr constant : args.as_declared("additional_inputs")) fixed.push_back(constant);
  std::vector<TensorType> types;
  for (std::size_t slot = 0; slot < args.result_count(); ++slot) {
    types.push_back(args.result(slot));
    if (slot < states) continue;
    const Value& stacked = args.source().value(args.node().outputs[slot]);
    Sizes sizes{length};
    for (std::size_t axis = 1; axis < stacked.type.shape.size(); ++axis) {
      const std::int64_t size = stacked.type.shape[axis];
      sizes.push_back(size == kDynamic ? args.evaluated(*stacked.aten.sizes.at(axis)) : size);
    }
    types.back().shape = declared_shape({sizes.begin() + 1, sizes.end()});
    carried.push_back(broadcast_to(args.builder().integer(stacked.type.dtype, 0), sizes));
  }
  const Attribute body = args.raw("f");
  return repeated(args, length, carried, fixed, [&](const Size& step, const Exprs& held, const Exprs& given) {
    Builder& builder = step.run_time().builder();
    Exprs operands{reshape(builder.integer(DType::Bool, 1), {1})};
    for (std::size_t i = 0; i < states; ++i) operands.push_back(held[i]);
    for (std::size_t i = 0; i < given.size(); ++i)
      operands.push_back(i < sequences ? pick(given[i], 0, step) : given[i]);
    Exprs results =
        builder.emit_many_as(types, "IF", operands, {{"then_subgraph_index", body}, {"else_subgraph_index", body}});
    for (std::size_t i = states; i < results.size(); ++i) results[i] = with_row(held[i], step, results[i]);
    return results;
  });
}

}  // namespace

void add_control_flow(Lowerings& table) {
  table.add("higher_order::cond", cond);
  table.add("higher_order::while_loop", while_loop);
  table.add("higher_order::map_impl higher_order::scan", scan);
}

}  // namespace circlet::converter

#include "converter/lower/loops.h"

namespace circlet::converter {
namespace {

Subgraph add_graph(Arguments& args, const char* role, const Exprs& operands,
                   const std::function<Exprs(const Exprs&)>& results_of) {
  AddedGraphs& graphs = args.added_graphs();
  const Subgraph subgraph{graphs.first_index + graphs.editors.size()};
  GraphEditor& editor = graphs.editors.emplace_back(Graph{.name = fmt::format("{}_{}", role, subgraph.index)}, "lower");
  Builder builder(editor);
  builder.work_on(&args.node(), Position::end());
  Exprs inputs;
  for (const Expr operand : operands) inputs.push_back(builder.at(editor.add_input({.type = operand.value().type})));
  for (const Expr result : results_of(inputs)) editor.add_output(result.id());
  return subgraph;
}

bool travels(Expr value) { return value.defined() && !value.is_constant(); }

}  // namespace

Exprs repeated(Arguments& args, const Size& count, const Exprs& carried, const Exprs& fixed, const LoopBody& body,
               Until until) {
  // The step, the count, what is carried, and those fixed values that the body cannot hold as constants.
  Exprs operands{args.builder().scalar(0), args.builder().scalar(count)};
  operands.insert(operands.end(), carried.begin(), carried.end());
  std::copy_if(fixed.begin(), fixed.end(), std::back_inserter(operands), travels);
  const std::ptrdiff_t carried_end = 2 + std::ssize(carried);

  const Subgraph condition = add_graph(args, "condition", operands, [&](const Exprs& inputs) {
    const Expr has_steps_left = inputs[0] < inputs[1];
    return Exprs{reshape(until == Until::FirstIsFalse ? has_steps_left & inputs[2] : has_steps_left, {1})};
  });
  const Subgraph steps = add_graph(args, "body", operands, [&](const Exprs& inputs) {
    Exprs own_fixed, results = inputs;
    auto next = inputs.begin() + carried_end;
    for (const Expr value : fixed) {
      own_fixed.push_back(travels(value)    ? *next++
                          : value.defined() ? inputs[0].builder().constant(value.constant())
                                            : value);
    }
    const Exprs updated = body(Size(inputs[0]), {inputs.begin() + 2, inputs.begin() + carried_end}, own_fixed);
    results[0] = inputs[0] + 1;
    for (std::size_t i = 0; i < carried.size(); ++i) results[2 + i] = updated.at(i);
    return results;
  });
  std::vector<TensorType> types;
  for (const Expr operand : operands) types.push_back(operand.value().type);
  const Exprs results = args.builder().emit_many_as(
      types, "WHILE", operands, {{"cond_subgraph_index", condition}, {"body_subgraph_index", steps}});
  return {results.begin() + 2, results.begin() + carried_end};
}

Expr with_row(Expr rows, const Size& position, Expr row) {
  return select(along_axis(equal(iota(rows.builder(), rows.size(0)), position), 0, rows.rank()), row, rows);
}

}  // namespace circlet::converter

// If, Loop and Scan.
#include <algorithm>

#include "converter/lower/loops.h"
#include "converter/onnx/operands.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::converter::from_onnx {
namespace {

Exprs part(const Exprs& all, std::size_t first, std::size_t count) {
  return {all.begin() + static_cast<std::ptrdiff_t>(first), all.begin() + static_cast<std::ptrdiff_t>(first + count)};
}

Exprs followed_by(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<TensorType> result_types(const Arguments& args) {
  std::vector<TensorType> types;
  for (std::size_t slot = 0; slot < args.result_count(); ++slot) types.push_back(args.result(slot));
  return types;
}

Exprs branch(Expr condition, const Exprs& operands, const std::vector<TensorType>& types, const Attribute& first,
             const Attribute& second) {
  return condition.builder().emit_many_as(types, "IF", followed_by({reshape(condition, {1})}, operands),
                                          {{"then_subgraph_index", first}, {"else_subgraph_index", second}});
}

// Circle has no plain call, so a loop reaches its body through an IF with both branches alike.
Exprs call(Builder& builder, const Attribute& body, const Exprs& operands, const std::vector<TensorType>& types) {
  return branch(builder.integer(DType::Bool, 1), operands, types, body, body);
}

// The values that a loop carries, with room for the rows that it stacks, and the types that its body gives for both.
struct Carried {
  Exprs values;
  std::vector<TensorType> types;
  std::size_t own;

  Carried(Arguments& args, const Exprs& initial, const Size& length, const Axes& stacked_axes)
      : values(initial), types(result_types(args)), own(initial.size()) {
    for (std::size_t i = 0; i < own; ++i) {
      if (values[i].shape() != types[i].shape) refuse("a carried value that changes its shape is not supported");
    }
    for (std::size_t i = own; i < types.size(); ++i) {
      Shape& row = types[i].shape;
      const std::int64_t axis = stacked_axes.at(i - own);
      row.erase(row.begin() + (axis < 0 ? axis + std::ssize(row) : axis));
      if (!is_static(row)) refuse("stacking rows whose sizes are known only at run time is not supported");
      values.push_back(broadcast_to(args.builder().integer(types[i].dtype, 0), joined({length}, sizes_of(row))));
    }
  }

  Exprs after_step(const Size& step, const Exprs& held, Exprs results) const {
    for (std::size_t i = own; i < results.size(); ++i) results[i] = with_row(held[i], step, results[i]);
    return results;
  }
};

Exprs scan(Arguments& args) {
  const Exprs operands = all_given(args);
  const auto sequences = static_cast<std::size_t>(args.integer("num_scan_inputs"));
  const auto captured = static_cast<std::size_t>(args.integer(onnx::kCaptured));
  const std::size_t states = operands.size() - sequences - captured, stacked = args.result_count() - states;
  const Axes axes = integers(args, "scan_input_axes", Axes(sequences)),
             result_axes = integers(args, "scan_output_axes", Axes(stacked));
  const Integers backwards = integers(args, "scan_input_directions", Integers(sequences));
  const Integers prepends = integers(args, "scan_output_directions", Integers(stacked));
  Exprs fixed = part(operands, states, sequences + captured);
  for (std::size_t i = 0; i < sequences; ++i) {
    fixed[i] = move_axis(fixed[i], static_cast<int>(axes[i]), 0);
    if (backwards[i] != 0) fixed[i] = reverse(fixed[i], 0);
  }
  const Size length = fixed[0].size(0);
  const Carried carried(args, part(operands, 0, states), length, result_axes);
  const Attribute body = args.raw("body");
  Exprs results = repeated(args, length, carried.values, fixed, [&](const Size& step, const Exprs& held, Exprs own) {
    for (std::size_t i = 0; i < sequences; ++i) own[i] = pick(own[i], 0, step);
    return carried.after_step(
        step, held, call(step.run_time().builder(), body, followed_by(part(held, 0, states), own), carried.types));
  });
  for (std::size_t i = 0; i < stacked; ++i) {
    Expr& rows = results[states + i];
    rows = move_axis(prepends[i] != 0 ? reverse(rows, 0) : rows, 0, static_cast<int>(result_axes[i]));
  }
  return results;
}

// The condition and the number of steps so far are carried too. Rows are stacked up to the trip count, and then cut.
Exprs loop(Arguments& args) {
  Builder& builder = args.builder();
  const Exprs operands = all_given(args, 2);
  const auto captured = static_cast<std::size_t>(args.integer(onnx::kCaptured));
  const std::size_t states = operands.size() - captured, stacked = args.result_count() - states;
  const Size trips = has(args, 0) ? larger(listed_sizes(args, 0).at(0), 0) : kToTheEnd;
  if (stacked > 0 && trips.is(kToTheEnd)) refuse("stacking rows without a trip count is not supported");
  const Carried carried(args, part(operands, 0, states), trips, Axes(stacked));
  std::vector<TensorType> types = carried.types;
  types.insert(types.begin(), {DType::Bool, {}});
  const Attribute body = args.raw("body");
  const Exprs initial{has(args, 1) ? reshape(given(args, 1), {}) : builder.integer(DType::Bool, 1), builder.scalar(0)};
  const auto one_step = [&](const Size& step, const Exprs& held, const Exprs& own) {
    const Exprs counters{cast(step.run_time(), DType::Int64), held[0]};
    const Exprs given =
        call(held[0].builder(), body, followed_by(followed_by(counters, part(held, 2, states)), own), types);
    const Exprs next = carried.after_step(step, part(held, 2, states + stacked), part(given, 1, states + stacked));
    return followed_by({reshape(given[0], {}), held[1] + 1}, next);
  };
  const Exprs done = repeated(args, trips, followed_by(initial, carried.values), part(operands, states, captured),
                              one_step, Until::FirstIsFalse);
  Exprs results = part(done, 2, states + stacked);
  for (std::size_t i = states; i < results.size(); ++i) {
    if (args.result(i).shape[0] == kDynamic) results[i] = slice(results[i], 0, 0, Size(done[1]));
  }
  return results;
}

}  // namespace

void add_subgraphs(Lowerings& table) {
  table.add("If", [](Arguments& a) {
    a.ignore({onnx::kCaptured});
    return branch(given(a), all_given(a, 1), result_types(a), a.raw("then_branch"), a.raw("else_branch"));
  });
  table.add("Loop", loop);
  table.add("Scan", scan);
}

}  // namespace circlet::converter::from_onnx

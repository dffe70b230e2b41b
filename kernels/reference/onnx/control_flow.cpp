#include "kernels/reference/onnx/control_flow.h"

#include <algorithm>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/core/limits.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

Scalar only_element(const Tensor& tensor) {
  require(tensor.size() == 1, "a condition or a trip count must have one element, not {}", tensor.size());
  return tensor.at(0);
}

Tensors operands(const Call& call, std::size_t first, std::size_t count) {
  Tensors some;
  for (std::size_t slot = first; slot < first + count; ++slot) some.push_back(call.input(slot));
  return some;
}

Tensors branch(Call& call) {
  const char* taken = only_element(call.input(0)).as_bool() ? "then_branch" : "else_branch";
  return call.run_graph(call.node().attributes.at(taken).subgraph(), operands(call, 1, call.inputs().size() - 1));
}

// What a Loop or a Scan holds between the runs of its body.
class Progress {
 public:
  explicit Progress(const Call& call)
      : call_(call),
        parts_(call.node()),
        carried_(operands(call, parts_.first_carried, parts_.carried)),
        rows_(parts_.stacked) {}

  const Iteration& parts() const { return parts_; }

  // The body takes `before`, the carried values, `after` and the captured ones. Gives its first `own` results.
  Tensors step(Tensors before, const Tensors& after, std::ptrdiff_t own) {
    const Tensors captured = operands(call_, call_.inputs().size() - parts_.captured, parts_.captured);
    for (const Tensors* more : {&std::as_const(carried_), &after, &captured})
      before.insert(before.end(), more->begin(), more->end());
    const Tensors results = call_.run_graph(parts_.body, std::move(before));
    require(results.size() == own + parts_.carried + parts_.stacked, "its body gives {} results", results.size());
    std::copy_n(results.begin() + own, parts_.carried, carried_.begin());
    for (std::size_t i = 0; i < parts_.stacked; ++i) {
      const Tensor& row = results[own + parts_.carried + i];
      rows_[i].push_back(unsqueezed(row, axis_in(parts_.output_axes[i], row.rank() + 1)));
    }
    return {results.begin(), results.begin() + own};
  }

  Tensors results() {
    Tensors all = carried_;
    for (std::size_t i = 0; i < parts_.stacked; ++i) {
      TensorType type = call_.output_value(all.size()).type;
      std::replace(type.shape.begin(), type.shape.end(), kDynamic, std::int64_t{0});
      const int axis = axis_in(parts_.output_axes[i], type.shape.size());
      if (parts_.output_directions[i] != 0) std::reverse(rows_[i].begin(), rows_[i].end());
      all.push_back(rows_[i].empty() ? Tensor::wide(type.dtype, with_size(type.shape, axis, 0))
                                     : concatenated(rows_[i], axis));
    }
    return all;
  }

 private:
  const Call& call_;
  Iteration parts_;
  Tensors carried_;
  std::vector<Tensors> rows_;
};

Tensors loop(Call& call) {
  Progress progress(call);
  const std::int64_t trips = call.has_input(0) ? only_element(call.input(0)).as_integer() : INT64_MAX;
  bool goes_on = !call.has_input(1) || only_element(call.input(1)).as_bool();
  for (std::int64_t trip = 0; goes_on && trip < trips; ++trip) {
    if (std::cmp_equal(trip, limits().loop_iterations)) {
      fail(ErrorKind::Limit, "the loop has not ended after {} iterations; --max-loop-iterations raises that", trip);
    }
    const Tensors counters{Tensor::of_integers(DType::Int64, {}, {trip}), Tensor::of_integers(DType::Bool, {}, {1})};
    goes_on = only_element(progress.step(counters, {}, 1)[0]).as_bool();
  }
  return progress.results();
}

Tensors scan(Call& call) {
  Progress progress(call);
  const Iteration& parts = progress.parts();
  Tensors sequences = operands(call, parts.carried, parts.sequences);
  std::int64_t length = kDynamic;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = moved_axis(sequences[i], axis_in(parts.input_axes[i], sequences[i].rank()), 0);
    length = agreed(length, sequences[i].shape()[0]);
  }
  if (std::cmp_greater(length, limits().loop_iterations)) {
    fail(ErrorKind::Limit, "the scan has {} steps; --max-loop-iterations raises the limit on that", length);
  }
  for (std::int64_t step = 0; step < length; ++step) {
    Tensors rows;
    for (std::size_t i = 0; i < sequences.size(); ++i) {
      rows.push_back(picked(sequences[i], 0, parts.input_directions[i] != 0 ? length - 1 - step : step));
    }
    progress.step({}, rows, 0);
  }
  return progress.results();
}

}  // namespace

Iteration::Iteration(const Node& node) : body(node.attributes.at("body").subgraph()), captured(captured_by(node)) {
  const bool is_loop = node.op == "Loop";
  if (!is_loop && opset_of(node) < 9) refuse("the Scan of opset 8 is not supported");
  require_known_attributes(node, is_loop ? "body captured"
                                         : "body captured num_scan_inputs scan_input_axes scan_input_directions "
                                           "scan_output_axes scan_output_directions");
  first_carried = is_loop ? 2 : 0;
  const std::int64_t scanned = is_loop ? 0 : node.attributes.at("num_scan_inputs").integer();
  sequences = static_cast<std::size_t>(scanned);
  require((is_loop || scanned > 0) && node.inputs.size() >= first_carried + sequences + captured,
          "it has too few operands");
  carried = node.inputs.size() - first_carried - sequences - captured;
  require(node.outputs.size() >= carried, "it has too few results");
  stacked = node.outputs.size() - carried;
  const auto for_each = [&](const char* name, std::size_t count) {
    Integers entries = node.attributes.get_or(name, Integers(count)).integers();
    require(entries.size() == count, "its {} must have {} entries", name, count);
    return entries;
  };
  input_axes = for_each("scan_input_axes", sequences);
  input_directions = for_each("scan_input_directions", sequences);
  output_axes = for_each("scan_output_axes", stacked);
  output_directions = for_each("scan_output_directions", stacked);
}

void add_control_flow(KernelTable& table) {
  table.add("If", {{Numerics::Moves, Form::Branches}, branch});
  table.add("Loop", {{Numerics::Moves, Form::Other}, loop});
  table.add("Scan", {{Numerics::Moves, Form::Other}, scan});
}

}  // namespace circlet::onnx

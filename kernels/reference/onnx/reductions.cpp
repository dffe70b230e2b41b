// Operators that combine the elements along some axes.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;
using Row = std::span<const double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::optional<Integers> axes_of(const Arguments& args) {
  const std::optional<Integers> given = args.has_list(1, "axes") ? args.list(1, "axes") : Integers();
  if (!given) return std::nullopt;
  if (given->empty() && !args.flag("noop_with_empty_axes")) return axis_range(0, args.rank());
  return axes_in(*given, args.shape().size());
}

TensorType reduced_type(const Arguments& args) {
  const std::optional<Integers> axes = axes_of(args);
  const bool keeps = args.flag("keepdims", true);
  if (!axes) {
    require(keeps || args.length(1) <= args.rank(), "it names more axes than there are");
    return {args.dtype(), Shape(args.rank() - (keeps ? 0 : args.length(1)), kDynamic)};
  }
  Shape shape;
  for (int axis = 0; axis < args.rank(); ++axis) {
    if (keeps || !contains(*axes, axis)) shape.push_back(contains(*axes, axis) ? 1 : args.shape()[axis]);
  }
  return {args.dtype(), shape};
}

// How integers are reduced where doubles would not be exact.
struct Fold {
  Whole (*first)(DType) = nullptr;
  Whole (*next)(Whole total, Whole element) = nullptr;
};

Operator reduction(Traits traits, double (*of_reals)(Row), Fold fold = {}) {
  const auto compute = [=](const Arguments& args) {
    const Integers axes = axes_of(args).value();
    args.note_terms(args[0].size() / element_count(args.result().shape));
    if (is_floating(args.dtype()) || fold.next == nullptr)
      return reduce(args[0], axes, of_reals).reshaped(args.result().shape);
    const Tensor rows = as_rows(args[0], axes);
    const Wholes elements(rows);
    Tensor result = Tensor::uninitialized(DType::Int64, args.result().shape);
    for (Whole i = 0, length = rows.shape().back(); i < result.size(); ++i) {
      const Whole* row = elements.data() + i * length;
      wholes_of(result)[i] = std::accumulate(row, row + length, fold.first(args.dtype()), fold.next);
    }
    return result;
  };
  return {2, "axes keepdims noop_with_empty_axes", traits, reduced_type, compute};
}

Whole zero(DType) { return 0; }
double sum_of_squares(Row row) { return std::inner_product(row.begin(), row.end(), row.begin(), 0.0); }

double sum_of_magnitudes(Row row) {
  return std::accumulate(row.begin(), row.end(), 0.0, [](double total, double x) { return total + std::abs(x); });
}

double smallest_of(Row row) {
  return std::accumulate(row.begin(), row.end(), kInfinity,
                         [](double low, double x) { return x < low || std::isnan(x) ? x : low; });
}

double log_sum_exp(Row row) {
  const double top = largest_of(row);
  if (!std::isfinite(top)) return top;
  return top + std::log(std::accumulate(row.begin(), row.end(), 0.0,
                                        [=](double total, double x) { return total + std::exp(x - top); }));
}

TensorType cumulative_type(const Arguments& args) {
  if (const std::optional<Integers> axis = args.list(1)) {
    require(axis->size() == 1, "it takes one axis");
    axis_in(axis->front(), args.shape().size());
  }
  return args.type();
}

template <typename T>
void add_up(std::span<T> lane, bool exclusive, bool reverse, T (*add)(T, T)) {
  T total = 0;
  for (std::size_t i = 0; i < lane.size(); ++i) {
    T& element = lane[reverse ? lane.size() - 1 - i : i];
    const T before = std::exchange(total, add(total, element));
    element = exclusive ? before : total;
  }
}

Tensor cumulative_sum(const Arguments& args) {
  const int axis = axis_in(args.scalar(1).as_integer(), args.shape().size()), last = args.rank() - 1;
  const bool exclusive = args.flag("exclusive"), reverse = args.flag("reverse");
  const Whole length = args.shape()[axis];
  args.note_terms(length);
  if (is_floating(args.dtype())) {
    return transform_lanes(args[0], axis, [=](std::span<double> lane) {
      add_up<double>(lane, exclusive, reverse, [](double a, double b) { return a + b; });
    });
  }
  Tensor lanes = moved_axis(args[0], axis, last).cast(DType::Int64).clone();
  for (Whole first = 0; first < lanes.size(); first += length) {
    add_up(lanes.mutable_values<Whole>().subspan(first, length), exclusive, reverse, wrapping_sum);
  }
  return moved_axis(lanes, last, axis).contiguous();
}

// Before opset 13, all the axes from `axis` on count as one.
int softmax_axis(const Arguments& args) { return args.axis(args.opset() < 13 ? 1 : -1); }

Operator over_lanes(Traits traits, Tensor (*function)(const Tensor&, int)) {
  const auto rule = [](const Arguments& args) {
    softmax_axis(args);
    return same_floating_type(args);
  };
  const auto compute = [=](const Arguments& args) {
    const int axis = softmax_axis(args);
    const Shape merged = joined(part_of(args.shape(), 0, axis), {product(args.shape(), axis, args.rank())});
    const Tensor x = args.opset() < 13 ? args[0].reshaped(merged) : args[0];
    args.note_terms(x.shape()[axis]);
    return function(x, axis).reshaped(args.shape());
  };
  return {1, "axis", traits, rule, compute};
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Tensor shifted = x - reduce(x, {axis}, largest_of);
  return shifted - reduce(shifted, {axis}, log_sum_exp);
}

Tensor hardmax(const Tensor& x, int axis) {
  return transform_lanes(x, axis, [](std::span<double> lane) {
    const auto top = std::max_element(lane.begin(), lane.end());
    std::fill(lane.begin(), lane.end(), 0);
    *top = 1;
  });
}

}  // namespace

void add_reductions(Operators& table) {
  using enum Numerics;
  constexpr Traits kMagnitude = Traits(Sums).within(0, kInfinity);
  table["ReduceSum"] = reduction({Sums, Form::Totals}, sum_of, {zero, wrapping_sum});
  table["ReduceMean"] =
      reduction({Sums, Form::Totals}, [](Row row) { return sum_of(row) / static_cast<double>(row.size()); });
  table["ReduceMax"] =
      reduction({Exact, Form::Picks}, largest_of, {lowest_integer, [](Whole a, Whole b) { return std::max(a, b); }});
  table["ReduceMin"] =
      reduction({Exact, Form::Picks}, smallest_of, {highest_integer, [](Whole a, Whole b) { return std::min(a, b); }});
  table["ReduceProd"] =
      reduction(Sums, [](Row row) { return std::accumulate(row.begin(), row.end(), 1.0, std::multiplies()); },
                {[](DType) { return Whole{1}; }, wrapping_product});
  table["ReduceL1"] =
      reduction(kMagnitude, sum_of_magnitudes,
                {zero, [](Whole a, Whole b) { return b < 0 ? wrapping_difference(a, b) : wrapping_sum(a, b); }});
  table["ReduceSumSquare"] = reduction(
      kMagnitude, sum_of_squares, {zero, [](Whole a, Whole b) { return wrapping_sum(a, wrapping_product(b, b)); }});
  table["ReduceL2"] = reduction(kMagnitude, [](Row row) { return std::sqrt(sum_of_squares(row)); });
  table["ReduceLogSum"] = reduction(Sums, [](Row row) { return std::log(sum_of(row)); });
  table["ReduceLogSumExp"] = reduction(Sums, log_sum_exp);
  table["CumSum"] = {2, "exclusive reverse", {Sums, Form::Linear}, cumulative_type, cumulative_sum};
  table["Softmax"] = over_lanes(Traits(Sums, Form::Softmax).within(0, 1), softmax);
  table["LogSoftmax"] = over_lanes(Traits(Sums).within(-kInfinity, 0), log_softmax);
  table["Hardmax"] = over_lanes(Traits(Steps).within(0, 1), hardmax);
}

}  // namespace circlet::onnx

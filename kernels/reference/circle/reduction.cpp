// Operators that fold, scan or rank along axes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

// The shape with 1 on each of `axes`, which may repeat; or without them.
Shape reduced_shape(const Shape& shape, const Integers& axes, bool keep) {
  if (shape.empty()) return shape;
  std::vector<bool> is_reduced(shape.size());
  for (const Long axis : axes) is_reduced[checked_axis(axis, shape.size())] = true;
  Shape reduced;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (keep || !is_reduced[axis]) reduced.push_back(is_reduced[axis] ? 1 : shape[axis]);
  }
  return reduced;
}

TensorType reduce_rule(const Operands& operands) {
  const bool keep = flag_option(operands.node(), "keep_dims");
  const auto axes = operands.integers(1);
  if (axes) return {operands.dtype(0), reduced_shape(operands.shape(0), *axes, keep)};
  return {operands.dtype(0), Shape((keep ? operands.shape(0) : operands.declared().shape).size(), kDynamic)};
}

TensorType logical_reduce_rule(const Operands& operands) {
  require(operands.dtype(0) == DType::Bool, "the operand must be bool, not {}", dtype_name(operands.dtype(0)));
  return reduce_rule(operands);
}

// The result, with its axes kept, broadcasts to the operand; each element is folded into the one it meets there.
template <typename T, typename Fold>
Result<T> fold_axes(Call& call, const TensorType& type, T start, Fold fold) {
  const Shape& shape = call.input(0).shape();
  const Elements<T> x(call.input(0));
  Result<T> y(type);
  std::fill_n(y.data(), y.size(), start);
  const Shape kept = reduced_shape(shape, call.input(1).to_integers(), true);
  for_each_run(shape, kept, shape, Parallel::serial(), [&](const BroadcastRun& run) {
    const T* from = x.data() + run.result;
    T* to = y.data() + run.right;
    if (run.right_step == 0) {
      *to = std::accumulate(from, from + run.length, *to, fold);
    } else {
      std::transform(to, to + run.length, from, to, fold);
    }
  });
  call.note_terms(std::max<Long>(1, x.size() / y.size()));
  return y;
}

Long plus(Long a, Long b) { return static_cast<Long>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b)); }
Long times(Long a, Long b) { return static_cast<Long>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)); }

Tensor sum(Call& call, const TensorType& type) {
  if (is_floating(type.dtype)) return fold_axes(call, type, 0.0, std::plus<>()).finish();
  return fold_axes<Long>(call, type, 0, plus).finish();
}

Tensor mean(Call& call, const TensorType& type) {
  const Long terms = call.input(0).size() / element_count(type.shape);
  if (is_floating(type.dtype)) {
    Result<double> y = fold_axes(call, type, 0.0, std::plus<>());
    for (double& total : y.values()) total /= static_cast<double>(terms);
    return y.finish();
  }
  Result<Long> y = fold_axes<Long>(call, type, 0, plus);
  for (Long& total : y.values()) total /= std::max<Long>(terms, 1);
  return y.finish();
}

Tensor product(Call& call, const TensorType& type) {
  if (is_floating(type.dtype)) return fold_axes(call, type, 1.0, std::multiplies<>()).finish();
  return fold_axes<Long>(call, type, 1, times).finish();
}

Tensor maximum(Call& call, const TensorType& type) {
  const auto larger = [](auto a, auto b) { return a > b || a != a ? a : b; };
  if (is_floating(type.dtype)) return fold_axes(call, type, -HUGE_VAL, larger).finish();
  return fold_axes(call, type, lowest_integer(type.dtype), larger).finish();
}

Tensor minimum(Call& call, const TensorType& type) {
  const auto smaller = [](auto a, auto b) { return a < b || a != a ? a : b; };
  if (is_floating(type.dtype)) return fold_axes(call, type, HUGE_VAL, smaller).finish();
  return fold_axes(call, type, highest_integer(type.dtype), smaller).finish();
}

TensorType arg_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  require(!shape.empty(), "a scalar has no axis");
  if (const auto axis = operands.integer(1)) {
    const auto gone = shape.begin() + static_cast<Long>(checked_axis(*axis, shape.size()));
    require(*gone != 0, "axis {} is empty", *axis);
    shape.erase(gone);
  } else {
    shape.assign(shape.size() - 1, kDynamic);
  }
  return {operands.index_dtype("output_type", DType::Int64), shape};
}

// The first position of the extreme.
template <typename T>
Tensor arg_extreme(Call& call, const TensorType& type) {
  const bool wants_largest = call.node().op == "ARG_MAX";
  const Lanes lanes(call.input(0).shape(), checked_axis(call.input(1).integer(0), call.input(0).rank()));
  const Elements<T> x(call.input(0));
  Result<Long> y(type);
  for (Long lane = 0; lane < lanes.count(); ++lane) {
    const T* values = x.data() + lanes.start(lane);
    Long best = 0;
    for (Long i = 1; i < lanes.length; ++i) {
      const T value = values[i * lanes.inner], leader = values[best * lanes.inner];
      if (wants_largest ? value > leader : value < leader) best = i;
    }
    y[lane] = best;
  }
  return y.finish();
}

TensorType cumsum_rule(const Operands& operands) {
  if (const auto axis = operands.integer(1)) checked_axis(*axis, operands.shape(0).size());
  return operands.type(0);
}

template <typename T, typename Plus>
Tensor cumsum(Call& call, const TensorType& type, Plus add) {
  const bool exclusive = flag_option(call.node(), "exclusive"), reverse = flag_option(call.node(), "reverse");
  const Lanes lanes(type.shape, checked_axis(call.input(1).integer(0), type.shape.size()));
  const Elements<T> x(call.input(0));
  Result<T> y(type);
  for (Long lane = 0; lane < lanes.count(); ++lane) {
    const Long start = lanes.start(lane);
    T total = 0;
    for (Long i = 0; i < lanes.length; ++i) {
      const Long at = start + (reverse ? lanes.length - 1 - i : i) * lanes.inner;
      const T before = std::exchange(total, add(total, x[at]));
      y[at] = exclusive ? before : total;
    }
  }
  call.note_terms(lanes.length);
  return y.finish();
}

Types top_k_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  require(!shape.empty(), "a scalar has no axis");
  const auto k = operands.integer(1);
  if (k && (*k < 0 || (shape.back() != kDynamic && *k > shape.back()))) {
    fail(ErrorKind::Undefined, "there are no {} largest among {}", *k, shape.back());
  }
  shape.back() = k.value_or(kDynamic);
  const bool is_declared = operands.node().outputs.size() == 2;
  return {{operands.dtype(0), shape}, {is_declared ? operands.index_dtype("", DType::Int32) : DType::Int32, shape}};
}

// Largest first, NaN before all; equal values keep their order.
template <typename T>
Tensors top_k(Call& call, const Types& types) {
  const Long length = call.input(0).shape().back(), k = types[0].shape.back();
  const Elements<T> x(call.input(0));
  Result<T> values(types[0]);
  Result<Long> positions(types[1]);
  for (Long row = 0; row < values.size() / k; ++row) {
    const T* in = x.data() + row * length;
    const auto above = [](T a, T b) { return a > b || (a != a && b == b); };
    Integers order = progression(length, 0, 1);
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [&](Long a, Long b) { return above(in[a], in[b]) || (!above(in[b], in[a]) && a < b); });
    std::copy_n(order.begin(), k, positions.data() + row * k);
    for (Long i = row * k; i < (row + 1) * k; ++i) values[i] = in[positions[i]];
  }
  return {values.finish(), positions.finish()};
}

}  // namespace

void define_reduction(Definitions& d) {
  d.add("SUM", reduce_rule, sum);
  d.add("MEAN", reduce_rule, mean);
  d.add("REDUCE_PROD", reduce_rule, product);
  d.add("REDUCE_MAX", reduce_rule, maximum);
  d.add("REDUCE_MIN", reduce_rule, minimum);
  d.add("REDUCE_ANY", logical_reduce_rule, maximum);
  d.add("REDUCE_ALL", logical_reduce_rule, minimum);
  for (const char* op : {"ARG_MAX", "ARG_MIN"}) {
    d.add(op, arg_rule, [](Call& call, const TensorType& type) {
      return is_floating(call.input(0).dtype()) ? arg_extreme<double>(call, type) : arg_extreme<Long>(call, type);
    });
  }
  d.add("CUMSUM", cumsum_rule, [](Call& call, const TensorType& type) {
    return is_floating(type.dtype) ? cumsum<double>(call, type, std::plus<>()) : cumsum<Long>(call, type, plus);
  });
  d.add("TOPK_V2", {top_k_rule, [](Call& call, const Types& types) {
                      return is_floating(types[0].dtype) ? top_k<double>(call, types) : top_k<Long>(call, types);
                    }});
}

}  // namespace circlet::circle

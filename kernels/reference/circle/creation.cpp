// Operators that make a tensor from sizes and scalars, or describe one.

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

void require_one_element(const Operands& operands, std::size_t slot) {
  same_size(size_product(operands.shape(slot), 0, operands.shape(slot).size()), 1, "an operand's size and a scalar's");
}

TensorType shape_rule(const Operands& operands) {
  return {operands.index_dtype("out_type", DType::Int32), {std::ssize(operands.shape(0))}};
}

TensorType fill_rule(const Operands& operands) {
  require_one_element(operands, 1);
  return {operands.dtype(1), operands.sizes(0)};
}

std::int64_t range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  const double step = delta.real(0);
  long double length = 0;
  if (is_floating(start.dtype())) {
    // The runtimes count in the operands' own precision.
    const auto rounded = [&](double x) { return round_to(start.dtype(), x); };
    length = rounded(rounded(rounded(limit.real(0)) - rounded(start.real(0))) / rounded(step));
  } else if (step != 0) {
    length = (static_cast<long double>(limit.integer(0)) - start.integer(0)) / delta.integer(0);
  }
  if (step == 0 || !(length >= 0 && length < 0x1p62)) {
    fail(ErrorKind::Undefined, "steps of {} do not lead from {} to {}", step, start.real(0), limit.real(0));
  }
  return static_cast<std::int64_t>(std::ceil(length));
}

TensorType range_rule(const Operands& operands) {
  bool is_known = true;
  for (std::size_t slot = 0; slot < 3; ++slot) {
    operands.require_same_dtype(0, slot);
    require_one_element(operands, slot);
    is_known = is_known && operands.content(slot).defined();
  }
  return {operands.dtype(0),
          {is_known ? range_length(operands.content(0), operands.content(1), operands.content(2)) : kDynamic}};
}

template <typename T>
Tensor range(Call& call, const TensorType& type) {
  const T start = Elements<T>(call.input(0))[0], delta = Elements<T>(call.input(2))[0];
  Result<T> y(type);
  for (std::int64_t i = 0; i < y.size(); ++i) {
    y[i] = std::is_floating_point_v<T> || i == 0 ? start + static_cast<T>(i) * delta : y[i - 1] + delta;
  }
  return y.finish();
}

TensorType broadcast_args_rule(const Operands& operands) {
  operands.require_integer(0);
  operands.require_same_dtype(0, 1);
  const std::int64_t a = operands.shape(0, 1)[0], b = operands.shape(1, 1)[0];
  return {operands.dtype(0), {a == kDynamic || b == kDynamic ? kDynamic : std::max(a, b)}};
}

Tensor broadcast_args(Call& call, const TensorType& type) {
  const Shape a = call.input(0).to_integers(), b = call.input(1).to_integers();
  element_count(a);
  element_count(b);
  return Tensor::of_integers(type.dtype, type.shape, broadcast_shape(a, b));
}

std::size_t one_hot_axis(const Node& node, std::size_t indices_rank) {
  return checked_axis(integer_option(node, "axis"), indices_rank + 1);
}

// The operands are indices, depth, the value at an index, and the value elsewhere.
TensorType one_hot_rule(const Operands& operands) {
  operands.require_integer(0);
  operands.require_same_dtype(2, 3);
  require_one_element(operands, 2);
  require_one_element(operands, 3);
  const auto depth = operands.integer(1);
  if (depth && *depth < 0) fail(ErrorKind::Undefined, "the depth is {}", *depth);
  Shape shape = operands.shape(0);
  shape.insert(shape.begin() + static_cast<std::int64_t>(one_hot_axis(operands.node(), shape.size())),
               depth.value_or(kDynamic));
  return {operands.dtype(2), shape};
}

Tensor one_hot(Call& call, const TensorType& type) {
  const Longs indices(call.input(0));
  const Lanes lanes(type.shape, one_hot_axis(call.node(), call.input(0).rank()));
  Tensor y = broadcast(call.input(3).reshaped({}).widened(), type.shape).clone();
  for (std::int64_t lane = 0; lane < lanes.count(); ++lane) {
    const std::int64_t index = indices[lane];
    if (index >= 0 && index < lanes.length) y.set(lanes.start(lane) + index * lanes.inner, call.input(2).at(0));
  }
  return y;
}

}  // namespace

void define_creation(Definitions& d) {
  d.add("SHAPE", shape_rule, [](Call& call, const TensorType& type) {
    return Tensor::of_integers(type.dtype, type.shape, call.input(0).shape());
  });
  d.add(
      "RANK",
      [](const Operands&) {
        return TensorType{DType::Int32, {}};
      },
      [](Call& call, const TensorType& type) {
        return Tensor::of_integers(type.dtype, {}, {std::ssize(call.input(0).shape())});
      });
  d.add("FILL", fill_rule,
        [](Call& call, const TensorType& type) { return broadcast(call.input(1).reshaped({}), type.shape); });
  d.add("ZEROS_LIKE", like_input, [](Call&, const TensorType& type) { return Tensor::wide(type.dtype, type.shape); });
  d.add("RANGE", range_rule, [](Call& call, const TensorType& type) {
    return is_floating(type.dtype) ? range<double>(call, type) : range<std::int64_t>(call, type);
  });
  d.add("BROADCAST_ARGS", broadcast_args_rule, broadcast_args);
  d.add("ONE_HOT", one_hot_rule, one_hot);
}

}  // namespace circlet::circle

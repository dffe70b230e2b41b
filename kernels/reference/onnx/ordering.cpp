// Operators that go by the order of elements. NaN counts as the largest.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

// Integers in the order of the elements, so that one comparison serves every type.
Tensor sort_keys(const Tensor& x) {
  if (!is_floating(x.dtype())) return x.cast(DType::Int64);
  const Reals elements(x);
  Tensor keys = Tensor::uninitialized(DType::Int64, x.shape());
  Whole* out = wholes_of(keys);
  for (Whole i = 0; i < x.size(); ++i) {
    const auto magnitude = std::bit_cast<Whole>(std::abs(elements[i]));
    out[i] = std::isnan(elements[i]) ? INT64_MAX : elements[i] < 0 ? -magnitude : magnitude;
  }
  return keys;
}

Integers counting(Whole count) {
  Integers positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

TensorType extreme_type(const Arguments& args) {
  const int axis = args.axis(0);
  require(args.shape()[axis] != 0, "an empty axis has no extreme");
  Shape shape = with_size(args.shape(), axis, 1);
  if (!args.flag("keepdims", true)) shape.erase(shape.begin() + axis);
  return {DType::Int64, shape};
}

// A NaN is the extreme either way.
Tensor extreme(const Arguments& args, bool largest) {
  const Whole length = args.shape()[args.axis(0)];
  const Wholes keys(sort_keys(as_rows(args[0], {args.axis(0)})));
  const bool prefers_last = args.flag("select_last_index"), has_nans = is_floating(args.dtype());
  const auto merit = [&](Whole at) { return largest || (has_nans && keys[at] == INT64_MAX) ? keys[at] : ~keys[at]; };
  Tensor result = Tensor::zeros(DType::Int64, args.result().shape);
  for (Whole row = 0; row < result.size(); ++row) {
    Whole& best = wholes_of(result)[row];
    for (Whole i = 1; i < length; ++i) {
      const Whole own = merit(row * length + i), other = merit(row * length + best);
      if (own > other || (prefers_last && own == other)) best = i;
    }
  }
  return result;
}

Types top_types(const Arguments& args) {
  const int axis = args.axis(-1);
  const bool is_attribute = args.has_attribute("k");
  const Whole count = is_attribute ? args.integer("k") : args.size(1), size = args.shape()[axis];
  require((!is_attribute || count >= 0) && (is_open(size) || count <= size), "it cannot take {} of {} elements", count,
          size);
  const Shape shape = with_size(args.shape(), axis, count);
  return {{args.dtype(), shape}, {DType::Int64, shape}};
}

// Without `sorted` any order is right, and this one serves.
Tensors top(const Arguments& args) {
  const int axis = args.axis(-1), last = args.rank() - 1;
  const Whole length = args.shape()[axis], count = args.result().shape[axis];
  const bool largest = args.flag("largest", true);
  const Tensor rows = as_rows(args[0], {axis});
  const Wholes keys(sort_keys(rows));
  Tensor indices = Tensor::uninitialized(DType::Int64, with_size(rows.shape(), last, count));
  Tensor positions = Tensor::uninitialized(DType::Int64, indices.shape());
  for (Whole row = 0; row * count < indices.size(); ++row) {
    const Whole* key = keys.data() + row * length;
    Integers order = counting(length);
    std::stable_sort(order.begin(), order.end(),
                     [=](Whole a, Whole b) { return largest ? key[a] > key[b] : key[a] < key[b]; });
    for (Whole i = 0; i < count; ++i) {
      wholes_of(indices)[row * count + i] = order[i];
      wholes_of(positions)[row * count + i] = row * length + order[i];
    }
  }
  return {gathered(rows.reshaped({rows.size()}), 0, moved_axis(positions, last, axis)),
          moved_axis(indices, last, axis).contiguous()};
}

Types unique_types(const Arguments& args) {
  const bool has_axis = args.has_attribute("axis");
  const TensorType each{DType::Int64, {kDynamic}};
  return {{args.dtype(), has_axis ? with_size(args.shape(), args.axis(0), kDynamic) : Shape{kDynamic}},
          each,
          {DType::Int64, {has_axis ? args.shape()[args.axis(0)] : product(args.shape())}},
          each};
}

Tensors unique(const Arguments& args) {
  const bool has_axis = args.has_attribute("axis");
  const Tensor x = has_axis ? args[0] : args[0].reshaped({args[0].size()});
  const int axis = has_axis ? args.axis(0) : 0;
  const Whole count = x.shape()[axis], length = count == 0 ? 0 : x.size() / count;
  if (count > 0 && length == 0) refuse("slices without elements are not supported");
  const Wholes keys(sort_keys(moved_axis(x, axis, 0)));
  const auto precedes = [&](Whole a, Whole b) {
    const Whole *first = keys.data() + a * length, *second = keys.data() + b * length;
    return std::lexicographical_compare(first, first + length, second, second + length);
  };
  Integers order = counting(count);
  std::stable_sort(order.begin(), order.end(), precedes);
  std::vector<Integers> groups;
  for (const Whole position : order) {
    if (groups.empty() || precedes(groups.back()[0], position)) groups.emplace_back();
    groups.back().push_back(position);
  }
  if (!args.flag("sorted", true)) std::sort(groups.begin(), groups.end());
  Integers firsts, inverse(count), counts;
  for (const Integers& group : groups) {
    for (const Whole position : group) inverse[position] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  const auto vector = [](const Integers& values) {
    return Tensor::of_integers(DType::Int64, {std::ssize(values)}, values);
  };
  return {gathered(x, axis, vector(firsts)), vector(firsts), vector(inverse), vector(counts)};
}

bool is_sorted(const Node& node) { return node.attributes.get_or("sorted", 1) != Attribute(0); }

}  // namespace

void add_ordering(Operators& table) {
  using enum Numerics;
  constexpr const char* kExtreme = "axis keepdims select_last_index";
  table["ArgMax"] = {
      1, kExtreme, {Steps, Form::Locates}, extreme_type, [](const Arguments& args) { return extreme(args, true); }};
  table["ArgMin"] = {
      1, kExtreme, {Steps, Form::Locates}, extreme_type, [](const Arguments& args) { return extreme(args, false); }};
  table["TopK"] = {2, "axis k largest sorted", Traits(Steps, Form::Picks).only_if(is_sorted), top_types, top};
  table["Unique"] = {1, "axis sorted", Steps, unique_types, unique};
}

}  // namespace circlet::onnx

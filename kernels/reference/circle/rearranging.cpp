// Operators that reshape, reorder, repeat or pad one tensor.

#include <algorithm>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

TensorType unknown_sizes(const Operands& operands) {
  return {operands.dtype(0), Shape(operands.shape(0).size(), kDynamic)};
}

Tensor reshape(Call& call, const TensorType& type) { return call.input(0).reshaped(type.shape); }

TensorType reshape_rule(const Operands& operands) {
  const Attribute* option = operands.node().attributes.find("new_shape");
  const bool by_operand = operands.has(1) && (operands.shape(1).size() == 1 || option == nullptr);
  if (by_operand && !operands.content(1).defined()) return {operands.dtype(0), operands.sizes(1)};
  Shape shape = by_operand ? *operands.integers(1) : option != nullptr ? option->integers() : Shape();

  const std::int64_t count = size_product(operands.shape(0), 0, operands.shape(0).size());
  std::int64_t stated = 1, *open = nullptr;
  for (std::int64_t& size : shape) {
    require(size >= 0 || (size == -1 && open == nullptr), "the new shape has the size {}", size);
    if (size == -1) open = &size;
    if (size != -1) stated = size_product(stated, size);
  }
  const bool fits = count == kDynamic || count == stated || (open != nullptr && stated > 0 && count % stated == 0);
  if (!fits) fail(ErrorKind::BadInput, "{} cannot be reshaped to {}", shape_text(operands.shape(0)), shape_text(shape));
  if (open != nullptr) *open = count == 0 ? 0 : count == kDynamic ? kDynamic : count / stated;
  return {operands.dtype(0), shape};
}

TensorType squeeze_rule(const Operands& operands) {
  const Shape& shape = operands.shape(0);
  const Integers axes = operands.node().attributes.get_or("squeeze_dims", Attribute::List()).integers();
  if (axes.empty() && !is_static(shape)) return {operands.dtype(0), operands.declared().shape};
  std::vector<bool> is_named(shape.size());
  for (const std::int64_t axis : axes) is_named[checked_axis(axis, shape.size())] = true;
  Shape squeezed;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_named[axis]) same_size(shape[axis], 1, "a squeezed size and 1");
    if (!is_named[axis] && !(axes.empty() && shape[axis] == 1)) squeezed.push_back(shape[axis]);
  }
  return {operands.dtype(0), squeezed};
}

TensorType expand_dims_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  const auto axis = operands.integer(1);
  if (!axis) return {operands.dtype(0), Shape(shape.size() + 1, kDynamic)};
  shape.insert(shape.begin() + static_cast<std::int64_t>(checked_axis(*axis, shape.size() + 1)), 1);
  return {operands.dtype(0), shape};
}

template <typename T>
std::vector<T> permuted(const std::vector<T>& items, const Integers& permutation) {
  require(permutation.size() == items.size(), "a permutation of {} axes at rank {}", permutation.size(), items.size());
  std::vector<bool> taken(items.size());
  std::vector<T> result;
  for (const std::int64_t given : permutation) {
    const std::size_t axis = checked_axis(given, items.size());
    require(!taken[axis], "the permutation names axis {} twice", axis);
    taken[axis] = true;
    result.push_back(items[axis]);
  }
  return result;
}

TensorType transpose_rule(const Operands& operands) {
  const auto permutation = operands.integers(1);
  return permutation ? TensorType{operands.dtype(0), permuted(operands.shape(0), *permutation)}
                     : unknown_sizes(operands);
}

Tensor transpose(Call& call, const TensorType&) {
  return pick(call.input(0), permuted(identity_offsets(call.input(0).shape()), call.input(1).to_integers()));
}

TensorType reverse_rule(const Operands& operands) {
  for (const std::int64_t axis : operands.integers(1).value_or(Integers()))
    checked_axis(axis, operands.shape(0).size());
  return operands.type(0);
}

Tensor reverse(Call& call, const TensorType& type) {
  Offsets offsets = identity_offsets(type.shape);
  for (const std::int64_t axis : call.input(1).to_integers()) {
    Integers& along = offsets[checked_axis(axis, offsets.size())];
    std::sort(along.begin(), along.end(), std::greater<>());
  }
  return pick(call.input(0), offsets);
}

TensorType broadcast_to_rule(const Operands& operands) {
  const Shape wanted = operands.sizes(1);
  return {operands.dtype(0), same_shape(wanted, broadcast_shape(operands.shape(0), wanted))};
}

TensorType tile_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  const Shape repeats = operands.sizes(1);
  require(repeats.size() == shape.size(), "{} repeat counts at rank {}", repeats.size(), shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = size_product(shape[axis], repeats[axis]);
  return {operands.dtype(0), shape};
}

// Reads, along each axis, the position that `source_position(axis, position)` names.
Tensor remap(const Tensor& x, const Shape& shape, Scalar fill,
             const std::function<std::int64_t(std::size_t, std::int64_t)>& source_position) {
  const Shape steps = element_steps(x.shape());
  Offsets offsets;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (std::int64_t& offset : offsets.emplace_back(progression(shape[axis], 0, 1))) {
      const std::int64_t position = source_position(axis, offset);
      offset = position < 0 || position >= x.shape()[axis] ? kOutside : position * steps[axis];
    }
  }
  return pick(x, offsets, fill);
}

Tensor tile(Call& call, const TensorType& type) {
  const Shape& shape = call.input(0).shape();
  return remap(call.input(0), type.shape, Scalar::integer(0),
               [&](std::size_t axis, std::int64_t position) { return position % shape[axis]; });
}

// 1 if the mirror leaves out the edge element.
std::int64_t mirror_gap(const Node& node) { return enum_option(node, "mode", "REFLECT") == "REFLECT" ? 1 : 0; }

TensorType pad_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  if (operands.has(2)) {
    operands.require_same_dtype(0, 2);
    same_size(size_product(operands.shape(2), 0, operands.shape(2).size()), 1, "the number of padding values and 1");
  }
  const auto amounts = operands.integers(1);
  if (!amounts) return unknown_sizes(operands);
  require(amounts->size() == 2 * shape.size(), "{} padding amounts at rank {}", amounts->size(), shape.size());
  const bool mirrors = operands.node().op == "MIRROR_PAD";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t before = (*amounts)[2 * axis], after = (*amounts)[2 * axis + 1];
    require(before >= 0 && after >= 0, "axis {} is padded by {} and {}", axis, before, after);
    if (mirrors && shape[axis] != kDynamic && std::max(before, after) > 0) {
      require(std::max(before, after) <= shape[axis] - mirror_gap(operands.node()),
              "axis {} of size {} cannot be mirrored by {}", axis, shape[axis], std::max(before, after));
    }
    shape[axis] = size_sum(shape[axis], size_sum(before, after));
  }
  return {operands.dtype(0), shape};
}

Tensor pad(Call& call, const TensorType& type) {
  const Integers amounts = call.input(1).to_integers();
  const auto& scale = call.input_value(0).quantization;
  const bool has_zero_point = scale && !scale->zero_points.empty();
  const Scalar zero = Scalar::integer(has_zero_point ? scale->zero_points[0] : 0);
  const bool has_value = call.has_input(2);
  return remap(has_value ? call.input(0).widened() : call.input(0), type.shape, has_value ? call.input(2).at(0) : zero,
               [&](std::size_t axis, std::int64_t position) { return position - amounts[2 * axis]; });
}

Tensor mirror_pad(Call& call, const TensorType& type) {
  const Integers amounts = call.input(1).to_integers();
  const std::int64_t gap = mirror_gap(call.node());
  return remap(call.input(0), type.shape, Scalar::integer(0), [&](std::size_t axis, std::int64_t position) {
    const std::int64_t size = call.input(0).shape()[axis], inside = position - amounts[2 * axis];
    return inside < 0 ? gap - 1 - inside : inside >= size ? 2 * size - 1 - gap - inside : inside;
  });
}

}  // namespace

void define_rearranging(Definitions& d) {
  d.add("RESHAPE", reshape_rule, reshape);
  d.add("SQUEEZE", squeeze_rule, reshape);
  d.add("EXPAND_DIMS", expand_dims_rule, reshape);
  d.add("TRANSPOSE", transpose_rule, transpose);
  d.add("REVERSE_V2", reverse_rule, reverse);
  d.add("BROADCAST_TO", broadcast_to_rule,
        [](Call& call, const TensorType& type) { return broadcast(call.input(0), type.shape); });
  d.add("TILE", tile_rule, tile);
  d.add("PAD", pad_rule, pad);
  d.add("PADV2", pad_rule, pad);
  d.add("MIRROR_PAD", pad_rule, mirror_pad);
}

}  // namespace circlet::circle

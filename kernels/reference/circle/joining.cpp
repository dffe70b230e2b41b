// Operators that join tensors along an axis, or cut one into several.

#include <algorithm>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

constexpr std::int64_t kMostParts = 1 << 20;

std::size_t axis_option(const Node& node, std::size_t rank) { return checked_axis(integer_option(node, "axis"), rank); }

TensorType concatenation_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  const std::size_t axis = axis_option(operands.node(), shape.size());
  std::int64_t length = 0;
  for (std::size_t slot = 0; slot < operands.count(); ++slot) {
    operands.require_same_dtype(0, slot);
    shape[axis] = kDynamic;
    shape = same_shape(shape, operands.shape(slot));
    length = size_sum(length, shape[axis]);
  }
  shape[axis] = length;
  return {operands.dtype(0), shape};
}

TensorType pack_rule(const Operands& operands) {
  const auto count = static_cast<std::int64_t>(operands.count());
  same_size(integer_option(operands.node(), "values_count", count), count, "values_count and the number of operands");
  Shape shape = operands.shape(0);
  for (std::size_t slot = 1; slot < operands.count(); ++slot) {
    operands.require_same_dtype(0, slot);
    shape = same_shape(shape, operands.shape(slot));
  }
  shape.insert(shape.begin() + static_cast<std::int64_t>(axis_option(operands.node(), shape.size() + 1)), count);
  return {operands.dtype(0), shape};
}

// Each position before the axis holds a piece of every part in turn.
Tensor join(Call& call, const TensorType& type) {
  Tensor y = Tensor::wide_uninitialized(type.dtype, type.shape);
  const auto rows = static_cast<std::size_t>(size_product(type.shape, 0, axis_option(call.node(), type.shape.size())));
  const std::span<std::byte> whole = y.mutable_bytes();
  std::size_t column = 0;
  for (const Tensor& operand : call.inputs()) {
    const Tensor part = operand.widened();
    const std::span<const std::byte> bytes = part.bytes();
    const std::size_t piece = bytes.size() / rows;
    for (std::size_t row = 0; row < rows && piece > 0; ++row) {
      std::copy_n(&bytes[row * piece], piece, &whole[row * (whole.size() / rows) + column]);
    }
    column += piece;
  }
  return y;
}

Tensors cut(const Tensor& x, std::size_t axis, const Types& types) {
  const Lanes lanes(x.shape(), axis);
  const Tensor plain = x.contiguous();
  Tensors parts;
  std::int64_t column = 0;
  for (const TensorType& type : types) {
    const std::int64_t piece = element_count(type.shape) / lanes.outer;
    const Offsets offsets{progression(lanes.outer, column, lanes.length * lanes.inner),
                          progression(piece / lanes.inner, 0, lanes.inner), progression(lanes.inner, 0, 1)};
    parts.push_back(pick(plain, offsets).reshaped(type.shape));
    column += piece;
  }
  return parts;
}

std::int64_t part_count(const Node& node, std::string_view option) {
  const std::int64_t count = integer_option(node, option, std::ssize(node.outputs));
  require(count > 0 && count <= kMostParts, "a tensor cannot be cut into {} parts", count);
  require(node.outputs.empty() || count == std::ssize(node.outputs), "{} is {}, but the node has {} results", option,
          count, node.outputs.size());
  return count;
}

// The operands are the axis and the tensor.
Types split_rule(const Operands& operands) {
  const std::int64_t count = part_count(operands.node(), "num_splits");
  TensorType part = operands.type(1);
  if (const auto axis = operands.integer(0)) {
    std::int64_t& size = part.shape[checked_axis(*axis, part.shape.size())];
    size = exact_quotient(size, count);
  } else {
    std::fill(part.shape.begin(), part.shape.end(), kDynamic);
  }
  return Types(static_cast<std::size_t>(count), part);
}

// The operands are the tensor, the parts' sizes with at most one -1, and the axis.
Types split_v_rule(const Operands& operands) {
  const Shape& shape = operands.shape(0);
  const auto given_axis = operands.integer(2);
  const auto sizes = operands.integers(1);
  const auto count = sizes ? sizes->size() : static_cast<std::size_t>(part_count(operands.node(), "num_splits"));
  require(count > 0 && count <= kMostParts, "a tensor cannot be cut into {} parts", count);
  if (!operands.node().outputs.empty())
    same_size(part_count(operands.node(), "num_splits"), static_cast<std::int64_t>(count),
              "the numbers of results and sizes");
  if (!given_axis) return Types(count, {operands.dtype(0), Shape(shape.size(), kDynamic)});
  const std::size_t axis = checked_axis(*given_axis, shape.size());

  Types parts(count, operands.type(0));
  std::int64_t stated = 0, *open = nullptr;
  for (std::size_t i = 0; i < count; ++i) {
    std::int64_t& size = parts[i].shape[axis] = sizes ? (*sizes)[i] : kDynamic;
    if (!sizes) continue;
    require(size >= 0 || (size == -1 && open == nullptr), "a part has the size {}", size);
    if (size == -1) open = &size;
    if (size != -1) stated = size_sum(stated, size);
  }
  if (!sizes || shape[axis] == kDynamic) return parts;
  require(open != nullptr ? stated <= shape[axis] : stated == shape[axis],
          "parts of {} in all are cut from a size of {}", stated, shape[axis]);
  if (open != nullptr) *open = shape[axis] - stated;
  return parts;
}

Types unpack_rule(const Operands& operands) {
  TensorType part = operands.type(0);
  const auto gone = part.shape.begin() + static_cast<std::int64_t>(axis_option(operands.node(), part.shape.size()));
  const std::int64_t count = same_size(*gone, part_count(operands.node(), "num"), "the axis and the number of results");
  part.shape.erase(gone);
  return Types(static_cast<std::size_t>(count), part);
}

Tensors split(Call& call, const Types& types) {
  return cut(call.input(1), checked_axis(call.input(0).integer(0), call.input(1).rank()), types);
}

Tensors split_v(Call& call, const Types& types) {
  return cut(call.input(0), checked_axis(call.input(2).integer(0), call.input(0).rank()), types);
}

Tensors unpack(Call& call, const Types& types) {
  return cut(call.input(0), axis_option(call.node(), call.input(0).rank()), types);
}

}  // namespace

void define_joining(Definitions& d) {
  d.add("CONCATENATION", concatenation_rule, join);
  d.add("PACK", pack_rule, join);
  d.add("SPLIT", {split_rule, split});
  d.add("SPLIT_V", {split_v_rule, split_v});
  d.add("UNPACK", {unpack_rule, unpack});
}

}  // namespace circlet::circle

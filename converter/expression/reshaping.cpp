#include <algorithm>

#include "converter/expression/movement.h"
#include "converter/expression/weights.h"

namespace circlet::converter {
namespace {

bool has_sizes(Expr x, const Sizes& sizes) {
  if (x.shape() != declared_shape(sizes)) return false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!x.size(axis).same_as(sizes[axis])) return false;
  }
  return true;
}

// The constant that a DEQUANTIZE turns into `x`, if there is one.
Expr quantized_weights(Expr x) {
  const Node* node = x.made_by("DEQUANTIZE");
  return node != nullptr && x.builder().input(*node, 0).is_constant() ? x.builder().input(*node, 0) : Expr();
}

// Weights that stay quantized while their layout changes. `axis` is where their scales then run.
Expr dequantized(Expr stored, Tensor rearranged, std::int64_t axis) {
  Builder& builder = stored.builder();
  Quantization quantization = *stored.value().quantization;
  quantization.axis = quantization.scales.size() > 1 ? static_cast<std::int32_t>(axis) : 0;
  const Expr moved = builder.constant(std::move(rearranged));
  builder.editor().value(moved.id()).quantization = std::move(quantization);
  return builder.emit_as({DType::Float32, moved.shape()}, "DEQUANTIZE", {moved});
}

// Where the axis that carries a constant's scales lies in another shape of it, if it stays whole.
std::optional<std::int64_t> scale_axis_in(Expr stored, const Shape& shape) {
  const Quantization& quantization = *stored.value().quantization;
  if (quantization.scales.size() == 1) return 0;
  const std::int64_t leading = product(stored.sizes(0, quantization.axis)).value();
  std::int64_t passed = 1;
  for (std::int64_t axis = 0; axis < std::ssize(shape); passed *= shape[axis++]) {
    if (passed == leading && shape[axis] == stored.dim(quantization.axis)) return axis;
  }
  return std::nullopt;
}

}  // namespace

Expr reshape(Expr x, Sizes sizes) {
  Builder& builder = x.builder();
  const auto open = std::find_if(sizes.begin(), sizes.end(), [](const Size& size) { return size.is(-1); });
  if (open != sizes.end()) {
    *open = 1;
    *open = product(x.sizes()) / product(sizes);
  }
  const Shape shape = declared_shape(sizes);
  const auto dynamic_axes = std::count(shape.begin(), shape.end(), kDynamic);
  if (dynamic_axes <= 1 ? x.shape() == shape : has_sizes(x, sizes)) return x;
  if (dynamic_axes == 0 && x.is_static()) {
    require(element_count(shape) == element_count(x.shape()), "{} cannot take the shape {}", x.value().type.text(),
            shape_text(shape));
    if (x.is_constant() && !x.value().quantization) return builder.constant(reshaped_view(x.constant(), shape));
    if (const Expr stored = quantized_weights(x); stored.defined()) {
      if (const auto axis = scale_axis_in(stored, shape)) {
        return dequantized(stored, reshaped_view(stored.constant(), shape), *axis);
      }
    }
  }
  // One dynamic size needs no arithmetic: RESHAPE reads -1 as whatever is left.
  const bool inferred = dynamic_axes == 1 && !contains(shape, 0);
  const Expr result =
      builder.emit_as({x.dtype(), shape}, "RESHAPE", {x, inferred ? builder.integers(shape) : builder.vector(sizes)});
  builder.remember_sizes(result, sizes);
  return result;
}

Expr flatten(Expr x) { return flatten(x, 0, x.rank()); }

Expr flatten(Expr x, int first, int end) {
  if (end == first + 1) return x;
  return reshape(x, joined(x.sizes(0, first), {product(x.sizes(first, end))}, x.sizes(end, x.rank())));
}

Expr unflatten(Expr x, int axis, const Sizes& sizes) {
  axis = x.axis(axis);
  if (sizes.size() == 1) return x;
  return reshape(x, joined(x.sizes(0, axis), sizes, x.sizes(axis + 1, x.rank())));
}

Expr unsqueeze(Expr x, int axis) {
  if (axis < 0) axis += x.rank() + 1;
  require(axis >= 0 && axis <= x.rank(), "no axis can be added at {} to {}", axis, x.value().type.text());
  return flatten(x, axis, axis);
}

Expr squeeze(Expr x, const Axes& axes) {
  if (axes.empty()) return x;
  Sizes kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis) && !contains(axes, axis - x.rank())) kept.push_back(x.size(axis));
  }
  return reshape(x, kept);
}

Expr with_rank(Expr x, int rank) {
  return rank <= x.rank() ? x : reshape(x, joined(Sizes(rank - x.rank(), 1), x.sizes()));
}

Expr along_axis(Expr vector, int axis, int rank) {
  if (vector.rank() == 0) return vector;
  const int trailing = axis < 0 ? -axis - 1 : std::max(rank - axis - 1, 0);
  return reshape(vector, joined({product(vector.sizes())}, Sizes(trailing, 1)));
}

Expr transpose(Expr x, const Axes& order) {
  Axes sorted = order;
  std::sort(sorted.begin(), sorted.end());
  require(sorted == axis_range(0, x.rank()), "the order of axes does not fit {}", x.value().type.text());
  if (sorted == order) return x;
  Builder& builder = x.builder();
  if (x.is_constant() && !x.value().quantization) return builder.constant(permuted_view(x.constant(), order));
  if (const Expr stored = quantized_weights(x); stored.defined()) {
    const std::int64_t axis = inverse_order(order).at(stored.value().quantization->axis);
    return dequantized(stored, permuted_view(stored.constant(), order), axis);
  }
  return builder.emit_as({x.dtype(), permuted(x.shape(), order)}, "TRANSPOSE", {x, builder.integers(order)});
}

Expr move_axis(Expr x, int from, int to) {
  Axes order = axis_range(0, x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Expr swap_axes(Expr x, int a, int b) {
  Axes order = axis_range(0, x.rank());
  std::swap(order[x.axis(a)], order[x.axis(b)]);
  return transpose(x, order);
}

Expr broadcast_to(Expr x, const Sizes& sizes) {
  const int rank = static_cast<int>(sizes.size());
  require(rank >= x.rank(), "{} cannot broadcast to rank {}", x.value().type.text(), rank);
  bool grows = false;
  for (int back = 1; back <= rank; ++back) {
    const std::int64_t own = back <= x.rank() ? x.dim(-back) : 1;
    const Size& wanted = sizes[rank - back];
    require(own == 1 || own == kDynamic || !wanted.known() || wanted.is(own), "{} cannot broadcast to {}",
            x.value().type.text(), shape_text(declared_shape(sizes)));
    // A symbolic size is not 1 as far as an export knows, so it does not grow.
    grows = grows || (own == 1 && !wanted.is(1));
  }
  if (!grows) return with_rank(x, rank);
  Builder& builder = x.builder();
  const Expr result = builder.emit_as({x.dtype(), declared_shape(sizes)}, "BROADCAST_TO", {x, builder.vector(sizes)});
  builder.remember_sizes(result, sizes);
  return result;
}

Expr tile(Expr x, const Sizes& repeats) {
  x = with_rank(x, static_cast<int>(repeats.size()));
  require(std::ssize(repeats) == x.rank(), "{} needs a repeat count for each axis", x.value().type.text());
  Sizes sizes = x.sizes();
  bool only_broadcasts = true;
  for (int axis = 0; axis < x.rank(); ++axis) {
    only_broadcasts = only_broadcasts && (sizes[axis].is(1) || repeats[axis].is(1));
    sizes[axis] = sizes[axis] * repeats[axis];
  }
  if (only_broadcasts) return broadcast_to(x, sizes);
  return x.builder().emit_as({x.dtype(), declared_shape(sizes)}, "TILE", {x, x.builder().vector(repeats)});
}

Expr reverse(Expr x, int axis) {
  if (x.dim(axis) == 1) return x;
  return x.builder().emit_as(x.value().type, "REVERSE_V2", {x, x.builder().integers({x.axis(axis)})});
}

Expr iota(Builder& builder, const Size& count) {
  if (count.known()) {
    if (count.value() > kToTheEnd) refuse("{} positions do not fit Circle's 32-bit indices", count.value());
    Tensor positions = Tensor::uninitialized(DType::Int32, {count.value()});
    std::int32_t next = 0;
    for (std::int32_t& position : positions.mutable_values<std::int32_t>()) position = next++;
    return builder.constant(std::move(positions));
  }
  const Expr result =
      builder.emit_as({DType::Int32, {kDynamic}}, "RANGE", {builder.scalar(0), count.run_time(), builder.scalar(1)});
  builder.remember_sizes(result, {count});
  return result;
}

}  // namespace circlet::converter

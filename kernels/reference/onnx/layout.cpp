// Operators that give the same elements in another shape or order.
#include <algorithm>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

Tensor reshaped(const Arguments& args) { return args[0].reshaped(args.result().shape); }

// What is left of `whole` when the sizes `taken` are divided out. Equal symbols cancel.
std::int64_t remaining_size(Shape whole, const Shape& taken) {
  std::int64_t divisor = 1, total = 1, open = 1;
  for (const std::int64_t size : taken) {
    const auto same = std::find(whole.begin(), whole.end(), size);
    if (!is_open(size)) {
      divisor = times(divisor, size);
    } else if (size == kDynamic || same == whole.end()) {
      return kDynamic;
    } else {
      whole.erase(same);
    }
  }
  require(divisor != 0, "the size -1 stands beside a size 0");
  for (const std::int64_t size : whole) {
    std::int64_t& factor = is_open(size) ? open : total;
    factor = times(factor, size);
  }
  if (open != 1) return total == divisor ? open : kDynamic;
  require(total % divisor == 0, "{} elements do not divide by {}", total, divisor);
  return total / divisor;
}

TensorType reshape_type(const Arguments& args) {
  Shape sizes = args.marked(1);
  std::optional<std::size_t> rest;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    std::int64_t& size = sizes[axis];
    if (is_mark(size)) {
      size = size_of_mark(size);
    } else if (size == 0 && !args.flag("allowzero")) {
      require(axis < args.shape().size(), "size {} is to be copied, but the operand has no such axis", axis);
      size = args.shape()[axis];
    } else if (size < 0) {
      require(size == -1 && !rest, "the new shape may have one -1, and no other negative size");
      rest = axis;
      size = 1;
    }
  }
  if (rest) sizes[*rest] = remaining_size(args.shape(), sizes);
  require(may_equal({product(sizes)}, {product(args.shape())}), "{} elements cannot take the shape {}",
          product(args.shape()), shape_text(sizes));
  return {args.dtype(), sizes};
}

TensorType flatten_type(const Arguments& args) {
  const int axis = args.integer("axis", 1) == args.rank() ? args.rank() : args.axis(1);
  return {args.dtype(), {product(args.shape(), 0, axis), product(args.shape(), axis, args.rank())}};
}

TensorType squeeze_type(const Arguments& args) {
  Shape shape = args.shape();
  const std::optional<Integers> given = args.has_list(1, "axes") ? args.list(1, "axes") : Integers();
  if (!given) {
    require(args.length(1) <= args.rank(), "it names more axes than there are");
    return {args.dtype(), Shape(args.rank() - args.length(1), kDynamic)};
  }
  if (given->empty()) {
    if (!is_static(shape)) throw UnknownRank{};
    std::erase(shape, 1);
    return {args.dtype(), shape};
  }
  Integers axes = axes_in(*given, shape.size());
  std::sort(axes.rbegin(), axes.rend());
  for (const std::int64_t axis : axes) {
    require(shape[axis] == 1 || is_open(shape[axis]), "axis {} has the size {}, not 1", axis, shape[axis]);
    shape.erase(shape.begin() + axis);
  }
  return {args.dtype(), shape};
}

TensorType unsqueeze_type(const Arguments& args) {
  const std::optional<Integers> given = args.list(1, "axes");
  if (!given) return {args.dtype(), Shape(args.rank() + args.length(1), kDynamic)};
  Shape shape = args.shape();
  Integers axes = axes_in(*given, shape.size() + given->size());
  std::sort(axes.begin(), axes.end());
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {args.dtype(), shape};
}

Integers order_of(const Arguments& args) {
  const Integers ascending = axis_range(0, args.rank());
  const Integers order = args.integers("perm", {ascending.rbegin(), ascending.rend()});
  require(std::is_permutation(order.begin(), order.end(), ascending.begin(), ascending.end()),
          "its perm is no order of {} axes", args.rank());
  return order;
}

TensorType transpose_type(const Arguments& args) {
  Shape shape;
  for (const std::int64_t axis : order_of(args)) shape.push_back(args.shape()[axis]);
  return {args.dtype(), shape};
}

TensorType expand_type(const Arguments& args) { return {args.dtype(), broadcast_shapes(args.shape(), args.sizes(1))}; }

TensorType tile_type(const Arguments& args) {
  args.require_shape(1, {args.rank()});
  Shape shape = is_static(args.shape(1)) ? args.sizes(1) : Shape(args.rank(), kDynamic);
  std::transform(shape.begin(), shape.end(), args.shape().begin(), shape.begin(), times);
  return {args.dtype(), shape};
}

Tensor tile(const Arguments& args) {
  const Shape repeats = args.sizes(1);
  Tensor x = args[0];
  for (int axis = 0; axis < args.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    const Tensor one = unsqueezed(x, axis);
    x = broadcast_to(one, with_size(one.shape(), axis, repeats[axis]))
            .reshaped(with_size(x.shape(), axis, args.result().shape[axis]));
  }
  return x;
}

std::int64_t block_of(const Arguments& args) {
  args.require_rank(0, 4, 4);
  require(args.integer("blocksize") > 0, "the block size must be positive");
  return args.integer("blocksize");
}

std::int64_t divided(std::int64_t size, std::int64_t by) {
  require(is_open(size) || size % by == 0, "the size {} does not divide by {}", size, by);
  return is_open(size) ? kDynamic : size / by;
}

TensorType depth_to_space_type(const Arguments& args) {
  const std::int64_t block = block_of(args);
  const Shape& x = args.shape();
  args.choice("mode", {"DCR", "CRD"});
  return {args.dtype(), {x[0], divided(x[1], times(block, block)), times(x[2], block), times(x[3], block)}};
}

Tensor depth_to_space(const Arguments& args) {
  const std::int64_t block = block_of(args);
  const Shape &x = args.shape(), &y = args.result().shape;
  if (args.choice("mode", {"DCR", "CRD"}) == "DCR") {
    return permuted(args[0].reshaped({x[0], block, block, y[1], x[2], x[3]}), {0, 3, 4, 1, 5, 2}).reshaped(y);
  }
  return permuted(args[0].reshaped({x[0], y[1], block, block, x[2], x[3]}), {0, 1, 4, 2, 5, 3}).reshaped(y);
}

TensorType space_to_depth_type(const Arguments& args) {
  const std::int64_t block = block_of(args);
  const Shape& x = args.shape();
  return {args.dtype(), {x[0], times(x[1], times(block, block)), divided(x[2], block), divided(x[3], block)}};
}

Tensor space_to_depth(const Arguments& args) {
  const std::int64_t block = block_of(args);
  const Shape &x = args.shape(), &y = args.result().shape;
  return permuted(args[0].reshaped({x[0], x[1], y[2], block, y[3], block}), {0, 3, 5, 1, 2, 4}).reshaped(y);
}

Types dropout_types(const Arguments& args) {
  const bool trains = args.has(2) && args.knows(2) && args.scalar(2).as_bool();
  if (trains && (!args.has(1) || (args.knows(1) && args.scalar(1).as_real() != 0))) {
    refuse("it draws random numbers in training mode; export in eval mode");
  }
  return {args.type(), {args.opset() < 10 ? args.dtype() : DType::Bool, args.shape()}};
}

Tensors dropout(const Arguments& args) {
  return {args[0], broadcast_to(Tensor::full(args.result(1).dtype, {}, Scalar::integer(1)), args.shape())};
}

}  // namespace

void add_layout(Operators& table) {
  using enum Numerics;
  table["Identity"] = {1, "", Moves, same_type, [](const Arguments& args) { return args[0]; }};
  table["Dropout"] = {3, "ratio seed", Moves, dropout_types, dropout};
  table["Reshape"] = {2, "allowzero", Moves, reshape_type, reshaped};
  table["Flatten"] = {1, "axis", Moves, flatten_type, reshaped};
  table["Squeeze"] = {2, "axes", Moves, squeeze_type, reshaped};
  table["Unsqueeze"] = {2, "axes", Moves, unsqueeze_type, reshaped};
  table["Transpose"] = {1, "perm", Moves, transpose_type,
                        [](const Arguments& args) { return permuted(args[0], order_of(args)); }};
  table["Expand"] = {2, "", Moves, expand_type,
                     [](const Arguments& args) { return broadcast_to(args[0], args.result().shape); }};
  table["Tile"] = {2, "", Moves, tile_type, tile};
  table["DepthToSpace"] = {1, "blocksize mode", Moves, depth_to_space_type, depth_to_space};
  table["SpaceToDepth"] = {1, "blocksize", Moves, space_to_depth_type, space_to_depth};
}

}  // namespace circlet::onnx

// Operators whose results may share their operand's storage, and their `_copy` and `_scatter` forms. The registry
// copies a result wherever the node does not alias.
#include <algorithm>

#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/strided.h"
#include "runtime/ir/aten_strides.h"

namespace circlet::aten {
namespace {

// A position along an axis, counted from the end if it is negative and clamped to the axis.
std::int64_t clamped(std::int64_t position, std::int64_t size) {
  return std::clamp<std::int64_t>(position < 0 ? position + size : position, 0, size);
}

std::size_t existing_axis(const Arguments& args, const Tensor& x) {
  require_rank(x, 1, SIZE_MAX, "self");
  return args.axis("dim", x.rank());
}

Tensor slice(const Arguments& args, const Tensor& x) {
  const std::size_t axis = existing_axis(args, x);
  const std::int64_t size = x.shape()[axis], step = args.scalar("step").as_integer();
  require(step > 0, "a slice's step must be positive");
  const std::int64_t start = args.has("start") ? clamped(args.scalar("start").as_integer(), size) : 0;
  const std::int64_t end = args.has("end") ? clamped(args.scalar("end").as_integer(), size) : size;
  return narrowed(x, axis, start, end > start ? (end - start - 1) / step + 1 : 0, step);
}

Tensor select(const Arguments& args, const Tensor& x) {
  const std::size_t axis = existing_axis(args, x);
  const std::int64_t size = x.shape()[axis], index = args.scalar("index").as_integer();
  if (index < -size || index >= size) {
    fail(ErrorKind::Undefined, "index is {}, but dimension {} of self has size {}", index, axis, size);
  }
  return selected(x, axis, index < 0 ? index + size : index);
}

Tensor diagonal(const Arguments& args, const Tensor& x) {
  return diagonal_of(x, args.integer("offset"), args.axis("dim1", x.rank()), args.axis("dim2", x.rank()));
}

// The arguments are positions in PyTorch's memory, so this needs the operand to lie as it did there.
Tensor as_strided(const Arguments& args, const Tensor& x) {
  const Value& declared = args.call().input_value(0);
  if (is_static(declared.type.shape) && !same_layout(x.shape(), x.strides(), declared.aten.strides)) {
    fail(ErrorKind::Unsupported, "as_strided on an input or a constant that is not contiguous is not supported");
  }
  return x.view(args.integers("size"), args.integers("stride"), args.integer_or("storage_offset", x.offset()));
}

template <Tensor (*kWindow)(const Arguments&, const Tensor&)>
Tensor viewed(const Arguments& args) {
  return kWindow(args, args.self());
}

template <Tensor (*kWindow)(const Arguments&, const Tensor&)>
Tensor scattered(const Arguments& args) {
  Tensor result = writable_copy(args.self());
  Tensor window = kWindow(args, result);
  window.assign(expanded(converted(args.tensor("src"), result.dtype()), window.shape()));
  return result;
}

Tensor narrow(const Arguments& args) {
  const Tensor x = args.self();
  const std::size_t axis = existing_axis(args, x);
  const std::int64_t start = args.integer("start");
  return narrowed(x, axis, start < 0 ? start + x.shape()[axis] : start, args.integer("length"));
}

Tensor expand(const Arguments& args) {
  const Tensor x = args.self();
  Shape shape = args.integers("size");
  for (std::size_t back = 1; back <= std::min(x.rank(), shape.size()); ++back) {
    if (shape[shape.size() - back] == -1) shape[shape.size() - back] = x.shape()[x.rank() - back];
  }
  return expanded(x, shape);
}

Axes axes_of(const Arguments& args, std::string_view name) {
  Axes axes;
  for (const std::int64_t dim : args.integers(name)) axes.push_back(wrap_axis(dim, args.self().rank()));
  return axes;
}

Tensor movedim(const Arguments& args) {
  const Tensor x = args.self();
  if (x.rank() == 0) return x;
  const Axes from = axes_of(args, "source"), to = axes_of(args, "destination");
  require(from.size() == to.size(), "there are {} sources for {} destinations", from.size(), to.size());
  constexpr std::size_t kOpen = SIZE_MAX;
  Axes order(x.rank(), kOpen);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const auto open = std::find(order.begin(), order.end(), kOpen);
    if (open != order.end() && std::find(from.begin(), from.end(), axis) == from.end()) *open = axis;
  }
  return permuted(x, order);
}

Tensor reversed_axes(const Arguments& args) {
  Axes order = axis_range(0, args.self().rank());
  std::reverse(order.begin(), order.end());
  return permuted(args.self(), order);
}

Tensor transpose(const Arguments& args) {
  const Tensor x = args.self();
  return transposed(x, wrap_axis(args.term(1).tensor.integer(0), x.rank()),
                    wrap_axis(args.term(2).tensor.integer(0), x.rank()));
}

Tensor squeeze(const Arguments& args) {
  Tensor x = args.self();
  const Axes axes = args.has("dim") ? axes_of(args, "dim") : axis_range(0, x.rank());
  for (std::size_t axis = x.rank(); axis-- > 0;) {
    if (x.shape()[axis] == 1 && std::find(axes.begin(), axes.end(), axis) != axes.end()) x = selected(x, axis, 0);
  }
  return x;
}

Tensor flatten(const Arguments& args) {
  const Tensor x = with_rank(args.self(), 1);
  const std::size_t first = args.axis("start_dim", x.rank()), end = args.axis("end_dim", x.rank()) + 1;
  const Shape front = joined(part_of(x.shape(), 0, first), {element_count(part_of(x.shape(), first, end))});
  return reshaped(x, joined(front, part_of(x.shape(), end, x.rank())));
}

Tensor unflatten(const Arguments& args) {
  const Tensor x = args.self();
  const std::size_t axis = existing_axis(args, x);
  const Shape sizes =
      reshaped(expanded(Tensor::zeros(DType::Bool, {}), {x.shape()[axis]}), args.integers("sizes")).shape();
  return reshaped(x, joined(joined(part_of(x.shape(), 0, axis), sizes), part_of(x.shape(), axis + 1, x.rank())));
}

Tensor unfold(const Arguments& args) {
  const std::int64_t size = args.integer("size"), step = args.integer("step");
  const Tensor x = with_rank(args.self(), 1);
  const std::size_t axis = args.axis("dimension", x.rank());
  require(step > 0 && size >= 0 && size <= x.shape()[axis], "windows of {} by steps of {} do not fit", size, step);
  if (args.self().rank() == 0) return narrowed(x, 0, 0, size);
  Shape shape = joined(x.shape(), {size}), strides = joined(x.strides(), {x.strides()[axis]});
  shape[axis] = (shape[axis] - size) / step + 1;
  if (shape[axis] > 1) strides[axis] *= step;
  return x.view(shape, strides, x.offset());
}

// Reads the bits as another type.
Tensor view_as_type(const Arguments& args) {
  const DType dtype = args.dtype_or(args.self().dtype());
  if (dtype == args.self().dtype()) return args.self();
  const Tensor x = args.self().narrowed();
  Shape shape = x.shape();
  if (!shape.empty()) shape.back() = shape.back() * byte_width(x.dtype()) / byte_width(dtype);
  require(element_count(shape) * byte_width(dtype) == x.bytes().size(), "the last dimension does not divide evenly");
  return Tensor::borrow(dtype, shape, x.bytes(), nullptr).clone();
}

Tensors pieces(const Tensor& x, std::size_t axis, const Shape& sizes) {
  Tensors result;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    result.push_back(narrowed(x, axis, start, size));
    start += size;
  }
  if (start != x.shape()[axis])
    fail(ErrorKind::Undefined, "pieces of {} in all do not make up {}", start, x.shape()[axis]);
  return result;
}

// The file lists each piece, so a larger number can only be damage.
void require_declared(const Arguments& args, std::int64_t count) {
  const std::size_t declared = args.call().node().outputs.size();
  require(std::cmp_equal(count, declared), "the operator gives {} pieces, but the file declares {}", count, declared);
}

Tensors equal_pieces(const Arguments& args, std::int64_t size, std::int64_t count_if_empty) {
  const Tensor x = args.self();
  const std::size_t axis = existing_axis(args, x);
  const std::int64_t total = x.shape()[axis];
  require(size > 0 || total == 0, "pieces cannot have size {}", size);
  const std::int64_t count = total == 0 ? count_if_empty : (total + size - 1) / size;
  require_declared(args, count);
  Shape sizes(static_cast<std::size_t>(count), total == 0 ? 0 : size);
  if (total > 0) sizes.back() = total - size * (count - 1);
  return pieces(x, axis, sizes);
}

Tensors chunk(const Arguments& args) {
  const std::int64_t count = args.integer("chunks"), total = args.self().shape()[existing_axis(args, args.self())];
  require(count > 0, "there must be at least one chunk");
  return equal_pieces(args, (total + count - 1) / count, count);
}

Tensors tensor_split(const Arguments& args, std::size_t axis) {
  const Tensor x = args.self();
  require_rank(x, axis + 1, SIZE_MAX, "self");
  const std::int64_t total = x.shape()[axis];
  Shape ends = args.integers("indices");
  if (args.has("sections")) {
    const std::int64_t count = args.integer("sections");
    require_declared(args, count);
    for (std::int64_t i = 1; i < count; ++i) ends.push_back(i * (total / count) + std::min(i, total % count));
  }
  ends.push_back(total);
  Tensors result;
  std::int64_t start = 0;
  for (const std::int64_t end : ends) {
    result.push_back(narrowed(x, axis, start, std::max<std::int64_t>(clamped(end, total) - start, 0)));
    start = clamped(end, total);
  }
  return result;
}

Tensors unbind(const Arguments& args) {
  const Tensor x = args.self();
  const std::size_t axis = existing_axis(args, x);
  require_declared(args, x.shape()[axis]);
  Tensors result;
  for (std::int64_t i = 0; i < x.shape()[axis]; ++i) result.push_back(selected(x, axis, i));
  return result;
}

Tensor to(const Arguments& args) {
  const Tensor x = args.self();
  const DType dtype = args.has("other") ? args.tensor("other").dtype() : args.dtype_or(x.dtype());
  return dtype == x.dtype() ? x : converted(x, dtype);
}

Tensor dropout(const Arguments& args) {
  if ((!args.has("train") || args.flag("train")) && args.exact_real("p") != 0) {
    throw Error(ErrorKind::Unsupported, "dropout is random in training mode", "Call model.eval() before exporting.");
  }
  return args.self();
}

Tensors at_least(const Arguments& args) {
  Tensors all = args.has("tensors") ? args.tensors("tensors") : Tensors{args.self()};
  for (Tensor& x : all) {
    x = with_rank(x, args.is_operator("1d") ? 1 : 2);
    if (args.is_operator("3d") && x.rank() == 2) x = unsqueezed(x, 2);
  }
  return all;
}

}  // namespace

void add_views(Registry& registry) {
  constexpr Numerics kMoves = Numerics::Moves;
  registry.add(
      "alias alias_copy clone conj contiguous detach detach_copy lift_fresh lift_fresh_copy positive real "
      "resolve_conj resolve_neg",
      kMoves, [](const Arguments& args) { return args.self(); });
  registry.add("to type_as _to_copy", {Numerics::Steps, Form::Casts}, to);
  registry.add("dropout alpha_dropout feature_dropout feature_alpha_dropout", kMoves, dropout);
  registry.add("native_dropout", kMoves, [](const Arguments& args) {
    return Tensors{dropout(args), filled(DType::Bool, args.self().shape(), Scalar::integer(1))};
  });

  registry.add("slice slice_copy", kMoves, viewed<slice>);
  registry.add("slice_scatter", kMoves, scattered<slice>);
  registry.add("select select_copy", kMoves, viewed<select>);
  registry.add("select_scatter", kMoves, scattered<select>);
  registry.add("diagonal diagonal_copy linalg_diagonal", kMoves, viewed<diagonal>);
  registry.add("diagonal_scatter", kMoves, scattered<diagonal>);
  registry.add("as_strided as_strided_copy", kMoves, viewed<as_strided>);
  registry.add("as_strided_scatter", kMoves, scattered<as_strided>);
  registry.add("narrow narrow_copy", kMoves, narrow);
  registry.add("unfold unfold_copy", kMoves, unfold);
  registry.add("expand expand_copy broadcast_to", kMoves, expand);
  registry.add("expand_as", kMoves,
               [](const Arguments& args) { return expanded(args.self(), args.tensor("other").shape()); });

  registry.add("permute permute_copy", kMoves,
               [](const Arguments& args) { return permuted(args.self(), axes_of(args, "dims")); });
  registry.add("transpose transpose_copy swapaxes swapdims", kMoves, transpose);
  registry.add("t t_copy numpy_T matrix_H", kMoves, reversed_axes);
  registry.add("movedim moveaxis", kMoves, movedim);
  registry.add("mT mH adjoint", kMoves, [](const Arguments& args) {
    const std::size_t rank = args.self().rank();
    return rank == 0 ? args.self() : transposed(args.self(), rank - 2, rank - 1);
  });

  registry.add("view view_copy _unsafe_view _reshape_alias reshape", kMoves, [](const Arguments& args) {
    return reshaped(args.self(), args.integers(args.has("shape") ? "shape" : "size"));
  });
  registry.add("view.dtype view_copy.dtype", Numerics::Steps, view_as_type);
  registry.add("view_as reshape_as", kMoves,
               [](const Arguments& args) { return reshaped(args.self(), args.tensor("other").shape()); });
  registry.add("ravel", kMoves, [](const Arguments& args) { return reshaped(args.self(), {args.self().size()}); });
  registry.add("flatten", kMoves, flatten);
  registry.add("unflatten", kMoves, unflatten);
  registry.add("squeeze squeeze_copy", kMoves, squeeze);
  registry.add("unsqueeze unsqueeze_copy", kMoves,
               [](const Arguments& args) { return unsqueezed(args.self(), args.axis("dim", args.self().rank() + 1)); });
  registry.add("atleast_1d atleast_2d atleast_3d", kMoves, at_least);

  registry.add("split split_copy unsafe_split", kMoves,
               [](const Arguments& args) { return equal_pieces(args, args.integer("split_size"), 1); });
  registry.add("split.sizes split_with_sizes split_with_sizes_copy unsafe_split_with_sizes", kMoves,
               [](const Arguments& args) {
                 const Shape sizes = args.integers(args.has("split_size") ? "split_size" : "split_sizes");
                 return pieces(args.self(), existing_axis(args, args.self()), sizes);
               });
  registry.add("chunk unsafe_chunk", kMoves, chunk);
  registry.add("unbind unbind_copy", kMoves, unbind);
  registry.add("tensor_split", kMoves,
               [](const Arguments& args) { return tensor_split(args, existing_axis(args, args.self())); });
  registry.add("vsplit", kMoves, [](const Arguments& args) { return tensor_split(args, 0); });
  registry.add("hsplit", kMoves,
               [](const Arguments& args) { return tensor_split(args, args.self().rank() == 1 ? 0 : 1); });
  registry.add("dsplit", kMoves, [](const Arguments& args) { return tensor_split(args, 2); });
}

}  // namespace circlet::aten

#include "kernels/reference/aten/strided.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/reference/aten/promotion.h"
#include "runtime/core/error.h"
#include "runtime/ir/aten_strides.h"

namespace circlet::aten {
namespace {

void require_axis(const Tensor& tensor, std::size_t axis) {
  require(axis < tensor.rank(), "a tensor of rank {} has no dimension {}", tensor.rank(), axis);
}

Shape without(Shape values, std::size_t position) {
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(position));
  return values;
}

Axes order_with_last(std::size_t rank, std::size_t axis) {
  Axes order = axis_range(0, rank);
  if (axis < rank) std::rotate(order.data() + axis, order.data() + axis + 1, order.data() + rank);
  return order;
}

}  // namespace

Axes axis_range(std::size_t first, std::size_t end) {
  Axes axes(end > first ? end - first : 0);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes inverse(const Axes& order) {
  Axes result(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) result[order[i]] = i;
  return result;
}

Shape part_of(const Shape& shape, std::size_t first, std::size_t end) {
  require(first <= end && end <= shape.size(), "a tensor of shape {} has too few dimensions", shape_text(shape));
  return {shape.data() + first, shape.data() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (std::size_t back = 1; back <= result.size(); ++back) {
    const std::int64_t x = back <= a.size() ? a[a.size() - back] : 1, y = back <= b.size() ? b[b.size() - back] : 1;
    if (x != y && x != 1 && y != 1) {
      fail(ErrorKind::BadInput, "the shapes {} and {} do not broadcast", shape_text(a), shape_text(b));
    }
    result[result.size() - back] = x == 1 ? y : x;
  }
  return result;
}

void require_rank(const Tensor& tensor, std::size_t lowest, std::size_t highest, std::string_view name) {
  require(tensor.defined(), "'{}' is None", name);
  require(tensor.rank() >= lowest && tensor.rank() <= highest, "'{}' cannot have rank {}", name, tensor.rank());
}

Tensor permuted(const Tensor& tensor, const Axes& order) {
  const Axes all = axis_range(0, tensor.rank());
  require(std::is_permutation(all.begin(), all.end(), order.begin(), order.end()),
          "the dimensions are no permutation of {}", tensor.rank());
  const Shape old_strides = tensor.strides();
  Shape shape, strides;
  for (const std::size_t axis : order) {
    shape.push_back(tensor.shape()[axis]);
    strides.push_back(old_strides[axis]);
  }
  return tensor.view(shape, strides, tensor.offset());
}

Tensor transposed(const Tensor& tensor, std::size_t a, std::size_t b) {
  if (a == b) return tensor;
  require_axis(tensor, std::max(a, b));
  Axes order = axis_range(0, tensor.rank());
  std::swap(order[a], order[b]);
  return permuted(tensor, order);
}

Tensor moved_last(const Tensor& tensor, std::size_t axis) {
  return permuted(tensor, order_with_last(tensor.rank(), axis));
}

Tensor moved_back(const Tensor& tensor, std::size_t axis) {
  return permuted(tensor, inverse(order_with_last(tensor.rank(), axis)));
}

Tensor narrowed(const Tensor& tensor, std::size_t axis, std::int64_t start, std::int64_t length, std::int64_t step) {
  require_axis(tensor, axis);
  Shape shape = tensor.shape(), strides = tensor.strides();
  const std::int64_t last = start + (length - 1) * step;
  if (length < 0 || (length > 0 && (std::min(start, last) < 0 || std::max(start, last) >= shape[axis]))) {
    fail(ErrorKind::Undefined, "{} elements from {} do not fit dimension {} of size {}", length, start, axis,
         shape[axis]);
  }
  const std::int64_t offset = tensor.offset() + (length > 0 ? start * strides[axis] : 0);
  shape[axis] = length;
  if (length > 1) strides[axis] *= step;
  return tensor.view(shape, strides, offset);
}

Tensor selected(const Tensor& tensor, std::size_t axis, std::int64_t index) {
  const Tensor one = narrowed(tensor, axis, index, 1);
  return one.view(without(one.shape(), axis), without(one.strides(), axis), one.offset());
}

Tensor unsqueezed(const Tensor& tensor, std::size_t axis) {
  require(axis <= tensor.rank(), "a tensor of rank {} has no dimension {}", tensor.rank(), axis);
  Shape shape = tensor.shape(), strides = tensor.strides();
  const std::int64_t stride = axis < shape.size() ? shape[axis] * strides[axis] : 1;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  strides.insert(strides.begin() + static_cast<std::ptrdiff_t>(axis), stride);
  return tensor.view(shape, strides, tensor.offset());
}

Tensor with_rank(const Tensor& tensor, std::size_t rank) {
  Tensor result = tensor;
  while (result.rank() < rank) result = unsqueezed(result, 0);
  return result;
}

Tensor expanded(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  if (broadcast_shapes(tensor.shape(), shape) != shape) {
    fail(ErrorKind::BadInput, "{} cannot be expanded to {}", shape_text(tensor.shape()), shape_text(shape));
  }
  const Shape old_strides = tensor.strides();
  Shape strides(shape.size(), 0);
  const std::size_t added = shape.size() - tensor.rank();
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] != 1) strides[added + axis] = old_strides[axis];
  }
  return tensor.view(shape, strides, tensor.offset());
}

Tensor diagonal_of(const Tensor& tensor, std::int64_t offset, std::size_t rows, std::size_t columns) {
  require_axis(tensor, std::max(rows, columns));
  require(rows != columns, "a diagonal needs two different dimensions");
  const Shape& shape = tensor.shape();
  const Shape strides = tensor.strides();
  const std::int64_t row = std::max<std::int64_t>(-offset, 0), column = std::max<std::int64_t>(offset, 0);
  const std::int64_t length = std::max<std::int64_t>(std::min(shape[rows] - row, shape[columns] - column), 0);
  const auto others = [&](const Shape& all) {
    return without(without(all, std::max(rows, columns)), std::min(rows, columns));
  };
  return tensor.view(joined(others(shape), {length}), joined(others(strides), {strides[rows] + strides[columns]}),
                     length == 0 ? 0 : tensor.offset() + row * strides[rows] + column * strides[columns]);
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    const std::int64_t others = element_count(shape);
    require(others > 0, "the size -1 is ambiguous beside a size of 0");
    *open = tensor.size() / others;
  }
  if (element_count(shape) == tensor.size() && !tensor.is_contiguous()) {
    if (const std::optional<Shape> strides = strides_for_view(tensor.shape(), tensor.strides(), shape)) {
      return tensor.view(shape, *strides, tensor.offset());
    }
  }
  return tensor.reshaped(std::move(shape));
}

Tensor along_axis(const Tensor& vector, std::size_t axis, std::size_t rank) {
  Shape shape(rank, 1);
  if (axis < rank) shape[axis] = vector.size();
  return reshaped(vector, shape);
}

Tensor writable_copy(const Tensor& tensor) {
  Tensor copy = Tensor::wide_uninitialized(tensor.dtype(), tensor.shape());
  copy.assign(tensor);
  return copy;
}

Tensor concatenated(const std::vector<Tensor>& parts, std::size_t axis) {
  require(!parts.empty(), "there are no tensors to concatenate");
  DType dtype = parts[0].dtype();
  std::int64_t total = 0;
  for (const Tensor& part : parts) {
    require_axis(part, axis);
    dtype = promote_types(dtype, part.dtype());
    require(!__builtin_add_overflow(total, part.shape()[axis], &total), "the concatenated size overflows");
  }
  Shape shape = parts[0].shape();
  shape[axis] = total;
  const Tensor result = Tensor::wide_uninitialized(dtype, shape);
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    narrowed(result, axis, start, part.shape()[axis]).assign(part.dtype() == dtype ? part : converted(part, dtype));
    start += part.shape()[axis];
  }
  return result;
}

Tensor padded(const Tensor& tensor, const Shape& before, const Shape& after, Scalar value) {
  require(before.size() <= tensor.rank(), "{} dimensions cannot be padded at rank {}", before.size(), tensor.rank());
  const std::size_t first = tensor.rank() - before.size();
  Shape shape = tensor.shape();
  for (std::size_t i = 0; i < before.size(); ++i) shape[first + i] += before[i] + after[i];
  const Tensor result = filled(tensor.dtype(), shape, value);
  Tensor from = tensor, to = result;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::int64_t cut = std::max<std::int64_t>(-before[i], 0);
    const std::int64_t kept =
        std::max<std::int64_t>(tensor.shape()[first + i] - cut + std::min<std::int64_t>(after[i], 0), 0);
    from = narrowed(from, first + i, cut, kept);
    to = narrowed(to, first + i, before[i] + cut, kept);
  }
  to.assign(from);
  return result;
}

std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides) {
  Tensor::uninitialized(DType::Int64, shape);  // only to apply the limits on memory
  std::vector<std::int64_t> offsets(static_cast<std::size_t>(element_count(shape)));
  if (offsets.empty()) return offsets;
  std::size_t done = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t block = done;
    for (std::int64_t i = 1; i < shape[axis]; ++i) {
      for (std::size_t j = 0; j < block; ++j) offsets[done++] = offsets[j] + i * strides[axis];
    }
  }
  return offsets;
}

Tensor taken(const Tensor& tensor, std::span<const std::int64_t> positions, Shape shape, std::int64_t run) {
  const Tensor source = tensor.contiguous();
  Tensor result = source.stored_as() == source.dtype() ? Tensor::uninitialized(source.dtype(), std::move(shape))
                                                       : Tensor::wide_uninitialized(source.dtype(), std::move(shape));
  if (result.size() == 0) return result.widened();
  const std::size_t width = byte_width(source.stored_as()), bytes = width * static_cast<std::size_t>(run);
  const std::byte* from = source.bytes().data();
  std::byte* to = result.mutable_bytes().data();
  for (const std::int64_t position : positions) {
    if (bytes == sizeof(double)) {
      std::memcpy(to, from + static_cast<std::size_t>(position) * width, sizeof(double));  // a fixed size is inlined
    } else {
      std::memcpy(to, from + static_cast<std::size_t>(position) * width, bytes);
    }
    to += bytes;
  }
  return result.widened();
}

Tensor taken_along(const Tensor& tensor, std::size_t axis, std::span<const std::int64_t> indices) {
  require_axis(tensor, axis);
  Shape shape = tensor.shape();
  shape[axis] = static_cast<std::int64_t>(indices.size());
  if (element_count(shape) == 0) return Tensor::wide(tensor.dtype(), shape);
  const std::int64_t outer = element_count(part_of(shape, 0, axis));
  const std::int64_t run = element_count(part_of(shape, axis + 1, shape.size()));
  std::vector<std::int64_t> positions = offsets_of({outer, shape[axis]}, {tensor.shape()[axis] * run, 0});
  for (std::size_t first = 0; first < positions.size(); first += indices.size()) {
    for (std::size_t i = 0; i < indices.size(); ++i) positions[first + i] += indices[i] * run;
  }
  return taken(tensor, positions, shape, run);
}

}  // namespace circlet::aten

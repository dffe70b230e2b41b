#pragma once

#include <span>
#include <vector>

#include "runtime/core/tensor.h"

// Windows on a tensor's storage, and the copies that the other kernels are built from.
namespace circlet::aten {

using Axes = std::vector<std::size_t>;

Axes axis_range(std::size_t first, std::size_t end);
Axes inverse(const Axes& order);
Shape part_of(const Shape& shape, std::size_t first, std::size_t end);
Shape joined(Shape front, const Shape& back);
Shape broadcast_shapes(const Shape& a, const Shape& b);
void require_rank(const Tensor& tensor, std::size_t lowest, std::size_t highest, std::string_view name);

Tensor permuted(const Tensor& tensor, const Axes& order);
Tensor transposed(const Tensor& tensor, std::size_t a, std::size_t b);
Tensor moved_last(const Tensor& tensor, std::size_t axis);
Tensor moved_back(const Tensor& tensor, std::size_t axis);  // undoes moved_last
Tensor narrowed(const Tensor& tensor, std::size_t axis, std::int64_t start, std::int64_t length, std::int64_t step = 1);
Tensor selected(const Tensor& tensor, std::size_t axis, std::int64_t index);
Tensor unsqueezed(const Tensor& tensor, std::size_t axis);
Tensor with_rank(const Tensor& tensor, std::size_t rank);  // with leading axes of size 1, if it has fewer
Tensor expanded(const Tensor& tensor, const Shape& shape);
Tensor diagonal_of(const Tensor& tensor, std::int64_t offset, std::size_t rows, std::size_t columns);
// A window where the strides allow one, and otherwise a copy. One size may be -1.
Tensor reshaped(const Tensor& tensor, Shape shape);
// A vector laid along one axis of a tensor of this rank, for broadcasting.
Tensor along_axis(const Tensor& vector, std::size_t axis, std::size_t rank);

Tensor writable_copy(const Tensor& tensor);  // contiguous and wide
Tensor concatenated(const std::vector<Tensor>& parts, std::size_t axis);
// Adds `before` and `after` elements to the last axes; negative counts remove them.
Tensor padded(const Tensor& tensor, const Shape& before, const Shape& after, Scalar value);

// The offset of each element of `shape` under `strides`, in row-major order.
std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides);
// From each row-major position in turn, `run` elements. The positions must be in range. A table is never widened whole.
Tensor taken(const Tensor& tensor, std::span<const std::int64_t> positions, Shape shape, std::int64_t run = 1);
Tensor taken_along(const Tensor& tensor, std::size_t axis, std::span<const std::int64_t> indices);

}  // namespace circlet::aten

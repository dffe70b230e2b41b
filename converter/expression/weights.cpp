#include "converter/expression/weights.h"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/core/encoding.h"

namespace circlet::converter {
namespace {

struct Walk {
  std::int64_t size, stride, factor_stride;
};

// The tensor's axes, merged where they are adjacent in memory and in the factors. There are at least two.
std::vector<Walk> merged_axes(const Tensor& tensor, std::size_t scaled_axis) {
  const Shape strides = tensor.strides();
  std::vector<Walk> axes;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    const Walk walk{tensor.shape()[axis], strides[axis], axis == scaled_axis ? 1 : 0};
    if (walk.size == 1) continue;
    if (!axes.empty() && axes.back().stride == walk.size * walk.stride &&
        axes.back().factor_stride + walk.factor_stride == 0) {
      axes.back() = {axes.back().size * walk.size, walk.stride, 0};
    } else {
      axes.push_back(walk);
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0});
  return axes;
}

void copy_row(const float* from, const float* factors, Walk row, float* to) {
  if (factors == nullptr) {
    for (std::int64_t i = 0; i < row.size; ++i) to[i] = from[i * row.stride];
  } else if (row.factor_stride != 0) {
    for (std::int64_t i = 0; i < row.size; ++i) to[i] = from[i * row.stride] * factors[i];
  } else if (const float factor = *factors; row.stride == 1) {
    for (std::int64_t i = 0; i < row.size; ++i) to[i] = from[i] * factor;
  } else {
    for (std::int64_t i = 0; i < row.size; ++i) to[i] = from[i * row.stride] * factor;
  }
}

// Goes in strips of columns, so that a transposed source stays in the cache from one row to the next.
void copy_plane(const float* from, const float* factors, Walk rows, Walk columns, float* to) {
  const std::int64_t strip = columns.stride > 16 ? 32 : columns.size;
  for (std::int64_t first = 0; first < columns.size; first += strip) {
    const Walk part{std::min(strip, columns.size - first), columns.stride, columns.factor_stride};
    for (std::int64_t row = 0; row < rows.size; ++row) {
      const float* scale =
          factors == nullptr ? nullptr : factors + row * rows.factor_stride + first * columns.factor_stride;
      copy_row(from + row * rows.stride + first * columns.stride, scale, part, to + row * columns.size + first);
    }
  }
}

// Faulting in fresh memory by small pages takes longer than filling it.
void prefer_huge_pages(std::span<std::byte> memory) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory.data()) % kHugePage;
  if (memory.size() < skipped + kHugePage) return;
  madvise(memory.data() + skipped, (memory.size() - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

Tensor copy_floats(const Tensor& tensor, std::size_t scaled_axis, const float* factors) {
  Tensor result = Tensor::uninitialized(DType::Float32, tensor.shape());
  if (tensor.size() == 0) return result;
  prefer_huge_pages(result.mutable_bytes());
  const float* from = tensor.view({}, {}, tensor.offset()).values<float>().data();
  float* to = result.mutable_values<float>().data();
  const std::vector<Walk> axes = merged_axes(tensor, scaled_axis);
  const Walk rows = axes[axes.size() - 2], columns = axes.back();
  const std::int64_t plane_size = rows.size * columns.size;
  for (std::int64_t plane = 0; plane < tensor.size() / plane_size; ++plane) {
    std::int64_t rest = plane, offset = 0, factor = 0;
    for (std::size_t axis = axes.size() - 2; axis-- > 0;) {
      offset += rest % axes[axis].size * axes[axis].stride;
      factor += rest % axes[axis].size * axes[axis].factor_stride;
      rest /= axes[axis].size;
    }
    copy_plane(from + offset, factors == nullptr ? nullptr : factors + factor, rows, columns, to + plane * plane_size);
  }
  return result;
}

}  // namespace

Tensor permuted_view(const Tensor& tensor, const std::vector<std::int64_t>& order) {
  const Shape old_strides = tensor.strides();
  Shape shape, strides;
  for (const std::int64_t axis : order) {
    shape.push_back(tensor.shape()[axis]);
    strides.push_back(old_strides[axis]);
  }
  return tensor.view(shape, strides, tensor.offset());
}

Tensor reshaped_view(const Tensor& tensor, const Shape& shape) {
  if (tensor.is_contiguous() || tensor.size() == 0) return tensor.reshaped(shape);
  const Shape old_strides = tensor.strides();
  Shape strides(shape.size(), 1);
  std::size_t old_axis = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (old_axis < tensor.rank() && tensor.shape()[old_axis] == 1) ++old_axis;
    if (old_axis == tensor.rank() || tensor.shape()[old_axis] != shape[axis])
      return materialized(tensor).reshaped(shape);
    strides[axis] = old_strides[old_axis++];
  }
  return tensor.view(shape, strides, tensor.offset());
}

Tensor materialized(const Tensor& tensor) {
  if (whole_encoding(tensor) != nullptr) return tensor;
  if (const Encoding* part = tensor.encoding()) {
    const bool is_bare = tensor.dtype() == DType::Float32 && !part->scales.defined() && !is_ggml(part->codes);
    return is_bare ? as_float32(tensor.cast(dtype_of(part->codes))) : tensor.narrowed();
  }
  if (tensor.is_contiguous() || tensor.stored_as() != DType::Float32) return tensor.narrowed();
  return copy_floats(tensor, tensor.rank(), nullptr);
}

Tensor scaled_along(const Tensor& tensor, std::size_t axis, std::span<const float> factors) {
  return copy_floats(tensor, axis, factors.data());
}

}  // namespace circlet::converter

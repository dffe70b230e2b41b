#include "runtime/io/circle/sparsity.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/error.h"
#include "runtime/io/circle/tensor_types.h"
#include "schema/circle_generated.h"

namespace circlet::circle_io {
namespace {

using Integers = std::vector<std::int64_t>;

template <typename T>
Integers integers(const flatbuffers::Vector<T>* stored) {
  return stored == nullptr ? Integers() : Integers(stored->begin(), stored->end());
}

Integers integers(wire::SparseIndexVector kind, const void* table) {
  require(table != nullptr, "a compressed axis lacks its indices");
  switch (kind) {
    case wire::SparseIndexVector::Int32Vector:
      return integers(static_cast<const wire::Int32Vector*>(table)->values());
    case wire::SparseIndexVector::Uint16Vector:
      return integers(static_cast<const wire::Uint16Vector*>(table)->values());
    case wire::SparseIndexVector::Uint8Vector:
      return integers(static_cast<const wire::Uint8Vector*>(table)->values());
    default:
      fail(ErrorKind::BadInput, "a compressed axis has indices of an unknown type");
  }
}

// The tensor seen as blocks: its own axes count blocks, and further axes lie within one.
struct Axes {
  Integers sizes, steps;
};

Axes block_axes(const wire::Sparsity& sparsity, const Integers& order, const Shape& shape) {
  const Integers blocked = integers(sparsity.block_map());
  require(order.size() == shape.size() + blocked.size() && blocked.size() <= shape.size() &&
              order.size() == flatbuffers::VectorLength(sparsity.dim_metadata()),
          "its sparse axes do not fit its rank");
  Integers every(order.size());
  std::iota(every.begin(), every.end(), 0);
  require(std::is_permutation(order.begin(), order.end(), every.begin()), "its sparse axes are in no valid order");
  Axes axes{shape, row_major_strides(shape)};
  for (const std::int64_t given : blocked) {
    const auto level = std::find(order.begin(), order.end(), std::ssize(axes.sizes)) - order.begin();
    const std::int64_t block = sparsity.dim_metadata()->Get(static_cast<flatbuffers::uoffset_t>(level))->dense_size();
    const auto axis = static_cast<std::size_t>(given);
    require(axis < shape.size() && block > 0 && axes.sizes[axis] % block == 0, "its blocks do not divide its shape");
    axes.sizes.push_back(block);
    axes.steps.push_back(axes.steps[axis]);
    axes.sizes[axis] /= block;
    axes.steps[axis] *= block;
  }
  return axes;
}

// From where the entries of one level lie in the whole, to where those of the next do.
Integers descend(const Integers& places, const wire::DimensionMetadata& level, std::int64_t size, std::int64_t step) {
  Integers next;
  if (level.format() == wire::DimensionType::DENSE) {
    require(level.dense_size() == size, "a dense axis has {} entries, not {}", level.dense_size(), size);
    for (const std::int64_t place : places) {
      for (std::int64_t index = 0; index < size; ++index) next.push_back(place + index * step);
    }
    return next;
  }
  const Integers starts = integers(level.array_segments_type(), level.array_segments());
  const Integers indices = integers(level.array_indices_type(), level.array_indices());
  require(starts.size() == places.size() + 1 && starts.front() == 0 && starts.back() == std::ssize(indices) &&
              std::is_sorted(starts.begin(), starts.end()),
          "the segments of a compressed axis do not fit its indices");
  for (std::size_t parent = 0; parent < places.size(); ++parent) {
    require(starts[parent + 1] - starts[parent] <= size, "a compressed axis has more entries than its size");
    for (std::int64_t entry = starts[parent]; entry < starts[parent + 1]; ++entry) {
      const std::int64_t index = indices[static_cast<std::size_t>(entry)];
      require(index >= 0 && index < size, "a compressed axis of size {} has the index {}", size, index);
      next.push_back(places[parent] + index * step);
    }
  }
  return next;
}

}  // namespace

Tensor densified(const wire::Sparsity& sparsity, const TensorType& type, const Bytes& stored) {
  Tensor whole = Tensor::zeros(type.dtype, type.shape);
  const Integers order = integers(sparsity.traversal_order());
  const Axes axes = block_axes(sparsity, order, type.shape);
  if (whole.size() == 0) return whole;
  Integers places{0};
  for (flatbuffers::uoffset_t level = 0; level < order.size(); ++level) {
    const auto axis = static_cast<std::size_t>(order[level]);
    places = descend(places, *sparsity.dim_metadata()->Get(level), axes.sizes[axis], axes.steps[axis]);
  }
  const Tensor elements = decode_buffer({type.dtype, {std::ssize(places)}}, stored);
  std::int64_t position = 0;
  for (const std::int64_t place : places) whole.set(place, elements.at(position++));
  return whole;
}

}  // namespace circlet::circle_io

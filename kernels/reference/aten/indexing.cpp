#include "kernels/reference/aten/indexing.h"

#include "kernels/reference/aten/elementwise.h"

namespace circlet::aten {
namespace {

Shape coordinates_of(std::int64_t position, const Shape& shape) {
  Shape coordinates(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) coordinates[axis] = position % shape[axis];
  return coordinates;
}

// One entry for each leading axis, with each mask replaced by the coordinates of its true elements.
Tensors without_masks(const Shape& shape, const Tensors& indices) {
  Tensors result;
  for (const Tensor& index : indices) {
    if (!index.defined() || (index.dtype() != DType::Bool && index.dtype() != DType::UInt8)) {
      result.push_back(index);
      continue;
    }
    require(part_of(shape, result.size(), result.size() + index.rank()) == index.shape(),
            "a mask of shape {} does not fit a tensor of shape {}", shape_text(index.shape()), shape_text(shape));
    const Tensor coordinates = nonzero(index);
    for (std::size_t axis = 0; axis < index.rank(); ++axis)
      result.push_back(selected(coordinates, 1, static_cast<std::int64_t>(axis)));
  }
  require(result.size() <= shape.size(), "there are {} indices for a tensor of rank {}", result.size(), shape.size());
  return result;
}

}  // namespace

std::vector<std::int64_t> checked_indices(const Tensor& index, std::string_view name, std::size_t axis,
                                          std::int64_t size, Negative negative) {
  require(is_integer(index.dtype()) || index.size() == 0, "'{}' holds {}, not integers", name,
          dtype_name(index.dtype()));
  std::vector<std::int64_t> values = index.to_integers();
  const std::int64_t lowest = negative == Negative::FromEnd ? -size : 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] < lowest || values[i] >= size) {
      const std::string place =
          index.rank() == 0 ? "" : shape_text(coordinates_of(static_cast<std::int64_t>(i), index.shape()));
      throw Error(
          ErrorKind::Undefined,
          fmt::format("{}{} is {}, but dimension {} of the indexed tensor has size {}", name, place, values[i], axis,
                      size),
          fmt::format("Indices must be from {} to {}. Check the inputs that produce this index.", lowest, size - 1));
    }
    if (values[i] < 0) values[i] += size;
  }
  return values;
}

Selection advanced_selection(const Shape& shape, const Tensors& given) {
  const Tensors indices = without_masks(shape, given);
  const Shape strides = row_major_strides(shape);
  Tensor picked = Tensor::zeros(DType::Int64, {});  // the offsets that the index tensors give, broadcast together
  Axes indexed;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis].defined()) indexed.push_back(axis);
  }
  Shape joint;
  for (const std::size_t axis : indexed) joint = broadcast_shapes(joint, indices[axis].shape());
  for (const std::size_t axis : indexed) {
    const Tensor index = element_count(joint) == 0 ? expanded(indices[axis], joint) : indices[axis];
    const auto values = checked_indices(index, "index", axis, shape[axis], Negative::FromEnd);
    picked =
        add(picked, multiply(Tensor::of_integers(DType::Int64, index.shape(), values), Term::integer(strides[axis])));
  }

  // The index's axes take the place of adjacent indexed axes, and otherwise come first.
  const std::size_t end = indexed.empty() ? 0 : indexed.back() + 1;
  const bool adjacent = indexed.empty() || end - indexed.front() == indexed.size();
  Shape sliced_shape, sliced_strides;
  for (std::size_t axis = 0; axis < end; ++axis) {
    if (indices[axis].defined()) continue;
    sliced_shape.push_back(shape[axis]);
    sliced_strides.push_back(strides[axis]);
  }
  const Tensor sliced = Tensor::of_integers(DType::Int64, sliced_shape, offsets_of(sliced_shape, sliced_strides));
  const Tensor &outer = adjacent ? sliced : picked, &inner = adjacent ? picked : sliced;
  const Tensor positions = add(reshaped(outer, joined(outer.shape(), Shape(inner.rank(), 1))), inner);
  const Shape tail = part_of(shape, end, shape.size());
  return {joined(positions.shape(), tail), positions.to_integers(), element_count(tail)};
}

Selection gather_selection(const Tensor& self, std::size_t axis, const Tensor& index, Negative negative) {
  if (index.size() == 0) return {index.shape(), {}};
  const Shape shape = with_rank(self, 1).shape(), walked = with_rank(index, 1).shape();
  bool fits = shape.size() == walked.size();
  for (std::size_t i = 0; fits && i < shape.size(); ++i) fits = i == axis || walked[i] <= shape[i];
  require(fits, "an index of shape {} does not fit a tensor of shape {}", shape_text(walked), shape_text(shape));
  Shape strides = row_major_strides(shape);
  const std::int64_t stride = std::exchange(strides[axis], 0);
  const std::vector<std::int64_t> values = checked_indices(index, "index", axis, shape[axis], negative);
  Selection selection{index.shape(), offsets_of(walked, strides)};
  for (std::size_t i = 0; i < values.size(); ++i) selection.positions[i] += values[i] * stride;
  return selection;
}

Tensor nonzero(const Tensor& tensor) {
  const Tensor flags = tensor.cast(DType::Bool);
  const std::span<const std::uint8_t> set = flags.values<std::uint8_t>();
  Tensor result =
      Tensor::uninitialized(DType::Int64, {std::count(set.begin(), set.end(), 1), std::ssize(tensor.shape())});
  auto next = result.mutable_values<std::int64_t>().begin();
  for (std::int64_t i = 0; i < flags.size(); ++i) {
    if (set[i] == 0) continue;
    for (const std::int64_t coordinate : coordinates_of(i, tensor.shape())) *next++ = coordinate;
  }
  return result;
}

}  // namespace circlet::aten

#pragma once

#include <string_view>

#include "kernels/reference/aten/arguments.h"

// Turns index tensors into checked, row-major positions in the tensor that they index.
namespace circlet::aten {

enum class Negative { Refused, FromEnd };

// The elements of `index`, each between 0 and `size`. Throws Undefined, naming the first that is not.
std::vector<std::int64_t> checked_indices(const Tensor& index, std::string_view name, std::size_t axis,
                                          std::int64_t size, Negative negative);

// The elements that an index picks: `run` of them from each position, which together have this shape.
struct Selection {
  Shape shape;
  std::vector<std::int64_t> positions;
  std::int64_t run = 1;
};

// As `self[indices]` in Python. An undefined index stands for a whole axis, and a mask covers as many as its rank.
Selection advanced_selection(const Shape& shape, const Tensors& indices);
// As in `gather`: each element's own position, with its coordinate along `axis` replaced by the index.
Selection gather_selection(const Tensor& self, std::size_t axis, const Tensor& index, Negative negative);

// The coordinates of the nonzero elements, one row for each.
Tensor nonzero(const Tensor& tensor);

}  // namespace circlet::aten

#pragma once

#include <optional>

#include "runtime/core/shape.h"

namespace circlet {

// The strides that show a strided tensor's elements, in the same order, as `new_shape`; nothing where PyTorch's
// `reshape` would have to copy. Both shapes must have the same number of elements.
std::optional<Shape> strides_for_view(const Shape& shape, const Shape& strides, const Shape& new_shape);

// Whether two sets of strides agree on every axis that has more than one element.
bool same_layout(const Shape& shape, const Shape& strides, const Shape& other_strides);

}  // namespace circlet

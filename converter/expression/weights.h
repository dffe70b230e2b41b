#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/core/tensor.h"

// Rearranged weights are strided views of the source's storage until the last moment, so that each is read once.
namespace circlet::converter {

Tensor permuted_view(const Tensor& tensor, const std::vector<std::int64_t>& order);
// A view where only axes of size 1 come or go, or the tensor is contiguous. Otherwise a copy.
Tensor reshaped_view(const Tensor& tensor, const Shape& shape);

// The tensor itself if it is contiguous, or else a contiguous copy. Small weights stay small where they can.
Tensor materialized(const Tensor& tensor);
// A contiguous copy of a float32 tensor, with the elements at index i of `axis` multiplied by factors[i].
Tensor scaled_along(const Tensor& tensor, std::size_t axis, std::span<const float> factors);

}  // namespace circlet::converter

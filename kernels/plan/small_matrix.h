#pragma once

#include <memory>

#include "kernels/fast/small_product.h"
#include "runtime/core/tensor.h"

namespace circlet::plan {

// An encoded constant as the fast kernels read it, in rows of `depth` elements; the pointer keeps its memory alive.
// Null if they have no loops for it, and it must be decoded beforehand.
std::shared_ptr<const fast::SmallMatrix> small_matrix(const Tensor& constant, std::int64_t depth);

}  // namespace circlet::plan

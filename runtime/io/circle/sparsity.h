#pragma once

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet::wire {
struct Sparsity;
}

namespace circlet::circle_io {

// The whole of a sparse constant whose elements are in `stored`. The others are stored zeros, as on LiteRT.
Tensor densified(const wire::Sparsity& sparsity, const TensorType& type, const Bytes& stored);

}  // namespace circlet::circle_io

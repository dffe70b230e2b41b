#pragma once

#include "kernels/reference/dense/dense_product.h"
#include "runtime/core/tensor.h"

namespace circlet::aten {

// The tensor itself if it is stored as float32 or float64, which the GEMM reads where they lie; otherwise a wide copy.
Tensor multipliable(const Tensor& tensor);
// The last two axes of a multipliable tensor, `offset` elements further on in its storage.
DenseMatrix matrix_of(const Tensor& tensor, std::int64_t offset = 0);

// As torch.matmul: leading axes broadcast, and a vector counts as a row on the left and a column on the right.
Tensor matmul(const Tensor& left, const Tensor& right, Parallel& parallel);
// input * weight^T + bias. The bias may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias, Parallel& parallel);

}  // namespace circlet::aten

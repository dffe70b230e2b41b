#pragma once

#include "runtime/core/encoding.h"

// Weights with a scale for each block along their last axis. They are read as float32, and stay in the file.
namespace circlet::circle_io {

Tensor ggml_weights(Codes codes, const Shape& shape, const Bytes& buffer);
// `zero_points` may be undefined.
Tensor blockwise_weights(const Tensor& codes, const Tensor& scales, const Tensor& zero_points, std::int64_t block);

}  // namespace circlet::circle_io

#pragma once

#include "runtime/ir/graph.h"

// The converter's own arithmetic between real numbers and a grid. The Circle reference undoes it with other code, so
// that a mistake in either shows.
namespace circlet::converter {

// Halves round away from zero, and what is too large saturates.
Tensor nearest_on_grid(const Tensor& real, const Quantization& grid, DType stored);
Tensor floats_of(const Tensor& stored, const Quantization& grid);

}  // namespace circlet::converter

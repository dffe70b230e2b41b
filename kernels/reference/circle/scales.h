#pragma once

#include "runtime/ir/graph.h"

// What a quantized tensor means. Neither the converter nor `verify` uses this code for the same.
namespace circlet::circle {

Tensor real_numbers(const Tensor& stored, const Quantization& grid);  // a wide float32 tensor
// As the runtimes' QUANTIZE does it: for one scale and up to 16 bits, the quotient is taken in float32.
Tensor stored_integers(const Tensor& real, const Quantization& grid, DType dtype);

}  // namespace circlet::circle

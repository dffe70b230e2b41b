#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// Whether the value's integers stand for real numbers.
bool is_quantized(const Value& value);

// Crossing a model's boundary, by ONE's rule: round half away from zero, then saturate. Kernels have their own rules.
Tensor quantize(const Tensor& real, const Quantization& quantization, DType stored);
Tensor dequantize(const Tensor& stored, const Quantization& quantization);  // a wide float32 tensor

}  // namespace circlet

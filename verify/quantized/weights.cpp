#include "verify/quantized/weights.h"

#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"

namespace circlet::verify {

bool is_rounded_constant(const Value& value) {
  if (!value.is_constant() || value.constant.size() == 0) return false;
  if (!is_floating(value.type.dtype)) return is_quantized(value);
  return whole_encoding(value.constant) != nullptr || byte_width(value.type.dtype) == 2;
}

Tensor weight_values(const Value& constant) {
  const Tensor& stored = constant.constant;
  if (stored.dtype() == DType::Float32) return stored;
  const bool is_small = codes_of(stored.dtype()).has_value();
  if (!is_quantized(constant)) return is_small ? as_float32(stored) : stored.cast(DType::Float32);
  return is_small ? as_float32(stored, *constant.quantization) : dequantize(stored, *constant.quantization).narrowed();
}

Tensor weight_steps(const Value& constant, std::int64_t first, std::int64_t count) {
  require(first >= 0 && count >= 0 && first + count <= constant.constant.size(), "'{}' has no such elements",
          constant.name);
  Tensor steps = Tensor::zeros(DType::Float32, {count});
  if (!is_rounded_constant(constant)) return steps;
  // Steps do not depend on the integers, so bytes stand in for those that are too wide to be encoded.
  const bool is_wide = is_quantized(constant) && !codes_of(constant.type.dtype);
  const Tensor encoded = is_wide
                             ? as_float32(Tensor::zeros(DType::Int8, constant.constant.shape()), *constant.quantization)
                             : weight_values(constant);
  encoded.encoding()->decode_steps(first, steps.mutable_values<float>());
  return steps;
}

Tensor weight_steps(const Value& constant) {
  return weight_steps(constant, 0, constant.constant.size()).reshaped(constant.constant.shape());
}

}  // namespace circlet::verify

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/core/encoding.h"
#include "runtime/core/files.h"
#include "runtime/core/tensor.h"

namespace circlet::circle_io {

// Between DType and the schema's TensorType. A type that Circlet lacks is refused by name.
DType dtype_of_code(std::int8_t code, bool is_tflite = false);
std::int8_t code_of_dtype(DType dtype);
// The same for encoded weights. Nothing for a type that is not one of GGML's two.
std::optional<Codes> ggml_codes(std::int8_t code);
std::int8_t code_of_codes(Codes codes);

// Between tensors and a buffer's bytes, where 4-bit values lie two to a byte. Both avoid a copy if they can.
Tensor decode_buffer(const TensorType& type, const Bytes& buffer);
Bytes encode_buffer(const Tensor& tensor);

}  // namespace circlet::circle_io

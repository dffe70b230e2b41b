#include "runtime/io/circle/tensor_types.h"

#include "runtime/core/encoding.h"
#include "runtime/core/error.h"
#include "schema/operators_generated.h"

namespace circlet::circle_io {
namespace {

using Code = wire::TensorType;

constexpr std::pair<DType, Code> kTypes[] = {
    {DType::Bool, Code::BOOL},       {DType::UInt4, Code::UINT4},     {DType::Int4, Code::INT4},
    {DType::UInt8, Code::UINT8},     {DType::Int8, Code::INT8},       {DType::UInt16, Code::UINT16},
    {DType::Int16, Code::INT16},     {DType::UInt32, Code::UINT32},   {DType::Int32, Code::INT32},
    {DType::Int64, Code::INT64},     {DType::Float16, Code::FLOAT16}, {DType::BFloat16, Code::BFLOAT16},
    {DType::Float32, Code::FLOAT32}, {DType::Float64, Code::FLOAT64},
};
constexpr std::int8_t kTfliteUInt4 = 20;

bool is_packed(DType dtype) { return dtype == DType::Int4 || dtype == DType::UInt4; }

}  // namespace

DType dtype_of_code(std::int8_t code, bool is_tflite) {
  if (is_tflite && code == kTfliteUInt4) return DType::UInt4;
  for (const auto& [dtype, known] : kTypes) {
    if (static_cast<Code>(code) == known) return dtype;
  }
  const std::string_view name = wire::EnumNameTensorType(static_cast<Code>(code));
  if (!name.empty()) fail(ErrorKind::Unsupported, "the type {} is not supported", name);
  fail(ErrorKind::Unsupported, "the type number {} is not in Circle schema 0.10; the file may use a newer schema",
       code);
}

std::int8_t code_of_dtype(DType dtype) {
  for (const auto& [known, code] : kTypes) {
    if (dtype == known) return static_cast<std::int8_t>(code);
  }
  fail(ErrorKind::Unsupported, "Circle has no type {}", dtype_name(dtype));
}

std::optional<Codes> ggml_codes(std::int8_t code) {
  if (static_cast<Code>(code) == Code::GGML_Q4_0) return Codes::GgmlQ4_0;
  if (static_cast<Code>(code) == Code::GGML_Q8_0) return Codes::GgmlQ8_0;
  return std::nullopt;
}

std::int8_t code_of_codes(Codes codes) {
  if (!is_ggml(codes)) return code_of_dtype(dtype_of(codes));
  return static_cast<std::int8_t>(codes == Codes::GgmlQ4_0 ? Code::GGML_Q4_0 : Code::GGML_Q8_0);
}

Tensor decode_buffer(const TensorType& type, const Bytes& buffer) {
  const auto count = static_cast<std::size_t>(element_count(type.shape));
  const std::size_t width = byte_width(type.dtype);
  const bool fits = is_packed(type.dtype) ? buffer.size() == (count + 1) / 2
                                          : buffer.size() % width == 0 && buffer.size() / width == count;
  require(fits, "a buffer of {} bytes does not hold {}", buffer.size(), type.text());
  if (count == 0) return Tensor::zeros(type.dtype, type.shape);
  if (!is_packed(type.dtype)) return Tensor::borrow(type.dtype, type.shape, buffer.data, buffer.owner);
  return Tensor::encoded(type.dtype, type.shape, {.codes = *codes_of(type.dtype), .bytes = buffer});
}

Bytes encode_buffer(const Tensor& tensor) {
  if (const Encoding* packed = whole_encoding(tensor); packed != nullptr && is_packed(tensor.dtype()))
    return packed->bytes;
  const auto plain = std::make_shared<const Tensor>(tensor.narrowed());
  const auto bytes = plain->bytes();
  if (!is_packed(tensor.dtype())) return {bytes, plain};

  std::vector<std::byte> packed((bytes.size() + 1) / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) packed[i / 2] |= (bytes[i] & std::byte{15}) << (i % 2 * 4);
  return Bytes::own(std::move(packed));
}

}  // namespace circlet::circle_io

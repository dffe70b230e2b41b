#include "runtime/io/onnx/tensor_reader.h"

#include <charconv>

#include "runtime/core/error.h"
#include "runtime/io/onnx/external_data.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

bool is_nibble(DType dtype) { return dtype == DType::Int4 || dtype == DType::UInt4; }

// Two to a byte, the low half first.
Tensor unpacked(const Tensor& pairs, DType dtype, const Shape& shape) {
  Tensor result = Tensor::uninitialized(dtype, shape);
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_integer(i, pairs.integer(i / 2) >> (i % 2 * 4));
  return result;
}

Tensor from_typed_field(const TensorMessage& tensor, DType dtype, const Shape& shape) {
  const bool is_real = dtype == DType::Float32 || dtype == DType::Float64;
  const std::size_t given = is_real ? tensor.reals.size() : tensor.integers.size();
  require(std::cmp_equal(given, element_count(shape)), "the tensor '{}' is {}, but holds {} values",
          printable(tensor.name), TensorType{dtype, shape}.text(), given);
  if (is_real) return Tensor::of_reals(dtype, shape, tensor.reals);
  if (!is_floating(dtype)) return Tensor::of_integers(dtype, shape, tensor.integers);
  std::vector<double> halves;
  for (const std::int64_t bits : tensor.integers)
    halves.push_back(decode_half(dtype, static_cast<std::uint16_t>(bits)));
  return Tensor::of_reals(dtype, shape, halves);
}

std::size_t number_in(std::string_view text, std::string_view what) {
  std::size_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  require(parsed.ec == std::errc() && parsed.ptr == text.data() + text.size(),
          "the {} of external data is '{}', which is no count of bytes", what, printable(text));
  return number;
}

}  // namespace

Tensor TensorReader::read(Encoded bytes) {
  const TensorMessage tensor = parse_tensor(bytes);
  if (tensor.is_segment) fail(ErrorKind::Unsupported, "the tensor '{}' is stored in segments", printable(tensor.name));
  const DType dtype = dtype_of_code(tensor.data_type);
  const std::int64_t count = element_count(tensor.dims);
  const DType stored = is_nibble(dtype) ? DType::UInt8 : dtype;
  const Shape shape = is_nibble(dtype) ? Shape{count / 2 + count % 2} : tensor.dims;
  Tensor content;
  if (tensor.is_external || tensor.raw) {
    const std::size_t needed = static_cast<std::size_t>(element_count(shape)) * byte_width(stored);
    const Bytes data =
        tensor.is_external ? external_bytes(tensor, needed) : Bytes{std::as_bytes(std::span(*tensor.raw)), file_.owner};
    require(data.size() == needed, "the tensor '{}' is {}, but holds {} bytes", printable(tensor.name),
            TensorType{dtype, tensor.dims}.text(), data.size());
    content = Tensor::borrow(stored, shape, data.data, data.owner);
  } else {
    content = from_typed_field(tensor, stored, shape);
  }
  return is_nibble(dtype) ? unpacked(content, dtype, tensor.dims) : content;
}

Bytes TensorReader::external_bytes(const TensorMessage& tensor, std::size_t needed) {
  std::string_view location;
  std::size_t offset = 0, length = needed;
  for (const auto& [key, value] : tensor.external) {
    if (key == "location") location = value;
    if (key == "offset") offset = number_in(value, key);
    if (key == "length") length = number_in(value, key);
  }
  const Bytes& file = external_file(location);
  require(offset <= file.size() && length <= file.size() - offset,
          "its external data '{}' ends before the tensor '{}' does; it is cut short, or another model's",
          printable(location), printable(tensor.name));
  return file.slice(offset, length);
}

const Bytes& TensorReader::external_file(std::string_view location) {
  const auto found = external_.find(location);
  return found != external_.end() ? found->second : external_[location] = Bytes::map_file(data_file(path_, location));
}

}  // namespace circlet::onnx

#include "runtime/ir/small_weights.h"

#include <algorithm>
#include <utility>

#include "runtime/core/error.h"

namespace circlet {

Tensor as_float32(const Tensor& stored, const Quantization& quantization) {
  const std::int64_t channels = std::ssize(quantization.scales);
  std::int64_t run = std::max<std::int64_t>(stored.size(), 1);
  if (channels > 1) {
    const auto axis = static_cast<std::size_t>(quantization.axis);
    require(axis < stored.rank() && stored.shape()[axis] == channels, "{} scales do not fit axis {} of {}", channels,
            quantization.axis, shape_text(stored.shape()));
    run = row_major_strides(stored.shape())[axis];
  }
  Tensor scales = Tensor::uninitialized(DType::Float32, {channels});
  std::copy(quantization.scales.begin(), quantization.scales.end(), scales.mutable_values<float>().begin());
  const std::vector<std::int64_t>& zeros = quantization.zero_points;
  const bool is_centred = std::all_of(zeros.begin(), zeros.end(), [](std::int64_t zero) { return zero == 0; });
  return as_float32(stored, scales,
                    is_centred ? Tensor() : Tensor::of_integers(DType::Int64, {std::ssize(zeros)}, zeros), run);
}

const Encoding* block_encoding(const Value& value) {
  const Encoding* encoding = whole_encoding(value.constant);
  if (encoding == nullptr || value.type.dtype != DType::Float32 || value.constant.rank() == 0) return nullptr;
  const std::int64_t row = value.constant.shape().back();
  if (is_ggml(encoding->codes)) return row % kGgmlBlock == 0 ? encoding : nullptr;
  const bool has_groups = encoding->scales.defined() && row % encoding->run == 0 &&
                          encoding->scales.size() * encoding->run == value.constant.size();
  return has_groups ? encoding : nullptr;
}

std::string_view storage_name(const Value& value) {
  const Encoding* encoding = block_encoding(value);
  return encoding != nullptr ? codes_name(encoding->codes) : dtype_name(value.type.dtype);
}

}  // namespace circlet

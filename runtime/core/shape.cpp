#include "runtime/core/shape.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet {

std::int64_t element_count(std::span<const std::int64_t> shape) {
  if (shape.size() > limits().rank) {
    throw Error(ErrorKind::Limit, fmt::format("rank {} is over the limit of {}", shape.size(), limits().rank),
                "Raise the limit with --max-rank.");
  }
  // Zeros are left out of the product, so that strides and partial products of an empty shape cannot overflow either.
  constexpr std::int64_t kMost = std::int64_t{1} << 56U;
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail(ErrorKind::BadInput, "the shape {} has a negative size", shape_text(shape));
    empty = empty || size == 0;
    if (size > 0 && (__builtin_mul_overflow(product, size, &product) || product > kMost)) {
      fail(ErrorKind::Limit, "the shape {} has too many elements", shape_text(shape));
    }
  }
  return empty ? 0 : product;
}

bool is_static(std::span<const std::int64_t> shape) {
  return std::all_of(shape.begin(), shape.end(), [](std::int64_t size) { return size >= 0; });
}

Shape row_major_strides(std::span<const std::int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    if (__builtin_mul_overflow(strides[axis - 1], std::max<std::int64_t>(shape[axis - 1], 1), &strides[axis - 2])) {
      fail(ErrorKind::Limit, "the shape {} has too many elements", shape_text(shape));
    }
  }
  return strides;
}

std::string shape_text(std::span<const std::int64_t> shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += size == kDynamic ? "?" : std::to_string(size);
  }
  return text + "]";
}

bool TensorType::admits(const TensorType& actual) const {
  const auto fits = [](std::int64_t declared, std::int64_t size) { return declared == kDynamic || declared == size; };
  return dtype == actual.dtype &&
         std::equal(shape.begin(), shape.end(), actual.shape.begin(), actual.shape.end(), fits);
}

std::string TensorType::text() const { return std::string(dtype_name(dtype)) + shape_text(shape); }

}  // namespace circlet

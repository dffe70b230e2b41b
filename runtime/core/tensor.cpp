#include "runtime/core/tensor.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/encoding.h"
#include "runtime/core/error.h"
#include "runtime/core/storage.h"

namespace circlet {
namespace {

DType wide_storage(DType dtype) { return is_floating(dtype) ? DType::Float64 : dtype; }

template <typename T>
T load(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <typename T>
void store(std::byte* address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

}  // namespace

Tensor Tensor::allocate(DType dtype, DType stored_as, Shape shape) {
  Tensor tensor;
  tensor.size_ = element_count(shape);
  tensor.storage_ = std::make_shared<Storage>(static_cast<std::uint64_t>(tensor.size_) * byte_width(stored_as));
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = dtype;
  tensor.stored_as_ = stored_as;
  return tensor;
}

Tensor Tensor::uninitialized(DType dtype, Shape shape) { return allocate(dtype, dtype, std::move(shape)); }

Tensor Tensor::wide_uninitialized(DType dtype, Shape shape) {
  return allocate(dtype, wide_storage(dtype), std::move(shape));
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor;
  tensor.size_ = element_count(shape);
  tensor.storage_ = std::make_shared<Storage>(static_cast<std::uint64_t>(tensor.size_) * byte_width(dtype), true);
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = tensor.stored_as_ = dtype;
  return tensor;
}

Tensor Tensor::wide(DType dtype, Shape shape) {
  Tensor tensor = zeros(wide_storage(dtype), std::move(shape));
  tensor.dtype_ = dtype;
  return tensor;
}

Tensor Tensor::full(DType dtype, Shape shape, Scalar value) {
  Tensor element = uninitialized(dtype, {});
  element.set(0, value);
  Shape strides(shape.size(), 0);
  return element.view(std::move(shape), std::move(strides), 0).clone();
}

Tensor Tensor::of_reals(DType dtype, Shape shape, const std::vector<double>& values) {
  Tensor tensor = uninitialized(DType::Float64, std::move(shape));
  require(std::cmp_equal(values.size(), tensor.size_), "{} values for {}", values.size(), shape_text(tensor.shape_));
  std::copy(values.begin(), values.end(), tensor.mutable_values<double>().begin());
  return tensor.cast(dtype);
}

Tensor Tensor::of_integers(DType dtype, Shape shape, const std::vector<std::int64_t>& values) {
  Tensor tensor = uninitialized(DType::Int64, std::move(shape));
  require(std::cmp_equal(values.size(), tensor.size_), "{} values for {}", values.size(), shape_text(tensor.shape_));
  std::copy(values.begin(), values.end(), tensor.mutable_values<std::int64_t>().begin());
  return tensor.cast(dtype);
}

Tensor Tensor::place(DType dtype, Shape shape, std::span<std::byte> bytes, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = tensor.stored_as_ = dtype;
  const std::size_t needed = static_cast<std::size_t>(tensor.size_) * byte_width(dtype);
  if (needed > bytes.size()) {
    fail(ErrorKind::BadInput, "{} needs {} bytes, but has {}", tensor.type().text(), needed, bytes.size());
  }
  if (needed == 0) return uninitialized(dtype, tensor.shape_);
  tensor.storage_ = std::make_shared<Storage>(bytes.first(needed), std::move(owner), true);
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  Tensor tensor =
      place(dtype, std::move(shape), {const_cast<std::byte*>(bytes.data()), bytes.size()}, std::move(owner));
  tensor.storage_->writable = false;
  bytes = bytes.first(tensor.storage_->size);
  const auto is_loose_bool = [](std::byte element) { return element > std::byte{1}; };
  if (dtype == DType::Bool && std::any_of(bytes.begin(), bytes.end(), is_loose_bool)) {
    tensor.dtype_ = tensor.stored_as_ = DType::UInt8;
    return tensor.cast(DType::Bool);
  }
  if (bytes.empty() || reinterpret_cast<std::uintptr_t>(bytes.data()) % byte_width(dtype) == 0) return tensor;
  Tensor aligned = uninitialized(dtype, tensor.shape_);
  std::memcpy(aligned.storage_->data, bytes.data(), bytes.size());
  aligned.storage_->writable = false;
  return aligned;
}

Tensor Tensor::encoded(DType dtype, Shape shape, Encoding encoding) {
  Tensor tensor;
  tensor.size_ = element_count(shape);
  encoding.check(tensor.size_);
  if (tensor.size_ == 0) return uninitialized(dtype, std::move(shape));
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = tensor.stored_as_ = dtype;
  tensor.storage_ = std::make_shared<Storage>(std::span<std::byte>(), nullptr, false);
  tensor.storage_->size = static_cast<std::size_t>(tensor.size_) * byte_width(dtype);
  tensor.storage_->encoding = std::make_shared<const Encoding>(std::move(encoding));
  return tensor;
}

const Encoding* Tensor::encoding() const { return defined() ? storage_->encoding.get() : nullptr; }
Shape Tensor::strides() const { return strides_.empty() ? row_major_strides(shape_) : strides_; }
bool Tensor::is_writable() const { return defined() && storage_->writable; }

std::byte* Tensor::first_element() const {
  if (!defined()) fail(ErrorKind::BadInput, "an operand is missing");
  if (storage_->encoding) {
    std::call_once(storage_->decoding, [&] {
      const auto count = static_cast<std::int64_t>(storage_->size / byte_width(stored_as_));
      storage_->decoded = view({count}, {1}, 0).clone();
      storage_->data = storage_->decoded.storage_->data;
    });
  }
  return storage_->data + offset_ * static_cast<std::int64_t>(byte_width(stored_as_));
}

std::int64_t Tensor::index_of(std::int64_t position) const {
  if (position < 0 || position >= size_) {
    fail(ErrorKind::BadInput, "a tensor of shape {} has no element {}", shape_text(shape_), position);
  }
  std::int64_t distance = position;
  if (!contiguous_) {
    distance = 0;
    for (std::size_t axis = rank(); axis-- > 0;) {
      distance += position % shape_[axis] * strides_[axis];
      position /= shape_[axis];
    }
  }
  return offset_ + distance;
}

std::byte* Tensor::address_of(std::int64_t position) const {
  const std::int64_t index = index_of(position);
  return storage_->data + index * static_cast<std::int64_t>(byte_width(stored_as_));
}

void* Tensor::checked_data(std::size_t width, bool writing) const {
  std::byte* data = first_element();
  if (!contiguous_ || width != byte_width(stored_as_) || (writing && !storage_->writable)) {
    fail(ErrorKind::Internal, "{} stored as {} cannot be {} as plain {}-byte elements", type().text(),
         dtype_name(stored_as_), writing ? "written" : "read", width);
  }
  return data;
}

std::span<const std::byte> Tensor::bytes() const {
  const std::size_t width = byte_width(stored_as_);
  return {static_cast<const std::byte*>(checked_data(width, false)), static_cast<std::size_t>(size_) * width};
}

std::span<std::byte> Tensor::mutable_bytes() {
  const std::size_t width = byte_width(stored_as_);
  return {static_cast<std::byte*>(checked_data(width, true)), static_cast<std::size_t>(size_) * width};
}

Scalar Tensor::at(std::int64_t position) const {
  if (const Encoding* form = encoding()) {
    float element = 0;
    form->decode(index_of(position), {&element, 1});
    return is_floating(stored_as_) ? Scalar::real(element) : Scalar::integer(static_cast<std::int64_t>(element));
  }
  const std::byte* address = address_of(position);
  switch (stored_as_) {
    case DType::Float64:
      return Scalar::real(load<double>(address));
    case DType::Float32:
      return Scalar::real(load<float>(address));
    case DType::Float16:
    case DType::BFloat16:
      return Scalar::real(decode_half(stored_as_, load<std::uint16_t>(address)));
    case DType::Int64:
      return Scalar::integer(load<std::int64_t>(address));
    case DType::Int32:
      return Scalar::integer(load<std::int32_t>(address));
    case DType::UInt32:
      return Scalar::integer(load<std::uint32_t>(address));
    case DType::Int16:
      return Scalar::integer(load<std::int16_t>(address));
    case DType::UInt16:
      return Scalar::integer(load<std::uint16_t>(address));
    case DType::Int8:
    case DType::Int4:
      return Scalar::integer(load<std::int8_t>(address));
    default:
      return Scalar::integer(load<std::uint8_t>(address));
  }
}

void Tensor::set(std::int64_t position, Scalar value) {
  if (defined() && !storage_->writable) fail(ErrorKind::Internal, "a write to a read-only tensor");
  std::byte* address = address_of(position);
  switch (stored_as_) {
    case DType::Float64:
      return store(address, value.as_real());
    case DType::Float32:
      return store(address, static_cast<float>(value.as_real()));
    case DType::Float16:
    case DType::BFloat16:
      return store(address, encode_half(stored_as_, value.as_real()));
    case DType::Bool:
      return store(address, value.as_bool());
    default: {
      const std::int64_t wrapped = wrap_to(stored_as_, value.as_integer());
      std::memcpy(address, &wrapped, byte_width(stored_as_));  // little-endian: the low bytes come first
    }
  }
}

std::vector<std::int64_t> Tensor::to_integers() const {
  const Tensor plain = cast(DType::Int64);
  const auto elements = plain.values<std::int64_t>();
  return {elements.begin(), elements.end()};
}

std::vector<double> Tensor::to_reals() const {
  const Tensor plain = cast(DType::Float64);
  const auto elements = plain.values<double>();
  return {elements.begin(), elements.end()};
}

Tensor Tensor::view(Shape shape, Shape strides, std::int64_t offset) const {
  require(defined() && shape.size() == strides.size(), "{} strides for {} sizes", strides.size(), shape.size());
  Tensor window = *this;
  window.size_ = element_count(shape);
  window.contiguous_ = true;
  window.offset_ = window.size_ == 0 ? 0 : offset;
  if (window.size_ > 0) {
    std::int64_t lowest = offset;
    std::int64_t highest = offset;
    std::int64_t dense_stride = 1;
    bool overflows = false;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      std::int64_t reach = 0;
      std::int64_t& end = strides[axis] < 0 ? lowest : highest;
      overflows |= __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach);
      overflows |= __builtin_add_overflow(end, reach, &end);
      window.contiguous_ = window.contiguous_ && (shape[axis] == 1 || strides[axis] == dense_stride);
      dense_stride *= shape[axis];
    }
    const auto capacity = static_cast<std::int64_t>(storage_->size / byte_width(stored_as_));
    if (overflows || lowest < 0 || highest >= capacity) {
      fail(ErrorKind::BadInput, "sizes {} with strides {} from element {} leave a storage of {} elements",
           shape_text(shape), shape_text(strides), offset, capacity);
    }
  }
  window.shape_ = std::move(shape);
  window.strides_ = std::move(strides);
  return window;
}

Tensor Tensor::contiguous() const { return contiguous_ && encoding() == nullptr ? *this : clone(); }
Tensor Tensor::clone() const { return copied_as(dtype_, stored_as_); }
Tensor Tensor::narrowed() const { return cast(dtype_); }

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) {
    fail(ErrorKind::BadInput, "{} cannot be reshaped to {}", shape_text(shape_), shape_text(shape));
  }
  Tensor result = contiguous_ ? *this : clone();
  result.shape_ = std::move(shape);
  result.strides_.clear();
  return result;
}

Tensor Tensor::widened() const {
  return stored_as_ == wide_storage(dtype_) ? contiguous() : copied_as(dtype_, DType::Float64);
}

Tensor Tensor::cast(DType dtype) const {
  if (stored_as_ != dtype) return copied_as(dtype, dtype);
  Tensor result = contiguous();
  result.dtype_ = dtype;
  return result;
}

Tensor Tensor::copied_as(DType dtype, DType stored_as) const {
  Tensor copy = allocate(dtype, stored_as, shape_);
  copy.assign(*this);
  return copy;
}

}  // namespace circlet

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/core/dtype.h"
#include "runtime/core/scalar.h"
#include "runtime/core/shape.h"

namespace circlet {

struct Encoding;

// A handle to elements in shared storage: copies alias, as in PyTorch.
//
// `dtype()` is the type that the model declares; it decides promotion, overflow and defaults. `stored_as()` is what
// memory holds. They differ only in a *wide* tensor: a floating one held in float64, as the references compute it.
class Tensor {
 public:
  Tensor() = default;  // undefined: an absent optional operand

  // All of these are contiguous, and own 64-byte aligned storage with 64 readable bytes after the end.
  static Tensor zeros(DType dtype, Shape shape);
  static Tensor uninitialized(DType dtype, Shape shape);
  static Tensor wide(DType dtype, Shape shape);  // zeros; stored as float64 if `dtype` is floating
  static Tensor wide_uninitialized(DType dtype, Shape shape);
  static Tensor full(DType dtype, Shape shape, Scalar value);
  static Tensor of_reals(DType dtype, Shape shape, const std::vector<double>& values);
  static Tensor of_integers(DType dtype, Shape shape, const std::vector<std::int64_t>& values);

  // Read-only elements at the start of `bytes`, such as a mapped file's, which `owner` keeps alive. Throws if there are
  // too few bytes. Copies them only if they are misaligned, or are bools other than 0 and 1.
  static Tensor borrow(DType dtype, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);
  // Writable elements inside memory that `owner` keeps alive, such as an arena. `bytes` must be aligned.
  static Tensor place(DType dtype, Shape shape, std::span<std::byte> bytes, std::shared_ptr<const void> owner);
  // Read-only elements that stay in a smaller form, and are decoded when they are read. Views and reshaped() keep
  // that form, and the other conversions give a decoded copy. Asking for the memory itself decodes all of it for good.
  static Tensor encoded(DType dtype, Shape shape, Encoding encoding);

  bool defined() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  DType stored_as() const { return stored_as_; }
  const Shape& shape() const { return shape_; }
  TensorType type() const { return {dtype_, shape_}; }
  std::size_t rank() const { return shape_.size(); }
  std::int64_t size() const { return size_; }
  Shape strides() const;                           // in elements
  std::int64_t offset() const { return offset_; }  // of the first element in the storage, in elements
  bool is_contiguous() const { return contiguous_; }
  bool is_writable() const;
  bool shares_storage_with(const Tensor& other) const { return storage_ == other.storage_; }
  const Encoding* encoding() const;  // of the storage; null for plain elements

  // Elements by row-major position, whatever the strides. Writing converts to the stored type as a C++ cast does.
  Scalar at(std::int64_t position) const;
  double real(std::int64_t position) const { return at(position).as_real(); }
  std::int64_t integer(std::int64_t position) const { return at(position).as_integer(); }
  void set(std::int64_t position, Scalar value);
  void set_real(std::int64_t position, double value) { set(position, Scalar::real(value)); }
  void set_integer(std::int64_t position, std::int64_t value) { set(position, Scalar::integer(value)); }
  std::vector<std::int64_t> to_integers() const;
  std::vector<double> to_reals() const;

  // The memory of a contiguous tensor. T must be as wide as the stored type.
  template <typename T>
  std::span<const T> values() const {
    return {static_cast<const T*>(checked_data(sizeof(T), false)), static_cast<std::size_t>(size_)};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {static_cast<T*>(checked_data(sizeof(T), true)), static_cast<std::size_t>(size_)};
  }
  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes();

  // Another window on the same storage. Strides may be zero or negative. Throws if it leaves the storage.
  Tensor view(Shape shape, Shape strides, std::int64_t offset) const;

  // These return this tensor's own storage where it already fits, and a contiguous copy otherwise.
  Tensor contiguous() const;
  Tensor reshaped(Shape shape) const;
  Tensor widened() const;          // contiguous and wide
  Tensor narrowed() const;         // contiguous and stored as declared, which rounds a wide tensor
  Tensor cast(DType dtype) const;  // contiguous, declared and stored as `dtype`; cast(Float64) gives plain doubles

  Tensor clone() const;  // always a contiguous, writable copy
  // Writes the elements of `source`, which has the same shape, through this tensor's strides. They may overlap.
  void assign(const Tensor& source);
  // Rounds a wide tensor's elements, in place, to values of its declared type.
  void round_to_declared();

 private:
  struct Storage;

  static Tensor allocate(DType dtype, DType stored_as, Shape shape);
  Tensor copied_as(DType dtype, DType stored_as) const;
  std::byte* first_element() const;
  std::int64_t index_of(std::int64_t position) const;  // in the storage
  std::byte* address_of(std::int64_t position) const;
  void assign_decoded(const Tensor& source);
  void* checked_data(std::size_t width, bool writing) const;

  std::shared_ptr<Storage> storage_;
  Shape shape_;
  Shape strides_;  // empty means row-major
  std::int64_t offset_ = 0;
  std::int64_t size_ = 0;
  DType dtype_ = DType::Float32;
  DType stored_as_ = DType::Float32;
  bool contiguous_ = true;
};

}  // namespace circlet

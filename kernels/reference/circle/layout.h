#pragma once

#include <functional>
#include <span>

#include "kernels/reference/circle/operands.h"
#include "kernels/reference/dense/dense_product.h"

namespace circlet::circle {

// A contiguous tensor's elements as T, kept alive by the holder.
template <typename T>
class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : tensor_(tensor.cast(std::is_floating_point_v<T> ? DType::Float64 : DType::Int64)),
        values_(tensor_.values<T>()) {}

  const T* data() const { return values_.data(); }
  T operator[](std::int64_t position) const { return values_[static_cast<std::size_t>(position)]; }
  std::int64_t size() const { return tensor_.size(); }

 private:
  Tensor tensor_;
  std::span<const T> values_;
};
using Reals = Elements<double>;
using Longs = Elements<std::int64_t>;

// A result under construction, as doubles if T is double and as int64 otherwise.
template <typename T>
class Result {
 public:
  explicit Result(const TensorType& type)
      : dtype_(type.dtype),
        tensor_(Tensor::wide_uninitialized(std::is_floating_point_v<T> ? type.dtype : DType::Int64, type.shape)),
        values_(tensor_.mutable_values<T>()) {}

  T* data() { return values_.data(); }
  std::span<T> values() { return values_; }
  T& operator[](std::int64_t position) { return values_[static_cast<std::size_t>(position)]; }
  std::int64_t size() const { return tensor_.size(); }
  // Floating results stay wide; integers wrap to their type.
  Tensor finish() const { return std::is_floating_point_v<T> ? tensor_ : tensor_.cast(dtype_); }

 private:
  DType dtype_;
  Tensor tensor_;
  std::span<T> values_;
};

// An operand of a matrix product. Float32 is left as it is, so that a mapped weight is never widened whole.
class Matrices {
 public:
  explicit Matrices(const Tensor& tensor);
  DenseMatrix at(std::int64_t offset, std::int64_t rows, std::int64_t columns, std::int64_t row_stride) const;

 private:
  Tensor tensor_;
};

// A shape seen as [outer, length, inner] around one axis.
struct Lanes {
  Lanes(const Shape& shape, std::size_t axis);
  std::int64_t count() const { return outer * inner; }
  std::int64_t start(std::int64_t lane) const { return lane / inner * length * inner + lane % inner; }

  std::int64_t outer, length, inner;
};

// How far apart, in a row-major tensor, neighbours along each axis are.
Shape element_steps(const Shape& shape);

// For each axis of a result and each position on it: how far into the source that position moves the read.
using Offsets = std::vector<Integers>;
inline constexpr std::int64_t kOutside = -1;

// first, first + step, and so on.
Integers progression(std::int64_t count, std::int64_t first, std::int64_t step);
// Offsets that copy a tensor of this shape unchanged.
Offsets identity_offsets(const Shape& shape);

// result[i, j, ...] = source[offsets[0][i] + offsets[1][j] + ...], or `fill` where one of these is kOutside. Nearly all
// movement is this with other offsets. Elements are copied as they are stored.
Tensor pick(const Tensor& source, const Offsets& offsets, Scalar fill = Scalar::integer(0));
Tensor broadcast(const Tensor& source, const Shape& shape);
// An uninitialised tensor that is stored as `model` is.
Tensor allocate_like(const Tensor& model, Shape shape);

// A stretch of a broadcast result along which each operand's position moves by 0 or 1.
struct BroadcastRun {
  std::int64_t result, length, left, left_step, right, right_step;
};
void for_each_run(const Shape& left, const Shape& right, const Shape& result, Parallel& parallel,
                  const std::function<void(const BroadcastRun&)>& visit);

// Calls visit(begin, end) on pieces of [0, count), where one item stands for `weight` elements of work.
void for_each_piece(std::int64_t count, std::int64_t weight, Parallel& parallel,
                    const std::function<void(std::int64_t, std::int64_t)>& visit);

}  // namespace circlet::circle

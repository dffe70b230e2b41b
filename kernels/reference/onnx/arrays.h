#pragma once

#include <functional>

#include "kernels/reference/onnx/arguments.h"

// Whole-array steps, from which the kernels are written. Floating results are wide, in the first operand's type.
namespace circlet::onnx {

// A tensor's elements in row-major order, as doubles or as int64.
template <typename T>
class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : held_(tensor.cast(std::is_same_v<T, double> ? DType::Float64 : DType::Int64)),
        first_(held_.template values<T>().data()) {}

  T operator[](std::int64_t position) const { return first_[position]; }
  const T* data() const { return first_; }

 private:
  Tensor held_;
  const T* first_;
};
using Reals = Elements<double>;
using Wholes = Elements<std::int64_t>;

// Zeros to compute in: wide for a floating type, and otherwise float64.
Tensor real_zeros(DType dtype, const Shape& shape);
inline double* reals_of(Tensor& wide) { return wide.mutable_values<double>().data(); }
inline std::int64_t* wholes_of(Tensor& int64) { return int64.mutable_values<std::int64_t>().data(); }
Tensor number(double value);

// Views.
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor permuted(const Tensor& x, const Integers& order);
Tensor moved_axis(const Tensor& x, int from, int to);
Tensor sliced(const Tensor& x, int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1);
Tensor picked(const Tensor& x, int axis, std::int64_t position);
Tensor unsqueezed(const Tensor& x, int axis);
// A vector or one number, shaped to broadcast along `axis` of a tensor of that rank.
Tensor along_axis(const Tensor& vector, int axis, int rank);

Tensor concatenated(const Tensors& parts, int axis);
// The axis is replaced by those of `positions`. A negative position gives `filler`, and the others must be in range.
Tensor gathered(const Tensor& x, int axis, const Tensor& positions, Scalar filler = Scalar::integer(0));

// These broadcast. The integer form gives int64.
Tensor map(const Tensor& x, const std::function<double(double)>& function);
Tensor zip(const Tensor& a, const Tensor& b, const std::function<double(double, double)>& function);
Tensor zip_integers(const Tensor& a, const Tensor& b,
                    const std::function<std::int64_t(std::int64_t, std::int64_t)>& function);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);

// The elements in rows, one row for each place along the other axes: [kept..., the product of `axes`].
Tensor as_rows(const Tensor& x, const Integers& axes);
// One number for each row of as_rows(), with size 1 along `axes`.
Tensor reduce(const Tensor& x, const Integers& axes, const std::function<double(std::span<const double>)>& function);
Tensor mean(const Tensor& x, const Integers& axes);
// Rewrites each lane along the axis.
Tensor transform_lanes(const Tensor& x, int axis, const std::function<void(std::span<double>)>& function);
Tensor softmax(const Tensor& x, int axis);

// Batches of matrices, which broadcast. Integers wrap, and give int64.
Tensor matrix_product(const Tensor& a, const Tensor& b, Parallel& parallel);

double sum_of(std::span<const double> row);
double largest_of(std::span<const double> row);  // NaN if any is; -infinity if there is none

// Two's complement, with no undefined overflow.
std::int64_t wrapping_sum(std::int64_t a, std::int64_t b);
std::int64_t wrapping_difference(std::int64_t a, std::int64_t b);
std::int64_t wrapping_product(std::int64_t a, std::int64_t b);

// Steps `index` to the next place of `shape` in row-major order. False after the last.
bool advance(Shape& index, const Shape& shape);
// An index that may count from the end. Throws Undefined if it is out of range.
std::int64_t checked_index(std::int64_t index, std::int64_t size);

}  // namespace circlet::onnx

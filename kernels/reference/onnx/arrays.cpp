#include "kernels/reference/onnx/arrays.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "kernels/reference/dense/dense_product.h"
#include "runtime/core/limits.h"

namespace circlet::onnx {
namespace {

// An operand of an elementwise step. One number is not spread out.
template <typename T>
struct Stream {
  Stream(const Tensor& x, const Shape& shape)
      : step(x.size() == 1 ? 0 : 1), elements(x.size() == 1 ? x : broadcast_to(x, shape)) {}
  T operator[](std::int64_t position) const { return elements[position * step]; }

  std::int64_t step;
  Elements<T> elements;
};

Tensor real_result(DType dtype, const Shape& shape) {
  return Tensor::wide_uninitialized(is_floating(dtype) ? dtype : DType::Float64, shape);
}

template <typename Function>
Tensor zip_reals(const Tensor& a, const Tensor& b, const Function& function) {
  Tensor result = real_result(a.dtype(), broadcast_shapes(a.shape(), b.shape()));
  const Stream<double> x(a, result.shape()), y(b, result.shape());
  double* out = reals_of(result);
  for (std::int64_t i = 0, count = result.size(); i < count; ++i) out[i] = function(x[i], y[i]);
  return result;
}

// Stored as float32 or float64, with dense rows or dense columns, so that weights are multiplied where they lie.
class Matrices {
 public:
  Matrices(const Tensor& x, const Shape& batch) {
    const int rank = static_cast<int>(x.rank());
    const Tensor flipped = moved_axis(x, rank - 1, rank - 2);
    transposed_ = !x.is_contiguous() && flipped.is_contiguous();
    const Tensor& dense = transposed_ ? flipped : x;
    held_ = dense.cast(dense.stored_as() == DType::Float32 ? DType::Float32 : DType::Float64);
    rows_ = held_.shape()[rank - 2];
    columns_ = held_.shape()[rank - 1];
    strides_ = broadcast_to(held_, joined(batch, {rows_, columns_})).strides();
  }

  DenseMatrix at(const Shape& index) const {
    const std::int64_t offset = std::inner_product(index.begin(), index.end(), strides_.begin(), std::int64_t{0});
    const DenseMatrix matrix = held_.dtype() == DType::Float32
                                   ? DenseMatrix(held_.values<float>().data() + offset, rows_, columns_, columns_)
                                   : DenseMatrix(held_.values<double>().data() + offset, rows_, columns_, columns_);
    return transposed_ ? matrix.transposed() : matrix;
  }

 private:
  Tensor held_;
  bool transposed_;
  std::int64_t rows_, columns_;
  Shape strides_;
};

Tensor integer_product(const Tensor& a, const Tensor& b, const Shape& batch, const Shape& shape) {
  const std::int64_t rows = shape[batch.size()], columns = shape.back(), depth = a.shape().back();
  const Wholes x(broadcast_to(a, joined(batch, {rows, depth}))), y(broadcast_to(b, joined(batch, {depth, columns})));
  Tensor result = Tensor::zeros(DType::Int64, shape);
  for (std::int64_t row = 0; row * columns < result.size(); ++row) {
    check_interrupt();
    std::int64_t* out = wholes_of(result) + row * columns;
    for (std::int64_t k = 0; k < depth; ++k) {
      const std::int64_t factor = x[row * depth + k], *other = y.data() + (row / rows * depth + k) * columns;
      for (std::int64_t c = 0; c < columns; ++c) out[c] = wrapping_sum(out[c], wrapping_product(factor, other[c]));
    }
  }
  return result;
}

Tensor alike(const Tensor& x, const Shape& shape) {
  return x.stored_as() == x.dtype() ? Tensor::uninitialized(x.dtype(), shape)
                                    : Tensor::wide_uninitialized(x.dtype(), shape);
}

}  // namespace

Tensor real_zeros(DType dtype, const Shape& shape) {
  return Tensor::wide(is_floating(dtype) ? dtype : DType::Float64, shape);
}

Tensor number(double value) { return Tensor::of_reals(DType::Float64, {}, {value}); }

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require_broadcasts_to(x.shape(), shape);
  const Shape own = x.strides();
  Shape strides(shape.size(), 0);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != 1) strides[shape.size() - x.rank() + axis] = own[axis];
  }
  return x.view(shape, strides, x.offset());
}

Tensor permuted(const Tensor& x, const Integers& order) {
  const Shape own = x.strides();
  Shape shape, strides;
  for (const std::int64_t axis : order) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(own[axis]);
  }
  return x.view(shape, strides, x.offset());
}

Tensor moved_axis(const Tensor& x, int from, int to) {
  Integers order = axis_range(0, static_cast<int>(x.rank()));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permuted(x, order);
}

Tensor sliced(const Tensor& x, int axis, std::int64_t first, std::int64_t count, std::int64_t step) {
  Shape strides = x.strides();
  const std::int64_t offset = x.offset() + first * strides[axis];
  if (count > 1) strides[axis] *= step;
  return x.view(with_size(x.shape(), axis, count), strides, offset);
}

Tensor picked(const Tensor& x, int axis, std::int64_t position) {
  Shape shape = x.shape(), strides = x.strides();
  const std::int64_t offset = x.offset() + position * strides[axis];
  shape.erase(shape.begin() + axis);
  strides.erase(strides.begin() + axis);
  return x.view(shape, strides, offset);
}

Tensor unsqueezed(const Tensor& x, int axis) {
  Shape shape = x.shape(), strides = x.strides();
  shape.insert(shape.begin() + axis, 1);
  strides.insert(strides.begin() + axis, 0);
  return x.view(shape, strides, x.offset());
}

Tensor along_axis(const Tensor& vector, int axis, int rank) {
  return vector.size() == 1 ? vector.reshaped({}) : vector.reshaped(joined({vector.size()}, Shape(rank - axis - 1, 1)));
}

Tensor concatenated(const Tensors& parts, int axis) {
  std::int64_t total = 0, first = 0;
  for (const Tensor& part : parts) total = plus(total, part.shape()[axis]);
  const Tensor result = Tensor::wide_uninitialized(parts[0].dtype(), with_size(parts[0].shape(), axis, total));
  for (const Tensor& part : parts) {
    sliced(result, axis, first, part.shape()[axis]).assign(part);
    first += part.shape()[axis];
  }
  return result;
}

Tensor gathered(const Tensor& x, int axis, const Tensor& positions, Scalar filler) {
  const int rank = static_cast<int>(x.rank());
  const Tensor source = x.contiguous();
  Tensor result = alike(x, joined(part_of(x.shape(), 0, axis), positions.shape(), part_of(x.shape(), axis + 1, rank)));
  if (result.size() == 0) return result;
  const std::int64_t inner = product(x.shape(), axis + 1, rank);
  Tensor blank = alike(x, {inner});
  for (std::int64_t i = 0; i < inner; ++i) blank.set(i, filler);
  const auto run = static_cast<std::int64_t>(blank.bytes().size());
  const Wholes at(positions);
  const std::byte *from = source.bytes().data(), *nothing = blank.bytes().data();
  std::byte* to = result.mutable_bytes().data();
  for (std::int64_t outer = product(x.shape(), 0, axis); outer-- > 0; from += x.shape()[axis] * run) {
    for (std::int64_t i = 0; i < positions.size(); ++i, to += run)
      std::memcpy(to, at[i] < 0 ? nothing : from + at[i] * run, run);
  }
  return result.widened();
}

Tensor map(const Tensor& x, const std::function<double(double)>& function) {
  Tensor result = real_result(x.dtype(), x.shape());
  result.assign(x);
  for (double& element : result.mutable_values<double>()) element = function(element);
  return result;
}

Tensor zip(const Tensor& a, const Tensor& b, const std::function<double(double, double)>& function) {
  return zip_reals(a, b, function);
}

Tensor zip_integers(const Tensor& a, const Tensor& b,
                    const std::function<std::int64_t(std::int64_t, std::int64_t)>& function) {
  Tensor result = Tensor::uninitialized(DType::Int64, broadcast_shapes(a.shape(), b.shape()));
  const Stream<std::int64_t> x(a, result.shape()), y(b, result.shape());
  std::int64_t* out = wholes_of(result);
  for (std::int64_t i = 0; i < result.size(); ++i) out[i] = function(x[i], y[i]);
  return result;
}

Tensor operator+(const Tensor& a, const Tensor& b) { return zip_reals(a, b, std::plus()); }
Tensor operator-(const Tensor& a, const Tensor& b) { return zip_reals(a, b, std::minus()); }
Tensor operator*(const Tensor& a, const Tensor& b) { return zip_reals(a, b, std::multiplies()); }
Tensor operator/(const Tensor& a, const Tensor& b) { return zip_reals(a, b, std::divides()); }

Tensor as_rows(const Tensor& x, const Integers& axes) {
  Integers order;
  Shape shape;
  std::int64_t length = 1;
  for (std::int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
    if (contains(axes, axis)) {
      length *= x.shape()[axis];
    } else {
      order.push_back(axis);
      shape.push_back(x.shape()[axis]);
    }
  }
  return permuted(x, joined(order, axes)).reshaped(joined(shape, {length}));
}

Tensor reduce(const Tensor& x, const Integers& axes, const std::function<double(std::span<const double>)>& function) {
  const Tensor rows = as_rows(x, axes);
  const Reals elements(rows);
  const auto length = static_cast<std::size_t>(rows.shape().back());
  Shape shape = x.shape();
  for (const std::int64_t axis : axes) shape[axis] = 1;
  Tensor result = real_result(x.dtype(), shape);
  const double* row = elements.data();
  for (double& out : result.mutable_values<double>()) out = function({std::exchange(row, row + length), length});
  return result;
}

Tensor mean(const Tensor& x, const Integers& axes) {
  return reduce(x, axes, [](std::span<const double> row) { return sum_of(row) / static_cast<double>(row.size()); });
}

Tensor transform_lanes(const Tensor& x, int axis, const std::function<void(std::span<double>)>& function) {
  const int last = static_cast<int>(x.rank()) - 1;
  const Tensor moved = moved_axis(x, axis, last);
  Tensor lanes = real_result(x.dtype(), moved.shape());
  lanes.assign(moved);
  const std::int64_t length = x.shape()[axis];
  for (std::int64_t first = 0; first < lanes.size(); first += length) {
    function(lanes.mutable_values<double>().subspan(first, length));
  }
  return moved_axis(lanes, last, axis).contiguous();
}

Tensor softmax(const Tensor& x, int axis) {
  return transform_lanes(x, axis, [](std::span<double> lane) {
    const double top = largest_of(lane);
    for (double& element : lane) element = std::exp(element - top);
    const double total = sum_of(lane);
    for (double& element : lane) element /= total;
  });
}

Tensor matrix_product(const Tensor& a, const Tensor& b, Parallel& parallel) {
  const int left = static_cast<int>(a.rank()) - 2, right = static_cast<int>(b.rank()) - 2;
  const Shape batch = broadcast_shapes(part_of(a.shape(), 0, left), part_of(b.shape(), 0, right));
  const std::int64_t rows = a.shape()[left], depth = agreed(a.shape().back(), b.shape()[right]),
                     columns = b.shape().back();
  const Shape shape = joined(batch, {rows, columns});
  if (!is_floating(a.dtype())) return integer_product(a, b, batch, shape);
  if (left > 0 && right == 0) {
    return matrix_product(a.reshaped({product(a.shape(), 0, left + 1), depth}), b, parallel).reshaped(shape);
  }
  Tensor result = Tensor::wide(a.dtype(), shape);
  if (result.size() == 0 || depth == 0) return result;
  const Matrices x(a, batch), y(b, batch);
  double* out = reals_of(result);
  Shape index(batch.size());
  do {
    check_interrupt();
    dense_product(x.at(index), y.at(index), out, columns, DenseUpdate::Overwrite, parallel);
    out += rows * columns;
  } while (advance(index, batch));
  return result;
}

double sum_of(std::span<const double> row) { return std::accumulate(row.begin(), row.end(), 0.0); }

double largest_of(std::span<const double> row) {
  double top = -std::numeric_limits<double>::infinity();
  for (const double element : row) top = element > top || std::isnan(element) ? element : top;
  return top;
}

std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

std::int64_t wrapping_difference(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

bool advance(Shape& index, const Shape& shape) {
  for (std::size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::int64_t checked_index(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size) {
    fail(ErrorKind::Undefined, "the index {} is out of range for an axis of size {}", index, size);
  }
  return index < 0 ? index + size : index;
}

}  // namespace circlet::onnx

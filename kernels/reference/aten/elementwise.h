#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/reference/aten/promotion.h"
#include "kernels/reference/aten/strided.h"
#include "runtime/core/parallel.h"

// Drivers that apply a function of elements to whole tensors, with broadcasting.
namespace circlet::aten {

// Walks a contiguous result row by row, and with it up to three contiguous operands that broadcast to it.
class Rows {
 public:
  Rows(const Shape& result, std::initializer_list<const Tensor*> operands);

  bool done() const { return position >= total_; }
  void next();

  std::int64_t position = 0, length = 0;          // of this row in the result
  std::array<std::int64_t, 3> starts{}, steps{};  // in each operand; a step is 0 or 1

 private:
  struct Axis {
    std::int64_t size, index;
    std::array<std::int64_t, 3> strides;
  };

  std::vector<Axis> outer_;  // innermost first
  std::int64_t total_;
};

template <typename T, typename Function>
Tensor map_elements(const Tensor& operand, Tensor result, Function function, Parallel& parallel = Parallel::serial()) {
  constexpr std::size_t kPiece = 1U << 14U;
  using Result = decltype(function(T{}));
  const std::span<const T> from = operand.values<T>();
  Result* to = result.mutable_values<Result>().data();
  parallel.for_each((from.size() + kPiece - 1) / kPiece, [&](std::size_t piece, std::size_t) {
    const std::size_t end = std::min(from.size(), (piece + 1) * kPiece);
    for (std::size_t i = piece * kPiece; i < end; ++i) to[i] = function(from[i]);
  });
  return result;
}

// A function of doubles. Integers are promoted to float32.
template <typename Function>
Tensor map_real(const Tensor& x, Function function, Parallel& parallel = Parallel::serial()) {
  const DType dtype = floating_type(x.dtype());
  return map_elements<double>(converted(x, dtype), workspace(dtype, x.shape()), function, parallel);
}

// A function that takes doubles and int64 alike, and keeps the type.
template <typename Function>
Tensor map_same(const Tensor& x, Function function) {
  if (is_floating(x.dtype())) return map_real(x, function);
  return finished(map_elements<std::int64_t>(computable(x), workspace(x.dtype(), x.shape()), function), x.dtype());
}

// `a` and `b` hold contiguous elements of type T.
template <typename T, typename Function>
Tensor zip_elements(const Tensor& a, const Tensor& b, DType result_type, Function function) {
  using Result = decltype(function(T{}, T{}));
  Tensor result = Tensor::wide_uninitialized(result_type, broadcast_shapes(a.shape(), b.shape()));
  const T *left = a.values<T>().data(), *right = b.values<T>().data();
  Result* all = result.mutable_values<Result>().data();
  for (Rows rows(result.shape(), {&a, &b}); !rows.done(); rows.next()) {
    const T *x = left + rows.starts[0], *y = right + rows.starts[1];
    const std::int64_t x_step = rows.steps[0], y_step = rows.steps[1];
    for (Result *to = all + rows.position, *end = to + rows.length; to != end; x += x_step, y += y_step) {
      *to++ = function(*x, *y);
    }
  }
  return result;
}

// An operand of arithmetic in `dtype`. Beside half-precision tensors a number keeps float32's precision.
Tensor arithmetic_operand(const Term& term, DType dtype);

template <typename Function>
Tensor zip_real(const Term& a, const Term& b, Function function) {
  const DType dtype = floating_type(result_type({a, b}));
  return zip_elements<double>(arithmetic_operand(a, dtype), arithmetic_operand(b, dtype), dtype, function);
}

template <typename Function>
Tensor zip_integer(const Term& a, const Term& b, Function function) {
  const DType dtype = result_type({a, b});
  const Tensor left = computable(a.tensor, is_floating(dtype) ? DType::Int64 : dtype);
  const Tensor right = computable(b.tensor, is_floating(dtype) ? DType::Int64 : dtype);
  return zip_elements<std::int64_t>(left, right, DType::Int64, function).cast(dtype);
}

// A function that takes doubles and int64 alike, in the operands' common type.
template <typename Function>
Tensor zip_same(const Term& a, const Term& b, Function function) {
  return is_floating(result_type({a, b})) ? zip_real(a, b, function) : zip_integer(a, b, function);
}

template <typename Predicate>
Tensor zip_test(const Term& a, const Term& b, Predicate predicate) {
  const DType dtype = result_type({a, b});
  const Tensor left = computable(a.tensor, dtype), right = computable(b.tensor, dtype);
  return is_floating(dtype) ? zip_elements<double>(left, right, DType::Bool, predicate)
                            : zip_elements<std::int64_t>(left, right, DType::Bool, predicate);
}

// Integer arithmetic wraps round, as PyTorch's does.
inline double plus(double a, double b) { return a + b; }
inline double minus(double a, double b) { return a - b; }
inline double times(double a, double b) { return a * b; }
inline std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + b);
}
inline std::int64_t minus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - b);
}
inline std::int64_t times(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * b);
}

inline bool is_nan(double value) { return std::isnan(value); }
inline bool is_nan(std::int64_t) { return false; }

// A NaN wins both.
template <typename T>
T larger(T a, T b) {
  return is_nan(a) || a > b ? a : b;
}
template <typename T>
T smaller(T a, T b) {
  return is_nan(a) || a < b ? a : b;
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// Whole-tensor arithmetic with PyTorch's promotion, for kernels that are built from others.
Tensor add(const Term& a, const Term& b);
Tensor subtract(const Term& a, const Term& b);
Tensor multiply(const Term& a, const Term& b);
Tensor divide(const Term& a, const Term& b);
Tensor maximum(const Term& a, const Term& b);
Tensor minimum(const Term& a, const Term& b);
Tensor where(const Tensor& condition, const Term& yes, const Term& no);
// `factor * x`, which for a factor of 1 is x itself, in its own type.
Term scaled(const Term& x, const Term& factor, DType dtype);

}  // namespace circlet::aten

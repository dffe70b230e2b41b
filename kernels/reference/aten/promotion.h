#pragma once

#include <initializer_list>
#include <span>

#include "runtime/core/tensor.h"

namespace circlet::aten {

// An operand of an arithmetic operator. A Python number is a tensor of rank 0 that counts for less in promotion.
struct Term {
  Term(Tensor tensor, bool is_number = false)  // NOLINT(google-explicit-constructor)
      : tensor(std::move(tensor)), is_number(is_number) {}
  static Term real(double value) { return {Tensor::full(DType::Float64, {}, Scalar::real(value)), true}; }
  static Term integer(std::int64_t value) { return {Tensor::full(DType::Int64, {}, Scalar::integer(value)), true}; }

  Tensor tensor;
  bool is_number;
};

DType promote_types(DType a, DType b);
DType result_type(std::span<const Term> terms);
inline DType result_type(std::initializer_list<Term> terms) { return result_type({terms.begin(), terms.size()}); }

// The type in which an operator such as `exp` or true division gives its result.
inline DType floating_type(DType type) { return is_floating(type) ? type : DType::Float32; }
// The type in which PyTorch holds the scalar arguments of a computation in `type`.
inline DType scalar_type(DType type) { return type == DType::Float64 ? type : DType::Float32; }

// A contiguous, wide tensor declared as `dtype`, which may be the operand itself. It is rounded if the new type is
// narrower, or the old one is of half precision.
Tensor converted(const Tensor& tensor, DType dtype);

// Plain contiguous elements to compute on: doubles for a floating `dtype`, and otherwise int64.
Tensor computable(const Tensor& tensor, DType dtype);
inline Tensor computable(const Tensor& tensor) { return computable(tensor, tensor.dtype()); }
// Room for such elements; `finished` then gives an integer result its declared type.
Tensor workspace(DType dtype, Shape shape);
Tensor finished(const Tensor& computed, DType dtype);

// A tensor of one value, rounded to its type.
Tensor filled(DType dtype, Shape shape, Scalar value);

}  // namespace circlet::aten

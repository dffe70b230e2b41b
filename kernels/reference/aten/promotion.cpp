#include "kernels/reference/aten/promotion.h"

#include <algorithm>
#include <array>
#include <optional>

namespace circlet::aten {
namespace {

int category(DType type) { return is_floating(type) ? 2 : static_cast<int>(is_integer(type)); }

}  // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (is_floating(a)) return byte_width(a) == byte_width(b) ? DType::Float32 : std::max(a, b);
  for (const DType type : {DType::Int16, DType::Int32}) {
    const auto holds = [&](DType other) {
      return lowest_integer(type) <= lowest_integer(other) && highest_integer(type) >= highest_integer(other);
    };
    if (holds(a) && holds(b)) return type;
  }
  return DType::Int64;
}

DType result_type(std::span<const Term> terms) {
  // Tensors with axes, then tensors of rank 0, then numbers. A later class counts only with a higher category.
  std::array<std::optional<DType>, 3> classes;
  for (const Term& term : terms) {
    const DType own = term.is_number && is_floating(term.tensor.dtype()) ? DType::Float32 : term.tensor.dtype();
    std::optional<DType>& joint = classes[term.is_number ? 2 : term.tensor.rank() == 0 ? 1 : 0];
    joint = joint ? promote_types(*joint, own) : own;
  }
  std::optional<DType> result;
  for (const std::optional<DType>& type : classes) {
    if (type && (!result || category(*type) > category(*result))) result = type;
  }
  return result.value_or(DType::Float32);
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor.widened();
  if (!is_floating(dtype)) return tensor.cast(dtype);
  Tensor result = Tensor::wide_uninitialized(dtype, tensor.shape());
  // A half-precision value that leaves its type takes its rounding along, which is far above the wider type's noise.
  result.assign(byte_width(tensor.dtype()) == 2 ? tensor.narrowed() : tensor);
  const bool widens = is_floating(tensor.dtype()) && byte_width(dtype) > byte_width(tensor.dtype());
  if (!widens) result.round_to_declared();
  return result;
}

Tensor computable(const Tensor& tensor, DType dtype) {
  if (is_floating(dtype)) return converted(tensor, dtype);
  return (tensor.dtype() == dtype ? tensor : converted(tensor, dtype)).cast(DType::Int64);
}

Tensor workspace(DType dtype, Shape shape) {
  return Tensor::wide_uninitialized(is_floating(dtype) ? dtype : DType::Int64, std::move(shape));
}

Tensor finished(const Tensor& computed, DType dtype) { return is_floating(dtype) ? computed : computed.cast(dtype); }

Tensor filled(DType dtype, Shape shape, Scalar value) {
  Shape strides(shape.size(), 0);
  Tensor result = Tensor::wide_uninitialized(dtype, shape);
  result.assign(Tensor::full(dtype, {}, value).widened().view(std::move(shape), std::move(strides), 0));
  return result;
}

}  // namespace circlet::aten

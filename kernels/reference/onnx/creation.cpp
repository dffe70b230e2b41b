// Operators that make a tensor from sizes, or sizes from a tensor.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

Shape reported_sizes(const Arguments& args) {
  const auto bound = [&](const char* name, Whole fallback) {
    const Whole given = args.integer(name, fallback);
    return static_cast<int>(std::clamp<Whole>(given < 0 ? given + args.rank() : given, 0, args.rank()));
  };
  return part_of(args.shape(), bound("start", 0), std::max(bound("start", 0), bound("end", args.rank())));
}

// These two also serve while types are inferred, so they mark the sizes that are open.
Whole marked(Whole size) { return is_open(size) ? mark_of(size) : size; }

Tensor shape(const Arguments& args) {
  Shape sizes = reported_sizes(args);
  std::transform(sizes.begin(), sizes.end(), sizes.begin(), marked);
  return Tensor::of_integers(DType::Int64, {std::ssize(sizes)}, sizes);
}

Tensor size(const Arguments& args) { return Tensor::of_integers(DType::Int64, {}, {marked(product(args.shape()))}); }

TensorType filled_type(const Arguments& args) {
  require(args.has(1) == args.has_attribute("value"), "its value must be a tensor attribute");
  return {args.has(1) ? args.dtype(1) : DType::Float32, args.sizes(0)};
}

Tensor filled(const Arguments& args) {
  const Scalar value = args.has(1) ? args.scalar(1) : Scalar::real(0);
  return Tensor::full(args.result().dtype, args.result().shape, value).widened();
}

TensorType range_type(const Arguments& args) {
  args.require_same_dtype({0, 1, 2});
  if (!args.knows(0) || !args.knows(2)) return {args.dtype(), {kDynamic}};
  const double start = args.scalar(0).as_real(), step = args.scalar(2).as_real();
  if (!args.knows(1)) {
    const bool counts_a_size = start == 0 && step == 1 && args.fact(1).is_partial;
    return {args.dtype(), {counts_a_size ? args.size(1) : kDynamic}};
  }
  // The span is rounded to the operands' type, as runtimes do, and a rounding can change the count.
  const auto declared = [&](double value) { return is_floating(args.dtype()) ? round_to(args.dtype(), value) : value; };
  const double count = std::ceil(declared(declared(args.scalar(1).as_real()) - declared(start)) / declared(step));
  if (step == 0 || !(count < 0x1p53)) fail(ErrorKind::Undefined, "the range has no end");
  return {args.dtype(), {static_cast<Whole>(std::max(count, 0.0))}};
}

Tensor range(const Arguments& args) {
  const Scalar start = args.scalar(0), step = args.scalar(2);
  Tensor result = Tensor::wide(args.dtype(), args.result().shape);
  for (Whole i = 0; i < result.size(); ++i) {
    result.set(i, start.is_real()
                      ? Scalar::real(start.as_real() + static_cast<double>(i) * step.as_real())
                      : Scalar::integer(wrapping_sum(start.as_integer(), wrapping_product(i, step.as_integer()))));
  }
  return result;
}

TensorType eye_type(const Arguments& args) {
  args.require_rank(0, 2, 2);
  return {dtype_of_code(args.integer("dtype", code_of_dtype(args.dtype()))), args.shape()};
}

Tensor eye(const Arguments& args) {
  const Whole diagonal = args.integer("k", 0), columns = args.shape()[1];
  Tensor result = Tensor::wide(args.result().dtype, args.shape());
  for (Whole i = 0; i < result.size(); ++i) result.set_integer(i, i % columns - i / columns == diagonal ? 1 : 0);
  return result;
}

}  // namespace

void add_creation(Operators& table) {
  using enum Numerics;
  table["Shape"] = {1,
                    "start end",
                    {Exact, Form::ReadsShape},
                    [](const Arguments& args) {
                      return TensorType{DType::Int64, {std::ssize(reported_sizes(args))}};
                    },
                    shape};
  table["Size"] = {1,
                   "",
                   {Exact, Form::ReadsShape},
                   [](const Arguments&) {
                     return TensorType{DType::Int64, {}};
                   },
                   size};
  table["EyeLike"] = {1, "dtype k", {Exact, Form::ReadsShape}, eye_type, eye};
  table["ConstantOfShape"] = {2, "value", Moves, filled_type, filled};
  table["Range"] = {3, "", Rounds, range_type, range};
}

}  // namespace circlet::onnx

// Operators between reals and the integers of a grid.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

void check_grid(const Arguments& args) {
  args.require_floating(1);
  const Whole block = args.integer("block_size", 0);
  require(block >= 0 && block <= INT32_MAX, "its block size is {}", block);
  require(!args.has(2) || may_equal({product(args.shape(1))}, {product(args.shape(2))}),
          "it needs a zero point for each scale");
  if (block > 0) {
    const Whole size = args.shape()[args.axis(1)];
    args.require_shape(1, with_size(args.shape(), args.axis(1), is_open(size) ? kDynamic : (size + block - 1) / block));
  } else if (args.rank(1) == 1 && !may_equal(args.shape(1), {1})) {
    args.require_shape(1, {args.shape()[args.axis(1)]});
  } else if (args.rank(1) > 1) {
    require_broadcasts_to(args.shape(1), args.shape());
  }
}

// The scales or zero points, shaped to broadcast against the tensor.
Tensor spread(const Arguments& args, std::size_t slot) {
  if (!args.has(slot)) return number(0);
  if (args[slot].size() == 1) return args[slot].reshaped({});
  const Tensor given = args[slot].reshaped(args.shape(1));
  const Whole block = args.integer("block_size", 0);
  if (block == 0) return given.rank() == 1 ? along_axis(given, args.axis(1), args.rank()) : given;
  Tensor blocks = Tensor::uninitialized(DType::Int64, {args.shape()[args.axis(1)]});
  for (Whole i = 0; i < blocks.size(); ++i) wholes_of(blocks)[i] = i / block;
  return gathered(given, args.axis(1), blocks);
}

// The quotient is rounded to its type first, as the specification has it, which decides the ties.
Tensor quantized(const Tensor& x, const Tensor& scales, const Tensor& zero_points, DType precision, DType stored) {
  const auto lowest = static_cast<double>(lowest_integer(stored)),
             highest = static_cast<double>(highest_integer(stored));
  const Tensor steps =
      zip(x, scales, [=](double value, double scale) { return std::nearbyint(round_to(precision, value / scale)); });
  return zip(steps, zero_points, [=](double step, double zero) { return std::clamp(step + zero, lowest, highest); });
}

DType dtype_or(const Arguments& args, std::string_view attribute, DType fallback) {
  return args.integer(attribute, 0) == 0 ? fallback : dtype_of_code(args.integer(attribute));
}

TensorType quantize_type(const Arguments& args) {
  check_grid(args);
  const DType stored = dtype_or(args, "output_dtype", args.has(2) ? args.dtype(2) : DType::UInt8);
  require(is_integer(stored) && (!args.has(2) || args.dtype(2) == stored) &&
              is_floating(dtype_or(args, "precision", args.dtype(1))),
          "its output_dtype, precision or zero point has the wrong type");
  return {stored, args.shape()};
}

Tensor quantize(const Arguments& args) {
  return quantized(args[0], spread(args, 1), spread(args, 2), dtype_or(args, "precision", args.dtype(1)),
                   args.result().dtype);
}

TensorType dequantize_type(const Arguments& args) {
  check_grid(args);
  require(is_integer(args.dtype()), "it takes integers, not {}", dtype_name(args.dtype()));
  args.require_same_dtype({0, 2});
  return {dtype_or(args, "output_dtype", args.dtype(1)), args.shape()};
}

Tensor dequantize(const Arguments& args) { return (args[0] - spread(args, 2)) * spread(args, 1); }

Types dynamic_types(const Arguments& args) {
  require(args.dtype() == DType::Float32, "it takes float32, not {}", dtype_name(args.dtype()));
  return {{DType::UInt8, args.shape()}, {DType::Float32, {}}, {DType::UInt8, {}}};
}

// The grid spans the elements and zero. For all zeros any scale serves, and ONNX Runtime takes 1.
Tensors quantize_dynamically(const Arguments& args) {
  double low = 0, high = 0;
  for (const double x : args[0].to_reals()) {
    low = std::min(low, x);
    high = std::max(high, x);
  }
  const Tensor scale = number(low == high ? 1 : round_to(DType::Float32, round_to(DType::Float32, high - low) / 255));
  const Tensor zero_point = quantized(number(-low), scale, number(0), DType::Float32, DType::UInt8);
  return {quantized(args[0], scale, zero_point, DType::Float32, DType::UInt8), scale, zero_point};
}

}  // namespace

void add_quantization(Operators& table) {
  using enum Numerics;
  table["QuantizeLinear"] = {3, "axis block_size output_dtype precision saturate", RoundsThenSteps, quantize_type,
                             quantize};
  table["DequantizeLinear"] = {3, "axis block_size output_dtype", Rounds, dequantize_type, dequantize};
  table["DynamicQuantizeLinear"] = {1, "", RoundsThenSteps, dynamic_types, quantize_dynamically};
}

}  // namespace circlet::onnx

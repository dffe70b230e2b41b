// Circle's operators on quantized tensors. Each factor is derived in float64, as LiteRT's kernels derive it.

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "kernels/fast/integer_elementwise.h"
#include "kernels/plan/grid.h"
#include "kernels/plan/layout.h"
#include "runtime/ir/circle_operator.h"

namespace circlet::plan {
namespace {

// The result's grid, narrowed to the fused activation.
Grid result_grid(const CircleNode& n) {
  Grid grid(n, n.node.outputs[0]);
  const fast::Stored whole = grid.stored;
  const auto nearest = [&](float real) {
    return static_cast<std::int32_t>(
        std::clamp<double>(double{std::round(real / grid.scale)} + whole.zero_point, whole.low, whole.high));
  };
  grid.stored.low = nearest(n.activation().low);
  grid.stored.high = nearest(n.activation().high);
  return grid;
}

double usable(double factor, double limit = 0x1p29) {
  expect(factor > 0 && factor < limit);
  return factor;
}

std::vector<std::int64_t> bias_of(const CircleNode& n, std::int64_t outputs, std::int64_t limit) {
  if (n[2] == kNoValue) return std::vector<std::int64_t>(static_cast<std::size_t>(outputs));
  expect(is_integer(n.t.content(n[2]).dtype()));
  std::vector<std::int64_t> bias = n.integers(2);
  for (const std::int64_t entry : bias) expect(entry > -limit && entry < limit);
  return bias;
}

Operation product(const CircleNode& n) {
  const bool connected = n.node.op == "FULLY_CONNECTED";
  const bool depthwise = n.node.op == "DEPTHWISE_CONV_2D";
  Operation operation = connected
                            ? n.t.shape_linear(n[0], n[1], n[2])
                            : n.t.shape_convolution(n[0], n[1], n[2], n.sliding("h"), n.sliding("w"), false, depthwise);
  const std::int64_t outputs = operation.type.shape.back();
  const std::int64_t depth = n.t.content(n[1]).size() / outputs;
  fast::Window window;
  if (connected) {
    window.columns.input = window.columns.output = operation.type.shape[0];
    window.channels = depth;
    expect(n.name("weights_format", "DEFAULT") == "DEFAULT" &&
           element_count(n.t.ruled_shape(0)) == element_count(operation.type.shape));
    operation.type.shape = n.t.ruled_shape(0);
  } else {
    window = operation.as<Convolve>()->window;
    expect((depthwise && outputs == window.channels) || operation.as<Convolve>()->groups == 1);
  }

  const Grid in(n, n[0]);
  const Grid out = result_grid(n);
  const bool wide = in.dtype == DType::Int16;
  const Value& weights = quantized_value(n, n[1]);
  const Quantization& scales = *weights.quantization;
  expect(byte_width(in.dtype) == byte_width(out.dtype) && (!wide || in.stored.zero_point == 0));
  expect(scales.scales.size() == 1 || std::ssize(scales.scales) == outputs);
  // Sums stay exact in float64, and those of an 8-bit FULLY_CONNECTED within 32 bits.
  const bool narrow_sums = connected && !wide;
  expect(narrow_sums ? depth <= 16384 && byte_width(weights.type.dtype) == 1 : depth <= (1 << 20));

  IntegerConvolve work{.layer = {window, in.stored, out.stored}, .depthwise = depthwise};
  work.layer.bias = bias_of(n, outputs, narrow_sums ? INT32_MAX - depth * 255 * 255 : std::int64_t{1} << 50);
  work.layer.rounding = connected ? fast::Rounding::kFloat64 : wide ? fast::Rounding::kOnce : fast::Rounding::kTwice;
  for (std::size_t o = 0; o < work.layer.bias.size(); ++o) {
    const float scale = scales.scales[o % scales.scales.size()];
    work.layer.factors.push_back(usable(double{in.scale} * scale / out.scale, wide ? 0x1p13 : 0x1p29));
    work.weight_zero_points.push_back(scales.zero_points[o % scales.scales.size()]);
    expect(weights.type.dtype != DType::Int16 || work.weight_zero_points.back() == 0);
  }
  return {std::move(work), {n[0], n[1]}, {out.dtype, operation.type.shape}};
}

Operation matrix_product(const CircleNode& n) {
  const Grid left(n, n[0]);
  const Grid right(n, n[1]);
  const Grid out = result_grid(n);
  Operation operation = n.t.shape_product(n[0], n[1], n.flag("adjoint_lhs"), n.flag("adjoint_rhs"));
  const bool wide = out.dtype == DType::Int16;
  expect(left.dtype == out.dtype && right.dtype == out.dtype);
  expect(!wide || (left.stored.zero_point == 0 && right.stored.zero_point == 0));
  const Shape from = n.t.shape(n[0]);
  expect(from[from.size() - (n.flag("adjoint_lhs") ? 2 : 1)] <= (1 << 15));  // Sums stay within 32 bits, or 47.
  const double factor = usable(double{left.scale} * right.scale / out.scale, wide ? 0x1p13 : 0x1p29);
  operation.work = IntegerMatrixProduct{*operation.as<MatrixProduct>(), left.stored, right.stored, out.stored, factor};
  return operation;
}

Operation arithmetic(const CircleNode& n, fast::Binary operation) {
  const Grid left(n, n[0]);
  const Grid right(n, n[1]);
  const Grid out = result_grid(n);
  expect(left.dtype == out.dtype && right.dtype == out.dtype);
  fast::IntegerBinary binary{operation, left.stored, right.stored, out.stored};
  if (operation == fast::Binary::kMultiply) {
    binary.out_factor = fast::to_fixed_point(usable(double{left.scale} * right.scale / out.scale));
  } else {
    // int16 scales that are powers of two have a rounding of their own, which is left to the reference.
    const auto is_power = [](float scale) { return std::fabs(std::remainder(std::log2(scale), 1.0F)) < 2e-3F; };
    expect(out.dtype != DType::Int16 || !is_power(left.scale) || !is_power(right.scale) || !is_power(out.scale));
    const double common = 2 * double{std::max(left.scale, right.scale)};
    binary.headroom = out.dtype == DType::Int16 ? 15 : 20;
    binary.left_factor = fast::to_fixed_point(usable(left.scale / common));
    binary.right_factor = fast::to_fixed_point(usable(right.scale / common));
    binary.out_factor = fast::to_fixed_point(usable(std::ldexp(common, -binary.headroom) / out.scale));
  }
  return {IntegerCombine{binary}, {n[0], n[1]}, {out.dtype, broadcast_shape(n.t.shape(n[0]), n.t.shape(n[1]))}};
}

Operation pool(const CircleNode& n, bool averages) {
  const Grid in(n, n[0]);
  const Grid out = result_grid(n);
  expect(in.dtype == out.dtype && in.scale == out.scale && in.stored.zero_point == out.stored.zero_point &&
         (averages || n.name("fused_activation_function", "NONE") == "NONE"));
  Operation operation = n.t.pool(fast::Pooling::kMaximum, n[0], n.sliding("h", n.integer("filter_height")),
                                 n.sliding("w", n.integer("filter_width")), false);
  const fast::Window window = operation.as<Pool>()->window;
  expect(!averages || (window.rows.size < 128 && window.columns.size < 128));  // Sums stay within 32 bits.
  operation.work = IntegerPool{window, out.stored, averages};
  return operation;
}

// Over neighbouring axes. A mean's division goes into the factor's mantissa.
Operation sum_or_mean(const CircleNode& n) {
  const Grid in(n, n[0]);
  const Grid out = result_grid(n);
  const Shape from = n.t.shape(n[0]);
  std::set<std::size_t> axes;
  for (const std::int64_t axis : n.integers(1)) axes.insert(n.t.axis(axis, from.size()));
  expect(in.dtype == out.dtype && !axes.empty() && *axes.rbegin() - *axes.begin() + 1 == axes.size());
  const std::size_t first = *axes.begin(), end = *axes.rbegin() + 1;
  const std::int64_t count = plan::product(from, first, end), divisor = n.node.op == "MEAN" ? count : 1;
  fast::FixedPoint factor = fast::to_fixed_point(usable(double{in.scale} / out.scale));
  const int shift = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(divisor))) - 1;
  const int exponent = factor.left - factor.right - shift;
  expect(count < (1 << (in.dtype == DType::Int16 ? 15 : 23)) && exponent >= -31);
  factor = {static_cast<std::int32_t>((std::int64_t{factor.mantissa} << shift) / divisor), std::max(exponent, 0),
            std::max(-exponent, 0)};
  const IntegerSum sum{
      plan::product(from, 0, first), count, plan::product(from, end, from.size()), in.stored, out.stored, factor};
  return {sum, {n[0]}, {out.dtype, n.t.ruled_shape(0)}};
}

// To a grid that spans its type, which LiteRT computes in fixed point.
Operation softmax(const CircleNode& n) {
  const Grid in(n, n[0]), out(n, n.node.outputs[0]);
  const double step = double{in.scale} * n.real("beta"), span = (out.stored.high - out.stored.low + 1.0) * out.scale;
  expect(byte_width(in.dtype) == 1 && (out.dtype == in.dtype || out.dtype == DType::Int16));
  expect(step > 0x1p-26 && step < 0x1p20 && out.stored.zero_point == out.stored.low && std::fabs(span - 1) < 9e-4);
  expect(!n.t.shape(n[0]).empty());
  return {IntegerSoftmax{in.stored, step, out.stored}, {n[0]}, {out.dtype, n.t.shape(n[0])}};
}

// For int16 data, which has too many values for a table to pay.
Operation requantize(const CircleNode& n) {
  const Grid in(n, n[0]);
  const Value& out = n.result();
  expect(is_quantized(out) && out.quantization->scales.size() == 1 && out.quantization->zero_points.size() == 1);
  const std::int64_t zero = out.quantization->zero_points[0];
  const DType dtype = out.type.dtype;
  expect((byte_width(dtype) == 1 || dtype == DType::Int16 || dtype == DType::Int32) && zero == wrap_to(dtype, zero));
  const double factor = usable(double{in.scale} / out.quantization->scales[0], 0x1p14);
  return {Requantize{in.stored, fast::to_fixed_point(factor), zero}, {n[0]}, {dtype, n.t.shape(n[0])}};
}

// A function of one element, as what its reference gives for every value of the operand. So only the look-up is
// independent of the reference; the table is pinned by LiteRT's recorded results.
Operation tabulated(const CircleNode& n) {
  const Grid in(n, n[0]);
  const std::int64_t entries = std::int64_t{in.stored.high} - in.stored.low + 1;
  const auto& result = n.result().quantization;
  expect(n.node.inputs.size() == 1 && (!result || result->scales.size() <= 1));
  Tensor keys = Tensor::uninitialized(in.dtype, {entries});
  for (std::int64_t bits = 0; bits < entries; ++bits) keys.set_integer(bits, wrap_to(in.dtype, bits));
  Call call(n.t.program().graph(), n.node, {keys});
  const Tensor table = n.t.program().kernels->at(n.node.op).run(call).at(0).narrowed();
  expect(table.size() == entries && byte_width(table.dtype()) <= 4);
  return {LookUp{}, {n[0], n.t.constant(table)}, {table.dtype(), n.t.shape(n[0])}};
}

}  // namespace

Operation from_quantized(const CircleNode& n) {
  const std::string& op = n.node.op;
  if (op == "CONV_2D" || op == "DEPTHWISE_CONV_2D" || op == "FULLY_CONNECTED") return product(n);
  if (op == "ADD") return arithmetic(n, fast::Binary::kAdd);
  if (op == "SUB") return arithmetic(n, fast::Binary::kSubtract);
  if (op == "MUL") return arithmetic(n, fast::Binary::kMultiply);
  if (op == "BATCH_MATMUL") return matrix_product(n);
  if (op == "MEAN" || op == "SUM") return sum_or_mean(n);
  if (op == "SOFTMAX") return softmax(n);
  if (op == "MAX_POOL_2D" || op == "AVERAGE_POOL_2D") return pool(n, op == "AVERAGE_POOL_2D");
  if (op == "QUANTIZE" && n.t.type(n[0]).dtype == DType::Float32) {
    const Grid out = result_grid(n);
    return {Quantize{out.scale, out.stored}, {n[0]}, {out.dtype, n.t.shape(n[0])}};
  }
  if (op == "QUANTIZE" && n.t.type(n[0]).dtype == DType::Int16) return requantize(n);
  expect(is_in(Family::Unary, n.node));
  return tabulated(n);
}

}  // namespace circlet::plan

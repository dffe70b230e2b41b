// Arithmetic, logic, activations and quantization.
#include <algorithm>
#include <cctype>

#include "converter/expression/special.h"
#include "converter/onnx/idioms.h"
#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

// For a function that ATen has under the same name, in small letters.
Expr as_in_aten(Arguments& args) {
  std::string name = args.node().op;
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower_as("aten." + name + ".default", {{"self", computed(args)}}, {})[0];
}

Expr pairwise(Arguments& args, std::string_view op) {
  return lower_as(args, op, {{"self", computed(args, 0)}, {"other", computed(args, 1)}}, {})[0];
}

Expr folded(Arguments& args, const char* op) {
  Expr total = computed(args);
  for (std::size_t slot = 1; slot < args.node().inputs.size(); ++slot) total = binary(op, total, computed(args, slot));
  return total;
}

// The result has the base's type. Where the exponent is of another kind, float64 holds both.
Expr raise(Arguments& args) {
  const Expr base = computed(args, 0), exponent = computed(args, 1);
  const DType dtype = !is_floating(base.dtype()) && is_floating(exponent.dtype()) ? DType::Float64 : base.dtype();
  const bool is_number = exponent.is_constant() && element_count(exponent.shape()) == 1;
  const Expr result = lower_as(
      "aten.pow.Tensor_Tensor",
      {{"self", cast(base, dtype)}, {"exponent", cast(is_number ? reshape(exponent, {}) : exponent, dtype)}}, {})[0];
  return with_rank(result, exponent.rank());
}

Expr clip(Arguments& args) {
  const Expr x = computed(args);
  const auto bound = [&](std::size_t slot, const char* name, double sign) {
    if (has(args, slot)) return reshape(computed(args, slot), {});
    if (!is_floating(x.dtype())) return sign < 0 ? lowest_like(x) : highest_like(x);
    return Term(args.real_or(name, sign * highest_real(args.result().dtype))).like(x);
  };
  return clamp(x, bound(1, "min", -1), bound(2, "max", 1));
}

Expr convert_type(Arguments& args) {
  args.ignore({"to", "saturate", "round_mode"});  // the result's type stands for them
  return given(args);
}

Expr is_infinity(Arguments& args) {
  const Expr x = computed(args);
  const bool below = integer(args, "detect_negative", 1) != 0, above = integer(args, "detect_positive", 1) != 0;
  if (below == above) return above ? is_infinite(x) : x < x;
  return equal(x, above ? kInfinity : -kInfinity);
}

Expr exponential_unit(Arguments& args, double alpha, double scale) {
  return lower_as("aten.elu.default", {{"self", computed(args)}}, {{"alpha", alpha}, {"scale", scale}})[0];
}

Expr parametric_relu(Arguments& args) {
  const Expr x = computed(args, 0), slopes = computed(args, 1);
  return is_floating(x.dtype()) && x.rank() > 0 ? binary("PRELU", x, slopes) : select(x < 0, x * slopes, x);
}

Expr shrink(Arguments& args) {
  const Expr x = computed(args);
  const double bias = real(args, "bias", 0), limit = real(args, "lambd", 0.5F);
  return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
}

// The scales or zero points, shaped to broadcast against the tensor.
Expr spread(Arguments& args, std::size_t slot, DType dtype) {
  const std::int64_t block = integer(args, "block_size", 0);
  args.ignore({"axis"});  // one scale has no use for it
  if (!has(args, slot)) return args.builder().integer(dtype, 0);
  const Expr x = given(args), own = cast(given(args, slot), dtype);
  if (product(own.sizes()).is(1)) return reshape(own, {});
  const Expr grid = reshape(own, given(args, 1).sizes());
  if (block == 0) return grid.rank() == 1 ? along_axis(grid, axis_of(args, 1), x.rank()) : grid;
  return gather(grid, axis_of(args, 1), floor_div(iota(args.builder(), x.size(axis_of(args, 1))), block));
}

Expr steps_of(Expr x, Expr scale, Expr zero_point, DType stored) {
  return clamp(round_even(x / scale) + zero_point, lowest_integer(stored), highest_integer(stored));
}

Expr quantize_linear(Arguments& args) {
  args.ignore({"output_dtype", "saturate"});
  if (given(args, 1).dtype() != DType::Float32)
    refuse("a scale of {} is not supported", dtype_name(given(args, 1).dtype()));
  return steps_of(cast(given(args), DType::Float32), spread(args, 1, DType::Float32), spread(args, 2, DType::Float32),
                  args.result().dtype);
}

// Weights stay quantized where Circle can hold their grid.
Expr dequantize_linear(Arguments& args) {
  args.ignore({"output_dtype"});
  const Expr stored = given(args), scales = spread(args, 1, DType::Float32),
             zero_points = spread(args, 2, DType::Float32);
  const bool is_circle_type =
      stored.dtype() == DType::Int8 || stored.dtype() == DType::UInt8 || stored.dtype() == DType::Int16;
  if (!stored.is_constant() || !is_circle_type || given(args, 1).rank() > 1 || integer(args, "block_size", 0) != 0) {
    return (cast(stored, DType::Float32) - zero_points) * scales;
  }
  Attributes literals{{"quant_min", lowest_integer(stored.dtype())},
                      {"quant_max", highest_integer(stored.dtype())},
                      {"dtype", stored.dtype()}};
  const std::vector<TensorType> types{{DType::Float32, stored.shape()}};
  if (scales.rank() == 0) {
    return lower_as(args, "quantized_decomposed.dequantize_per_tensor.tensor",
                    {{"input", stored}, {"scale", scales}, {"zero_point", zero_points}}, literals, types)[0];
  }
  literals.set("axis", axis_of(args, 1));
  return lower_as(args, "quantized_decomposed.dequantize_per_channel.default",
                  {{"input", stored}, {"scales", scales}, {"zero_points", has(args, 2) ? zero_points : Expr()}},
                  literals, types)[0];
}

Expr through_grid(Arguments& args) {
  const DType stored = given(args, 2).dtype();
  return lower_as("aten.fake_quantize_per_tensor_affine.tensor_qparams",
                  {{"self", given(args)}, {"scale", given(args, 1)}, {"zero_point", given(args, 2)}},
                  {{"quant_min", lowest_integer(stored)}, {"quant_max", highest_integer(stored)}})[0];
}

Exprs quantize_dynamically(Arguments& args) {
  const Expr x = given(args);
  const Expr low = minimum(amin(flatten(x), {0}), 0), high = relu(amax(flatten(x), {0}));
  const Expr scale = select(equal(low, high), 1, (high - low) / 255);
  const Expr zero_point = steps_of(-low, scale, zero_like(x), DType::UInt8);
  return {steps_of(x, scale, zero_point, DType::UInt8), scale, zero_point};
}

void add_arithmetic_operators(Lowerings& table) {
  table.add("Add Sum", [](Arguments& a) { return folded(a, "ADD"); });
  table.add("Mean", [](Arguments& a) { return folded(a, "ADD") / std::ssize(a.node().inputs); });
  table.add("Sub", [](Arguments& a) { return folded(a, "SUB"); });
  table.add("Mul", [](Arguments& a) { return folded(a, "MUL"); });
  table.add("Div", [](Arguments& a) { return folded(a, "DIV"); });
  table.add("Max", [](Arguments& a) { return folded(a, "MAXIMUM"); });
  table.add("Min", [](Arguments& a) { return folded(a, "MINIMUM"); });
  table.add("Mod",
            [](Arguments& a) { return pairwise(a, a.flag("fmod") ? "aten.fmod.Tensor" : "aten.remainder.Tensor"); });
  table.add("Pow", raise);
  table.add("Clip", clip);
  table.add("Cast CastLike", convert_type);
}

void add_logical_operators(Lowerings& table) {
  table.add("Equal", [](Arguments& a) { return folded(a, "EQUAL"); });
  table.add("Less", [](Arguments& a) { return folded(a, "LESS"); });
  table.add("LessOrEqual", [](Arguments& a) { return folded(a, "LESS_EQUAL"); });
  table.add("Greater", [](Arguments& a) { return folded(a, "GREATER"); });
  table.add("GreaterOrEqual", [](Arguments& a) { return folded(a, "GREATER_EQUAL"); });
  table.add("And", [](Arguments& a) { return given(a, 0) & given(a, 1); });
  table.add("Or", [](Arguments& a) { return given(a, 0) | given(a, 1); });
  table.add("Xor", [](Arguments& a) { return folded(a, "NOT_EQUAL"); });
  table.add("Not BitwiseNot",
            [](Arguments& a) { return a.result().dtype == DType::Bool ? !given(a) : -1 - computed(a); });
  table.add("BitwiseAnd", [](Arguments& a) { return pairwise(a, "aten.bitwise_and.Tensor"); });
  table.add("BitwiseOr", [](Arguments& a) { return pairwise(a, "aten.bitwise_or.Tensor"); });
  table.add("BitwiseXor", [](Arguments& a) { return pairwise(a, "aten.bitwise_xor.Tensor"); });
  table.add("BitShift", [](Arguments& a) {
    return pairwise(
        a, text(a, "direction", "") == "LEFT" ? "aten.bitwise_left_shift.Tensor" : "aten.bitwise_right_shift.Tensor");
  });
  table.add("Where", [](Arguments& a) {
    const auto operand = a.result().dtype == DType::Bool ? given : computed;
    return select(given(a), operand(a, 1), operand(a, 2));
  });
  table.add("IsNaN", [](Arguments& a) { return is_nan(computed(a)); });
  table.add("IsInf", is_infinity);
}

void add_activation_functions(Lowerings& table) {
  table.add("Relu Sigmoid Mish HardSwish", as_in_aten);
  table.add("Softplus", [](Arguments& a) { return softplus(computed(a)); });
  table.add("Softsign", [](Arguments& a) { return computed(a) / (abs(computed(a)) + 1); });
  table.add("Swish", [](Arguments& a) { return computed(a) * sigmoid(computed(a) * real(a, "alpha", 1)); });
  table.add("HardSigmoid",
            [](Arguments& a) { return clamp(computed(a) * real(a, "alpha", 0.2F) + real(a, "beta", 0.5F), 0, 1); });
  table.add("Gelu", [](Arguments& a) {
    return a.builder().emit("GELU", {computed(a)}, {{"approximate", text(a, "approximate", "none") == "tanh"}});
  });
  table.add("LeakyRelu", [](Arguments& a) {
    return lower_as("aten.leaky_relu.default", {{"self", computed(a)}},
                    {{"negative_slope", real(a, "alpha", 0.01F)}})[0];
  });
  table.add("PRelu", parametric_relu);
  table.add("Elu", [](Arguments& a) { return exponential_unit(a, real(a, "alpha", 1), 1); });
  table.add("Selu", [](Arguments& a) {
    return exponential_unit(a, real(a, "alpha", 1.67326319F), real(a, "gamma", 1.05070102F));
  });
  table.add("Celu", [](Arguments& a) {
    return lower_as("aten.celu.default", {{"self", computed(a)}}, {{"alpha", real(a, "alpha", 1)}})[0];
  });
  table.add("ThresholdedRelu", [](Arguments& a) { return select(computed(a) > real(a, "alpha", 1), computed(a), 0); });
  table.add("Shrink", shrink);
}

}  // namespace

void add_elementwise(Lowerings& table) {
  add_arithmetic_operators(table);
  add_logical_operators(table);
  add_activation_functions(table);
  table.add("Abs Neg Sign Ceil Floor Round Reciprocal Sqrt Exp Log Erf", as_in_aten);
  table.add("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", as_in_aten);
  table.add("QuantizeLinear", quantize_linear);
  table.add("DequantizeLinear", dequantize_linear);
  table.add(kThroughGrid, through_grid);
  table.add("DynamicQuantizeLinear", quantize_dynamically);
}

}  // namespace circlet::converter::from_onnx

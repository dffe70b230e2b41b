// Elementwise operators of several operands: arithmetic, comparisons, logic and bits.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;
using OfReals = double (*)(double, double);
using OfWholes = Whole (*)(Whole, Whole);

TensorType broadcast_all(const Arguments& args) {
  Shape shape = args.shape();
  for (std::size_t slot = 1; slot < args.count(); ++slot) {
    args.require_same_dtype({0, slot});
    shape = broadcast_shapes(shape, args.shape(slot));
  }
  return {args.dtype(), shape};
}

TensorType of_two(const Arguments& args) {
  args.fact(1);
  return broadcast_all(args);
}

TensorType of_two_numbers(const Arguments& args) {
  require(args.dtype() != DType::Bool, "it takes numbers, not bools");
  return of_two(args);
}

TensorType of_two_integers(const Arguments& args) {
  require(!is_floating(args.dtype()), "it takes no {}", dtype_name(args.dtype()));
  return of_two(args);
}

TensorType of_two_bools(const Arguments& args) {
  require(args.dtype() == DType::Bool, "it takes bools, not {}", dtype_name(args.dtype()));
  return of_two(args);
}

TensorType comparison(const Arguments& args) { return {DType::Bool, of_two(args).shape}; }

// Folds the operands from the left.
Compute combining(OfReals of_reals, OfWholes of_wholes) {
  return [=](const Arguments& args) {
    Tensor total = args.count() == 1 ? args[0].widened().clone() : args[0];
    for (std::size_t slot = 1; slot < args.count(); ++slot) {
      total = is_floating(args.dtype()) ? zip(total, args[slot], of_reals) : zip_integers(total, args[slot], of_wholes);
    }
    return total;
  };
}

template <typename Function>
Compute applying() {
  return combining([](double a, double b) -> double { return Function()(a, b); },
                   [](Whole a, Whole b) -> Whole { return Function()(a, b); });
}

void require_divisor(Whole divisor) {
  if (divisor == 0) fail(ErrorKind::Undefined, "an integer is divided by zero");
}

Whole quotient(Whole a, Whole b) {
  require_divisor(b);
  return b == -1 ? wrapping_difference(0, a) : a / b;
}

Tensor modulus(const Arguments& args) {
  const bool follows_dividend = args.flag("fmod");
  if (is_floating(args.dtype())) return zip(args[0], args[1], [](double a, double b) { return std::fmod(a, b); });
  return zip_integers(args[0], args[1], [=](Whole a, Whole b) {
    require_divisor(b);
    const Whole rest = b == -1 ? 0 : a % b;
    return follows_dividend || rest == 0 || (rest < 0) == (b < 0) ? rest : rest + b;
  });
}

TensorType modulus_type(const Arguments& args) {
  require(!is_floating(args.dtype()) || args.flag("fmod"), "floating operands need fmod=1");
  return of_two_numbers(args);
}

Whole whole_power(Whole base, Whole exponent) {
  if (exponent < 0 && base == 0) fail(ErrorKind::Undefined, "the integer 0 has no negative power");
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Whole result = 1;
  for (; exponent != 0; exponent /= 2, base = wrapping_product(base, base)) {
    if (exponent % 2 != 0) result = wrapping_product(result, base);
  }
  return result;
}

Tensor power(const Arguments& args) {
  if (!is_floating(args.dtype(0)) && !is_floating(args.dtype(1))) return zip_integers(args[0], args[1], whole_power);
  return zip(args[0], args[1], [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); });
}

TensorType power_type(const Arguments& args) { return {args.dtype(), broadcast_shapes(args.shape(0), args.shape(1))}; }

double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }
double smaller(double a, double b) { return a < b || std::isnan(a) ? a : b; }
Whole larger_whole(Whole a, Whole b) { return std::max(a, b); }
Whole smaller_whole(Whole a, Whole b) { return std::min(a, b); }

TensorType clip_type(const Arguments& args) {
  args.require_same_dtype({0, 1, 2});
  for (const std::size_t slot : {1, 2}) {
    require(!args.has(slot) || may_equal({product(args.shape(slot))}, {1}), "each bound must be one number");
  }
  return args.type();
}

// An absent bound is the type's last finite value.
Tensor clip(const Arguments& args) {
  if (!is_floating(args.dtype())) {
    const Whole low = args.has(1) ? args.scalar(1).as_integer() : INT64_MIN;
    const Whole high = args.has(2) ? args.scalar(2).as_integer() : INT64_MAX;
    return zip_integers(args[0], args[0], [=](Whole x, Whole) { return std::min(std::max(x, low), high); });
  }
  const auto bound = [&](std::size_t slot, const char* name, double fallback) {
    return args.has(slot) ? args.scalar(slot).as_real() : args.node().attributes.get_or(name, fallback).real();
  };
  const double low = bound(1, "min", -highest_real(args.dtype())), high = bound(2, "max", highest_real(args.dtype()));
  return map(args[0], [=](double x) { return smaller(larger(x, low), high); });
}

Tensor shift(const Arguments& args) {
  const bool left = args.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const auto width = static_cast<Whole>(8 * byte_width(args.dtype()));
  return zip_integers(args[0], args[1], [=](Whole x, Whole count) {
    if (count >= width) fail(ErrorKind::Undefined, "{} bits are shifted by {}", width, count);
    return left ? x << count : x >> count;
  });
}

TensorType shift_type(const Arguments& args) {
  require(is_integer(args.dtype()) && lowest_integer(args.dtype()) == 0, "it takes unsigned integers");
  require(args.has_attribute("direction"), "it has no direction");
  return of_two(args);
}

TensorType where_type(const Arguments& args) {
  require(args.dtype() == DType::Bool, "the condition must be bool, not {}", dtype_name(args.dtype()));
  args.require_same_dtype({1, 2});
  return {args.dtype(1), broadcast_shapes(args.shape(0), broadcast_shapes(args.shape(1), args.shape(2)))};
}

template <typename T>
Tensor chosen(const Arguments& args, Tensor result) {
  const Tensor condition = broadcast_to(args[0], result.shape()).contiguous();
  const auto holds = condition.values<std::uint8_t>();
  const Elements<T> first(broadcast_to(args[1], result.shape())), second(broadcast_to(args[2], result.shape()));
  const auto out = result.mutable_values<T>();
  for (Whole i = 0; i < result.size(); ++i) out[i] = holds[i] != 0 ? first[i] : second[i];
  return result;
}

Tensor where(const Arguments& args) {
  const auto& [dtype, shape] = args.result();
  return is_floating(dtype) ? chosen<double>(args, Tensor::wide_uninitialized(dtype, shape))
                            : chosen<Whole>(args, Tensor::uninitialized(DType::Int64, shape));
}

TensorType slope_type(const Arguments& args) {
  args.require_same_dtype({0, 1});
  require_broadcasts_to(args.shape(1), args.shape(0));
  return args.type();
}

// A cast to another floating type rounds. One to the same type leaves a wide tensor as it is.
Tensor cast(const Arguments& args) {
  const DType to = args.result().dtype;
  const bool keeps_bits = to == args.dtype() || (is_floating(args.dtype()) && to == DType::Float64);
  Tensor result = Tensor::wide_uninitialized(to, args.shape());
  result.assign(keeps_bits ? args[0] : args[0].cast(to));
  return result;
}

}  // namespace

void add_arithmetic(Operators& table) {
  using enum Numerics;
  const Compute sum = combining([](double a, double b) { return a + b; }, wrapping_sum);
  table["Add"] = {2, "", {Rounds, Form::Additive}, of_two_numbers, sum};
  table["Sum"] = {kAnyNumber, "", {Rounds, Form::Additive}, broadcast_all, sum};
  table["Mean"] = {kAnyNumber, "", {Rounds, Form::Monotone}, broadcast_all, [=](const Arguments& args) {
                     return sum(args)[0] / number(static_cast<double>(args.count()));
                   }};
  table["Sub"] = {2,
                  "",
                  {Rounds, Form::Additive},
                  of_two_numbers,
                  combining([](double a, double b) { return a - b; }, wrapping_difference)};
  table["Mul"] = {2,
                  "",
                  {Rounds, Form::Power},
                  of_two_numbers,
                  combining([](double a, double b) { return a * b; }, wrapping_product)};
  table["Div"] = {
      2, "", {Rounds, Form::Power}, of_two_numbers, combining([](double a, double b) { return a / b; }, quotient)};
  table["Mod"] = {2, "fmod", {RoundsThenSteps, Form::Wraps}, modulus_type, modulus};
  table["Pow"] = {2, "", {Rounds, Form::Elementwise}, power_type, power};
  table["Max"] = {kAnyNumber, "", {Exact, Form::Clamps}, broadcast_all, combining(larger, larger_whole)};
  table["Min"] = {kAnyNumber, "", {Exact, Form::Clamps}, broadcast_all, combining(smaller, smaller_whole)};
  table["Clip"] = {3, "min max", {Exact, Form::Clamps}, clip_type, clip};
  table["PRelu"] = {2,
                    "",
                    {Rounds, Form::Monotone},
                    slope_type,
                    combining([](double x, double slope) { return x < 0 ? x * slope : x; },
                              [](Whole x, Whole slope) { return x < 0 ? wrapping_product(x, slope) : x; })};
  table["Where"] = {3, "", {Exact, Form::Moves}, where_type, where};

  table["Equal"] = {2, "", {Steps, Form::Elementwise}, comparison, applying<std::equal_to<>>()};
  table["Less"] = {2, "", {Steps, Form::Monotone}, comparison, applying<std::less<>>()};
  table["LessOrEqual"] = {2, "", {Steps, Form::Monotone}, comparison, applying<std::less_equal<>>()};
  table["Greater"] = {2, "", {Steps, Form::Monotone}, comparison, applying<std::greater<>>()};
  table["GreaterOrEqual"] = {2, "", {Steps, Form::Monotone}, comparison, applying<std::greater_equal<>>()};

  const Compute both = combining(nullptr, [](Whole a, Whole b) { return a & b; });
  const Compute either = combining(nullptr, [](Whole a, Whole b) { return a | b; });
  const Compute one = combining(nullptr, [](Whole a, Whole b) { return a ^ b; });
  table["And"] = {2, "", {Exact, Form::Monotone}, of_two_bools, both};
  table["Or"] = {2, "", {Exact, Form::Monotone}, of_two_bools, either};
  table["Xor"] = {2, "", {Exact, Form::Elementwise}, of_two_bools, one};
  table["BitwiseAnd"] = {2, "", {Exact, Form::Elementwise}, of_two_integers, both};
  table["BitwiseOr"] = {2, "", {Exact, Form::Elementwise}, of_two_integers, either};
  table["BitwiseXor"] = {2, "", {Exact, Form::Elementwise}, of_two_integers, one};
  table["BitShift"] = {2, "direction", {Exact, Form::Elementwise}, shift_type, shift};

  // `saturate` and `round_mode` bear only on types of 8 bits and fewer that are not supported.
  table["Cast"] = {1,
                   "to saturate round_mode",
                   {Steps, Form::Casts},
                   [](const Arguments& args) {
                     return TensorType{dtype_of_code(args.integer("to")), args.shape()};
                   },
                   cast};
  table["CastLike"] = {2,
                       "saturate round_mode",
                       {Steps, Form::Other},
                       [](const Arguments& args) {
                         return TensorType{args.dtype(1), args.shape()};
                       },
                       cast};
}

}  // namespace circlet::onnx

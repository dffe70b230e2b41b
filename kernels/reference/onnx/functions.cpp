// Functions of one operand, and activations.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Traits kMonotone{Numerics::Rounds, Form::Monotone}, kElementwise{Numerics::Rounds, Form::Elementwise};
constexpr Traits kStaircase{Numerics::Steps, Form::Monotone};

Operator of_floats(Traits traits, double (*function)(double)) {
  return {1, "", traits, same_floating_type, [=](const Arguments& args) { return map(args[0], function); }};
}

Operator of_numbers(Traits traits, double (*of_real)(double), Whole (*of_whole)(Whole)) {
  return {1, "", traits, same_type, [=](const Arguments& args) {
            if (is_floating(args.dtype())) return map(args[0], of_real);
            return zip_integers(args[0], args[0], [=](Whole x, Whole) { return of_whole(x); });
          }};
}

struct Parameter {
  const char* name = "";
  float fallback = 0;
};

Operator activation(std::string_view attributes, Traits traits, Parameter first, Parameter second,
                    double (*function)(double, double, double)) {
  return {1, attributes, traits, same_floating_type, [=](const Arguments& args) {
            const double a = args.real(first.name, first.fallback), b = args.real(second.name, second.fallback);
            return map(args[0], [=](double x) { return function(x, a, b); });
          }};
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double hard_sigmoid(double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }
double exponential_unit(double x, double alpha, double gamma) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); }

double shrink(double x, double bias, double limit) {
  if (x < -limit) return x + bias;
  return x > limit ? x - bias : 0;
}

Tensor gelu(const Arguments& args) {
  if (args.choice("approximate", {"none", "tanh"}) == "none") {
    return map(args[0], [](double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); });
  }
  return map(args[0], [](double x) { return x * sigmoid(2 * std::sqrt(2 / pi) * (x + 0.044715 * x * x * x)); });
}

TensorType gelu_type(const Arguments& args) {
  args.choice("approximate", {"none", "tanh"});
  return same_floating_type(args);
}

TensorType test_type(const Arguments& args) { return {DType::Bool, same_floating_type(args).shape}; }

Tensor is_infinite(const Arguments& args) {
  const bool below = args.flag("detect_negative", true), above = args.flag("detect_positive", true);
  return map(args[0], [=](double x) { return std::isinf(x) && (x < 0 ? below : above); });
}

TensorType integer_type(const Arguments& args) {
  require(!is_floating(args.dtype()), "it takes no {}", dtype_name(args.dtype()));
  return args.type();
}

Tensor complement(const Arguments& args) {
  const Whole bits = args.dtype() == DType::Bool ? 1 : -1;
  return zip_integers(args[0], args[0], [=](Whole x, Whole) { return x ^ bits; });
}

void add_elementary(Operators& table) {
  using enum Numerics;
  table["Abs"] = of_numbers(Traits(Exact, Form::Monotone).within(0, kInfinity), std::fabs,
                            [](Whole x) { return x < 0 ? wrapping_difference(0, x) : x; });
  table["Neg"] = of_numbers(
      {Exact, Form::Additive}, [](double x) { return -x; }, [](Whole x) { return wrapping_difference(0, x); });
  table["Sign"] = of_numbers(
      kStaircase.within(-1, 1), [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); },
      [](Whole x) { return std::clamp<Whole>(x, -1, 1); });
  table["Ceil"] = of_floats(kStaircase, std::ceil);
  table["Floor"] = of_floats(kStaircase, std::floor);
  table["Round"] = of_floats(kStaircase, std::nearbyint);
  table["Reciprocal"] = of_floats({Rounds, Form::Power}, [](double x) { return 1 / x; });
  table["Sqrt"] = of_floats(Traits(Rounds, Form::Power).within(0, kInfinity), std::sqrt);
  table["Exp"] = of_floats(kMonotone.within(0, kInfinity), std::exp);
  table["Log"] = of_floats(kMonotone, std::log);
  table["Erf"] = of_floats(kMonotone.within(-1, 1), std::erf);
  table["Sin"] = of_floats(kElementwise.within(-1, 1), std::sin);
  table["Cos"] = of_floats(kElementwise.within(-1, 1), std::cos);
  table["Tan"] = of_floats(kElementwise, std::tan);
  table["Asin"] = of_floats(kMonotone.within(-pi / 2, pi / 2), std::asin);
  table["Acos"] = of_floats(kMonotone.within(0, pi), std::acos);
  table["Atan"] = of_floats(kMonotone.within(-pi / 2, pi / 2), std::atan);
  table["Sinh"] = of_floats(kMonotone, std::sinh);
  table["Cosh"] = of_floats(kMonotone.within(1, kInfinity), std::cosh);
  table["Tanh"] = of_floats(kMonotone.within(-1, 1), std::tanh);
  table["Asinh"] = of_floats(kMonotone, std::asinh);
  table["Acosh"] = of_floats(kMonotone.within(0, kInfinity), std::acosh);
  table["Atanh"] = of_floats(kMonotone, std::atanh);
  table["IsNaN"] = {1, "", {Exact, Form::Elementwise}, test_type, [](const Arguments& args) {
                      return map(args[0], [](double x) { return std::isnan(x); });
                    }};
  table["IsInf"] = {1, "detect_negative detect_positive", {Exact, Form::Elementwise}, test_type, is_infinite};
  table["Not"] = table["BitwiseNot"] = {1, "", {Exact, Form::Monotone}, integer_type, complement};
}

void add_activations(Operators& table) {
  using enum Numerics;
  table["Relu"] = of_numbers(
      Traits(Exact, Form::Clamps).within(0, kInfinity), [](double x) { return x < 0 ? 0 : x; },
      [](Whole x) { return std::max<Whole>(x, 0); });
  table["Sigmoid"] = of_floats(kMonotone.within(0, 1), sigmoid);
  table["Softplus"] = of_floats(kMonotone.within(0, kInfinity), softplus);
  table["Softsign"] = of_floats(kMonotone.within(-1, 1), [](double x) { return x / (1 + std::abs(x)); });
  table["Mish"] =
      of_floats(kMonotone.turning_at(-1.1924312145154952), [](double x) { return x * std::tanh(softplus(x)); });
  table["HardSwish"] =
      of_floats(kMonotone.turning_at(-1.5), [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
  table["Gelu"] = {1, "approximate", kMonotone.turning_at(-0.7517915246935645), gelu_type, gelu};
  table["Swish"] = activation("alpha", kElementwise, {"alpha", 1}, {},
                              [](double x, double alpha, double) { return x * sigmoid(alpha * x); });
  table["HardSigmoid"] =
      activation("alpha beta", kMonotone.within(0, 1), {"alpha", 0.2F}, {"beta", 0.5F}, hard_sigmoid);
  table["LeakyRelu"] = activation("alpha", kMonotone, {"alpha", 0.01F}, {},
                                  [](double x, double alpha, double) { return x < 0 ? alpha * x : x; });
  table["Elu"] = activation("alpha", kMonotone, {"alpha", 1}, {"", 1}, exponential_unit);
  table["Selu"] =
      activation("alpha gamma", kMonotone, {"alpha", 1.67326319F}, {"gamma", 1.05070102F}, exponential_unit);
  table["Celu"] = activation("alpha", kMonotone, {"alpha", 1}, {},
                             [](double x, double alpha, double) { return x > 0 ? x : alpha * std::expm1(x / alpha); });
  table["ThresholdedRelu"] = activation("alpha", {Steps, Form::Elementwise}, {"alpha", 1}, {},
                                        [](double x, double alpha, double) { return x > alpha ? x : 0; });
  table["Shrink"] =
      activation("bias lambd", {RoundsThenSteps, Form::Elementwise}, {"bias", 0}, {"lambd", 0.5F}, shrink);
}

}  // namespace

void add_functions(Operators& table) {
  add_elementary(table);
  add_activations(table);
}

}  // namespace circlet::onnx

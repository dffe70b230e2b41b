// Arithmetic on two or three operands.
#include "kernels/reference/aten/arithmetic.h"

#include <numbers>
#include <numeric>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

std::int64_t truncated_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) fail(ErrorKind::Undefined, "the integer {} is divided by zero", a);
  return b == -1 ? times(a, b) : a / b;
}

double truncated_remainder(double a, double b) { return std::fmod(a, b); }
std::int64_t truncated_remainder(std::int64_t a, std::int64_t b) {
  return minus(a, times(truncated_quotient(a, b), b));
}

template <typename T>
bool lies_across_zero(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

// first + alpha * second, or with `combine` a subtraction.
Tensor with_alpha(const Arguments& args, const Term& first, const Term& second,
                  Tensor (*combine)(const Term&, const Term&)) {
  const DType dtype = result_type({first, second});
  const Term alpha = args.term("alpha");
  if (alpha.tensor.real(0) == 1) return combine(first, second);
  return converted(combine(first.is_number ? first : converted(first.tensor, dtype), scaled(second, alpha, dtype)),
                   dtype);
}

Tensor floor_divide(const Arguments& args) {
  return zip_same(args.term(0), args.term(1), [](auto a, auto b) { return floor_quotient(a, b); });
}

Tensor division(const Arguments& args) {
  const Term a = args.term(0), b = args.term(1);
  const std::string mode = args.text("rounding_mode");
  if (mode.empty()) return divide(a, b);
  if (mode == "floor") return floor_divide(args);
  require(mode == "trunc", "'{}' is no rounding mode", printable(mode));
  const DType dtype = result_type({a, b});
  if (!is_floating(dtype)) return zip_integer(a, b, truncated_quotient);
  return zip_real(a, b, [=](double x, double y) { return std::trunc(round_to(dtype, x / y)); });
}

// PyTorch multiplies by a power of two, which can overflow where the product would not.
Tensor ldexp(const Arguments& args) {
  const double highest = highest_real(floating_type(result_type({args.term(0), args.term(1)})));
  return zip_real(args.term(0), args.term(1), [=](double a, double b) {
    const double factor = std::exp2(b);
    return a * (factor > highest ? HUGE_VAL : factor);
  });
}

Tensor pow(const Arguments& args) {
  const Term base = args.term(0), exponent = args.term(1);
  if (exponent.is_number && is_floating(base.tensor.dtype())) {
    // PyTorch computes these by other means, which differ from pow at -0 and -inf.
    const double fixed = exponent.tensor.real(0);
    if (fixed == 0.5) return map_real(base.tensor, [](double x) { return std::sqrt(x); });
    if (fixed == -0.5) return map_real(base.tensor, [](double x) { return 1 / std::sqrt(x); });
    if (fixed == 2) return map_real(base.tensor, [](double x) { return x * x; });
    if (fixed == 3) return map_real(base.tensor, [](double x) { return x * x * x; });
  }
  return zip_same(base, exponent, [](auto a, auto b) { return power(a, b); });
}

// self + value * combine(tensor1, tensor2)
Tensor add_combined(const Arguments& args, Tensor (*combine)(const Term&, const Term&)) {
  const Term self = args.term("self"), a = args.term("tensor1"), b = args.term("tensor2");
  const DType dtype = result_type({self, a, b});
  const Tensor combined = combine(converted(a.tensor, dtype), converted(b.tensor, dtype));
  return add(converted(self.tensor, dtype), scaled(combined, args.term("value"), dtype));
}

Tensor clamp(const Arguments& args) {
  std::vector<Term> terms{args.term("self")};
  for (const char* bound : {"min", "max"}) {
    if (args.has(bound)) terms.push_back(args.term(bound));
  }
  const DType dtype = result_type(terms);
  Tensor result = converted(args.self(), dtype);
  if (args.has("min")) result = maximum(result, converted(args.tensor("min"), dtype));
  if (args.has("max")) result = minimum(result, converted(args.tensor("max"), dtype));
  return result;
}

double log_add_exp(double a, double b) {
  return std::isinf(a) && a == b ? a : larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

struct RealFunction {
  std::string_view names;
  Numerics numerics;
  double (*apply)(double, double);
};

const RealFunction kRealFunctions[] = {
    {"atan2 arctan2", Numerics::RoundsThenSteps, std::atan2},
    {"copysign", Numerics::Steps, std::copysign},
    {"hypot", Numerics::Rounds, std::hypot},
    {"logaddexp", Numerics::Rounds, log_add_exp},
    {"logaddexp2", Numerics::Rounds,
     [](double a, double b) { return log_add_exp(a * std::numbers::ln2, b * std::numbers::ln2) / std::numbers::ln2; }},
    {"special_xlog1py", Numerics::Rounds,
     [](double a, double b) { return a == 0 && !std::isnan(b) ? 0 : a * std::log1p(b); }},
    {"xlogy special_xlogy", Numerics::Rounds,
     [](double a, double b) { return a == 0 && !std::isnan(b) ? 0 : a * std::log(b); }},
};

}  // namespace

double floor_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double remainder = std::fmod(a, b);
  const double quotient = std::nearbyint((a - remainder) / b) - (lies_across_zero(remainder, b) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  return truncated_quotient(a, b) - (lies_across_zero(truncated_remainder(a, b), b) ? 1 : 0);
}

double floor_remainder(double a, double b) {
  const double remainder = std::fmod(a, b);
  return lies_across_zero(remainder, b) ? remainder + b : remainder;
}

std::int64_t floor_remainder(std::int64_t a, std::int64_t b) { return minus(a, times(floor_quotient(a, b), b)); }

double power(double base, double exponent) { return std::pow(base, exponent); }

std::int64_t power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0) return base == 1 || (base == -1 && exponent % 2 == 0) ? 1 : base == -1 ? -1 : 0;
  std::int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 == 1) result = times(result, base);
  }
  return result;
}

void add_arithmetic(Registry& registry) {
  for (const RealFunction& function : kRealFunctions) {
    registry.add_closure(function.names, {function.numerics, Form::Elementwise}, [&function](const Arguments& args) {
      return Tensors{zip_real(args.term(0), args.term(1), function.apply)};
    });
  }
  registry.add("add", {Numerics::Rounds, Form::Additive},
               [](const Arguments& args) { return with_alpha(args, args.term(0), args.term(1), add); });
  registry.add("sub subtract", {Numerics::Rounds, Form::Additive},
               [](const Arguments& args) { return with_alpha(args, args.term(0), args.term(1), subtract); });
  registry.add("rsub", {Numerics::Rounds, Form::Additive},
               [](const Arguments& args) { return with_alpha(args, args.term(1), args.term(0), subtract); });
  registry.add("mul multiply", {Numerics::Rounds, Form::Power},
               [](const Arguments& args) { return multiply(args.term(0), args.term(1)); });
  registry.add("div divide true_divide", {Numerics::Rounds, Form::Power}, division);
  registry.add("div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode",
               {Numerics::RoundsThenSteps, Form::Monotone}, division);
  registry.add("floor_divide", {Numerics::RoundsThenSteps, Form::Monotone}, floor_divide);
  registry.add("remainder", {Numerics::RoundsThenSteps, Form::Wraps}, [](const Arguments& args) {
    const DType dtype = result_type({args.term(0), args.term(1)});
    return zip_same(converted(args.term(0).tensor, dtype), converted(args.term(1).tensor, dtype),
                    [](auto a, auto b) { return floor_remainder(a, b); });
  });
  registry.add("fmod", {Numerics::RoundsThenSteps, Form::Wraps}, [](const Arguments& args) {
    const DType dtype = result_type({args.term(0), args.term(1)});
    return zip_same(converted(args.term(0).tensor, dtype), converted(args.term(1).tensor, dtype),
                    [](auto a, auto b) { return truncated_remainder(a, b); });
  });
  registry.add("ldexp", {Numerics::Rounds, Form::Elementwise}, ldexp);
  registry.add("pow", {Numerics::Rounds, Form::Elementwise}, pow);
  registry.add("pow.Tensor_Scalar", {Numerics::Rounds, Form::Power}, pow);
  registry.add("float_power", {Numerics::Rounds, Form::Elementwise}, [](const Arguments& args) {
    return zip_real(converted(args.self(), DType::Float64), converted(args.term(1).tensor, DType::Float64),
                    [](double a, double b) { return power(a, b); });
  });
  registry.add("addcmul", {Numerics::Rounds, Form::Monotone},
               [](const Arguments& args) { return add_combined(args, multiply); });
  registry.add("addcdiv", {Numerics::Rounds, Form::Monotone},
               [](const Arguments& args) { return add_combined(args, divide); });
  registry.add("lerp", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    return add(args.self(), multiply(subtract(args.term("end"), args.self()), args.term("weight")));
  });
  registry.add("clamp clip clamp_min clamp_max", {Numerics::Exact, Form::Clamps}, clamp);
  registry.add("maximum max.other", {Numerics::Exact, Form::Clamps},
               [](const Arguments& args) { return maximum(args.term(0), args.term(1)); });
  registry.add("minimum min.other", {Numerics::Exact, Form::Clamps},
               [](const Arguments& args) { return minimum(args.term(0), args.term(1)); });
  registry.add("fmax", {Numerics::Exact, Form::Clamps}, [](const Arguments& args) {
    return zip_same(args.term(0), args.term(1), [](auto a, auto b) { return is_nan(a) || b > a ? b : a; });
  });
  registry.add("fmin", {Numerics::Exact, Form::Clamps}, [](const Arguments& args) {
    return zip_same(args.term(0), args.term(1), [](auto a, auto b) { return is_nan(a) || b < a ? b : a; });
  });
  registry.add("heaviside", {Numerics::Steps, Form::Elementwise}, [](const Arguments& args) {
    return zip_same(args.term(0), args.term(1),
                    [](auto a, auto b) { return a == 0 ? b : static_cast<decltype(a)>(a > 0); });
  });
  registry.add("gcd lcm", {Numerics::Exact, Form::Elementwise}, [](const Arguments& args) {
    return zip_integer(
        args.term(0), args.term(1), [is_multiple = args.is_operator("lcm")](std::int64_t a, std::int64_t b) {
          const auto magnitude = [](std::int64_t x) {
            return static_cast<std::uint64_t>(x < 0 ? minus(std::int64_t{0}, x) : x);
          };
          const std::uint64_t divisor = std::gcd(magnitude(a), magnitude(b));
          return static_cast<std::int64_t>(is_multiple && divisor > 0 ? magnitude(a) / divisor * magnitude(b)
                                                                      : divisor);
        });
  });
}

}  // namespace circlet::aten

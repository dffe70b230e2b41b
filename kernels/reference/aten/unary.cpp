// Mathematical functions of one operand.
#include <limits>
#include <numbers>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

constexpr double kPi = std::numbers::pi, kInfinity = std::numeric_limits<double>::infinity();

struct RealFunction {
  std::string_view names;
  double (*apply)(double);
  Traits traits{Numerics::Rounds, Form::Monotone};
};

constexpr Traits kAnyShape(Numerics::Rounds, Form::Elementwise), kPower(Numerics::Rounds, Form::Power);
constexpr Traits kStaircase(Numerics::Steps, Form::Monotone);

const RealFunction kRoundedFunctions[] = {
    {"acos arccos", std::acos, kAnyShape.within(0, kPi)},
    {"acosh arccosh", std::acosh, kAnyShape.within(0, kInfinity)},
    {"asin arcsin", std::asin, kAnyShape.within(-kPi / 2, kPi / 2)},
    {"asinh arcsinh", std::asinh},
    {"atan arctan", std::atan},
    {"atanh arctanh", std::atanh, kAnyShape},
    {"cos", std::cos, kAnyShape.within(-1, 1)},
    {"cosh", std::cosh},
    {"deg2rad", [](double x) { return x * (kPi / 180); }},
    {"erf special_erf", std::erf},
    {"erfc special_erfc", std::erfc},
    {"exp", std::exp},
    {"exp2 special_exp2", std::exp2},
    {"expm1 special_expm1", std::expm1},
    {"log", std::log},
    {"log10", std::log10},
    {"log1p special_log1p", std::log1p, Traits(Numerics::Rounds, Form::Monotone).turning_at(-1)},
    {"log2", std::log2},
    {"rad2deg", [](double x) { return x * (180 / kPi); }},
    {"reciprocal", [](double x) { return 1 / x; }, kPower},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, kPower},
    {"sigmoid special_expit", sigmoid},
    {"sin", std::sin, kAnyShape.within(-1, 1)},
    {"sinc special_sinc",
     [](double x) { return x == 0                 ? 1
                           : std::fmod(x, 1) == 0 ? 0
                                                  : std::sin(kPi * x) / (kPi * x); },
     kAnyShape.within(-1, 1)},
    {"sinh", std::sinh},
    {"special_ndtr", [](double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }},
    {"sqrt", std::sqrt, kPower},
    {"tan", std::tan, kAnyShape},
    {"tanh", std::tanh},
};

// These leave integers as they are.
const RealFunction kStepFunctions[] = {
    {"ceil", std::ceil, kStaircase},
    {"floor", std::floor, kStaircase},
    {"frac", [](double x) { return x - std::trunc(x); }, Traits(Numerics::Steps, Form::Elementwise).within(-1, 1)},
    {"round", std::nearbyint, kStaircase},
    {"trunc fix", std::trunc, kStaircase},
};

struct RealTest {
  std::string_view names;
  Numerics numerics;
  bool (*holds)(double);
};

const RealTest kTests[] = {
    {"isfinite", Numerics::Exact, [](double x) { return std::isfinite(x); }},
    {"isinf", Numerics::Exact, [](double x) { return std::isinf(x); }},
    {"isnan", Numerics::Exact, [](double x) { return std::isnan(x); }},
    {"isreal", Numerics::Exact, [](double) { return true; }},
    {"isneginf", Numerics::Exact, [](double x) { return x == -kInfinity; }},
    {"isposinf", Numerics::Exact, [](double x) { return x == kInfinity; }},
    {"logical_not", Numerics::Steps, [](double x) { return x == 0; }},
    {"signbit", Numerics::Steps, [](double x) { return std::signbit(x); }},
};

Tensor logit(const Arguments& args) {
  const double eps = args.has("eps") ? args.real("eps") : -1;
  const double top = round_to(scalar_type(args.self().dtype()), 1 - eps);
  return map_real(args.self(), [=](double x) {
    if (eps >= 0) x = x < eps ? eps : x > top ? top : x;
    return std::log(x / (1 - x));
  });
}

Tensor nan_to_num(const Arguments& args) {
  const Tensor x = args.self();
  if (!is_floating(x.dtype())) return x;
  const auto given = [&](std::string_view name, double absent) {
    return args.has(name) ? round_to(x.dtype(), args.exact_real(name)) : absent;
  };
  const double nan = given("nan", 0), top = given("posinf", highest_real(x.dtype()));
  const double bottom = given("neginf", -highest_real(x.dtype()));
  return map_real(x, [=](double v) {
    return std::isnan(v) ? nan : v == kInfinity ? top : v == -kInfinity ? bottom : v;
  });
}

Tensor round_decimals(const Arguments& args) {
  if (!is_floating(args.self().dtype())) return args.self();
  const std::int64_t decimals = args.integer("decimals");
  const DType held = scalar_type(args.self().dtype());
  const double scale = round_to(held, std::pow(10.0, std::abs(decimals)));
  return map_real(args.self(), [=](double x) {
    return decimals < 0 ? std::nearbyint(round_to(held, x / scale)) * scale
                        : std::nearbyint(round_to(held, x * scale)) / scale;
  });
}

}  // namespace

void add_unary(Registry& registry) {
  for (const RealFunction& function : kRoundedFunctions) {
    registry.add_closure(function.names, function.traits, [&function](const Arguments& args) {
      return Tensors{map_real(args.self(), function.apply, args.parallel())};
    });
  }
  for (const RealFunction& function : kStepFunctions) {
    registry.add_closure(function.names, function.traits, [&function](const Arguments& args) {
      return Tensors{is_floating(args.self().dtype()) ? map_real(args.self(), function.apply) : args.self()};
    });
  }
  for (const RealTest& test : kTests) {
    registry.add_closure(test.names, {test.numerics, Form::Elementwise}, [&test](const Arguments& args) {
      const Tensor x = args.self().cast(DType::Float64);
      return Tensors{map_elements<double>(x, Tensor::uninitialized(DType::Bool, x.shape()), test.holds)};
    });
  }
  registry.add("logit special_logit", {Numerics::Rounds, Form::Elementwise}, logit);
  registry.add("nan_to_num", {Numerics::Exact, Form::Elementwise}, nan_to_num);
  registry.add("round.decimals special_round", {Numerics::RoundsThenSteps, Form::Monotone}, round_decimals);
  registry.add("abs absolute", {Numerics::Exact, Form::Monotone}, [](const Arguments& args) {
    return map_same(args.self(), [](auto x) { return x <= 0 ? minus(decltype(x){0}, x) : x; });
  });
  registry.add("neg negative", {Numerics::Exact, Form::Additive}, [](const Arguments& args) {
    return map_same(args.self(), [](auto x) { return times(x, decltype(x){-1}); });
  });
  registry.add("sign sgn", {Numerics::Steps, Form::Monotone}, [](const Arguments& args) {
    return map_same(args.self(), [](auto x) { return static_cast<decltype(x)>((x > 0) - (x < 0)); });
  });
  registry.add("square", {Numerics::Rounds, Form::Power}, [](const Arguments& args) {
    const Tensor x = converted(args.self(), result_type({args.self(), Term::integer(2)}));
    return multiply(x, x);
  });
}

}  // namespace circlet::aten

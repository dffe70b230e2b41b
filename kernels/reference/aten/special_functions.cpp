// The gamma function's relatives, the error function's, and Bessel functions.
#include "kernels/reference/aten/special_functions.h"

#include <numbers>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

constexpr double kPi = std::numbers::pi, kInfinity = std::numeric_limits<double>::infinity();

// The x at which erf is `size` and erfc is `rest`, by Halley's method on whichever of them is the more precise.
double inverse_error(double size, double rest) {
  if (!(rest > 0)) return rest == 0 ? kInfinity : NAN;
  double x = size < 0.5 ? size : std::sqrt(-std::log(rest));
  for (int step = 0; step < 24; ++step) {
    const double error = size < 0.5 ? std::erf(x) - size : rest - std::erfc(x);
    x -= error / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + error * x);
  }
  return x;
}

double inverse_erf(double y) { return std::copysign(inverse_error(std::abs(y), 1 - std::abs(y)), y); }

double normal_quantile(double p) {
  return std::copysign(std::numbers::sqrt2 * inverse_error(std::abs(2 * p - 1), 2 * std::min(p, 1 - p)), p - 0.5);
}

// exp(x^2) erfc(x), from its asymptotic series where erfc nears underflow.
double scaled_erfc(double x) {
  if (x < 20) return std::exp(x * x) * std::erfc(x);
  double sum = 1, term = 1;
  for (int k = 1; k < 12; ++k) sum += term *= -(2 * k - 1) / (2 * x * x);
  return sum * std::numbers::inv_sqrtpi / x;
}

double log_normal_share(double x) {
  const double t = x / std::numbers::sqrt2;
  return x < -1 ? std::log(scaled_erfc(-t) / 2) - t * t : std::log1p(-std::erfc(t) / 2);
}

// Reflection and recurrence bring x to where the asymptotic series holds.
double digamma(double x) {
  if (x == 0) return std::copysign(kInfinity, -x);
  if (x < 0) return x == std::floor(x) ? NAN : digamma(1 - x) - kPi / std::tan(kPi * (x - std::trunc(x)));
  double sum = 0;
  for (; x < 16; x += 1) sum -= 1 / x;
  const double r = 1 / (x * x);
  return sum + std::log(x) - 0.5 / x - r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r / 132))));
}

double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);  // std::lgamma writes a global
}

// The sum of (x + k)^-order over k from 0, by Euler and Maclaurin's formula once x is large.
double hurwitz_zeta(double order, double x) {
  if (x < -1e7) fail(ErrorKind::Undefined, "{} is too far below zero", x);
  double sum = 0;
  for (; x < 20 + order; x += 1) sum += std::pow(x, -order);
  sum += std::pow(x, 1 - order) / (order - 1) + std::pow(x, -order) / 2;
  double term = order * std::pow(x, -order - 1), next = order + 1;
  for (const double bernoulli : {1.0 / 12, -1.0 / 720, 1.0 / 30240, -1.0 / 1209600, 1.0 / 47900160}) {
    sum += bernoulli * term;
    term *= next * (next + 1) / (x * x);
    next += 2;
  }
  return sum;
}

Tensor polygamma(const Arguments& args) {
  const std::int64_t order = args.integer("n");
  require(order >= 0 && order <= 170, "the order {} is out of range", order);
  const auto next = static_cast<double>(order + 1);
  const double factor = std::tgamma(next) * (order % 2 == 0 ? -1 : 1);
  return map_real(args.tensor("self"),
                  [=](double x) { return order == 0 ? digamma(x) : factor * hurwitz_zeta(next, x); });
}

Tensor multivariate_log_gamma(const Arguments& args) {
  const std::int64_t count = args.integer("p");
  require(count > 0 && count <= 10'000, "the dimension {} is out of range", count);
  args.note_terms(count);
  return map_real(args.self(), [=](double x) {
    double sum = std::log(kPi) * static_cast<double>(count * (count - 1)) / 4;
    for (std::int64_t i = 0; i < count; ++i) sum += log_gamma(x - static_cast<double>(i) / 2);
    return sum;
  });
}

const std::pair<std::string_view, double (*)(double)> kFunctions[] = {
    {"digamma special_digamma special_psi", digamma},
    {"lgamma special_gammaln", log_gamma},
    {"erfinv special_erfinv", inverse_erf},
    {"special_erfcx", scaled_erfc},
    {"special_log_ndtr", log_normal_share},
    {"special_ndtri", normal_quantile},
    {"special_entr", [](double x) { return x == 0  ? 0
                                           : x < 0 ? -kInfinity
                                                   : -x * std::log(x); }},
    {"i0 special_i0", [](double x) { return scaled_bessel(0, x) * std::exp(std::abs(x)); }},
    {"special_i1", [](double x) { return scaled_bessel(1, x) * std::exp(std::abs(x)); }},
    {"special_i0e", [](double x) { return scaled_bessel(0, x); }},
    {"special_i1e", [](double x) { return scaled_bessel(1, x); }},
};

}  // namespace

// From the power series, or far out from the asymptotic one.
double scaled_bessel(int order, double x) {
  const double size = std::abs(x);
  const bool is_far = size > 100;
  double term = is_far ? 1 / std::sqrt(2 * kPi * size) : std::pow(size / 2, order) * std::exp(-size), sum = term;
  for (int k = 1; std::abs(term) > 1e-18 * sum; ++k) {
    sum += term *=
        is_far ? ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size) : size * size / (4 * k * (k + order));
  }
  return order == 1 ? std::copysign(sum, x) : sum;
}

void add_special_functions(Registry& registry) {
  for (const auto& function : kFunctions) {
    registry.add_closure(function.first, {Numerics::Rounds, Form::Elementwise},
                         [apply = function.second](const Arguments& args) {
                           return Tensors{map_real(args.self(), apply, args.parallel())};
                         });
  }
  registry.add("polygamma special_polygamma", {Numerics::Rounds, Form::Elementwise}, polygamma);
  registry.add("mvlgamma special_multigammaln", Numerics::Sums, multivariate_log_gamma);
}

}  // namespace circlet::aten

// The gamma function's relatives, the error function's, and Bessel functions.
#include <cmath>
#include <numbers>

#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr int kShift = 6;  // from here on, the asymptotic series are good to 1e-10

// The series' truncation, and the float32 constants of the error function, would show in float64.
void require_float32(Expr x) {
  if (x.dtype() == DType::Float64) refuse("it is approximated only to float32's precision");
}

Expr polynomial(Expr x, std::initializer_list<double> highest_first) {
  Expr total;
  for (const double coefficient : highest_first)
    total = total.defined() ? total * x + coefficient : Term(coefficient).like(x);
  return total;
}

// Negative arguments are reflected, and small ones moved up by the recurrence.
Expr log_gamma(Expr x) {
  require_float32(x);
  const Expr positive = select(x < 0, 1 - x, x), is_small = positive < kShift;
  const Expr z = select(is_small, positive + kShift, positive);
  Expr passed = positive;
  for (int step = 1; step < kShift; ++step) passed = passed * (positive + step);
  const Expr series = polynomial(1 / square(z), {-1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12}) / z;
  const Expr direct =
      (z - 0.5) * (log(z) - 1) + (series + (0.5 * std::log(2 * kPi) - 0.5)) - log(select(is_small, passed, 1));
  const Expr reflected = log(kPi / abs(sin((x - round_even(x)) * kPi))) - direct;
  return select(x < 0, reflected, select(equal(x, 1) | equal(x, 2), 0, direct));
}

Expr digamma(Expr x) {
  require_float32(x);
  const Expr positive = select(x < 0, 1 - x, x), z = positive + kShift, inverse_square = 1 / square(z);
  Expr direct =
      log(z) - 0.5 / z - inverse_square * polynomial(inverse_square, {-1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12});
  for (int step = 0; step < kShift; ++step) direct = direct - 1 / (step == 0 ? positive : positive + step);
  const Expr angle = (x - round_even(x)) * kPi;
  return select(x < 0, select(equal(angle, 0), kNaN, direct - kPi * cos(angle) / sin(angle)), direct);
}

// exp(x^2) erfc(x). Where erfc is small, from Laplace's continued fraction.
Expr scaled_erfc(Expr x) {
  require_float32(x);
  Expr fraction = x;
  for (int depth = 24; depth > 0; --depth) fraction = x + depth / 2.0 / fraction;
  return select(x < 1.5, exp(square(x)) * erfc(x), std::numbers::inv_sqrtpi / fraction);
}

// Keeps its relative precision on a runtime, too.
Expr small_erfc(Expr x) { return select(x < 1.5, erfc(x), scaled_erfc(x) * exp(-square(x))); }

// Where erf is `size` and erfc is `rest`: Winitzki's estimate, good to 2e-3, and two steps of Halley's method.
Expr inverse_erf(Expr size, Expr rest) {
  require_float32(size);
  constexpr double kFit = 0.147;
  const Expr logarithm = log(rest * (1 + size)), middle = logarithm * 0.5 + 2 / (kPi * kFit);
  Expr x = select(size < 0.1, size * (std::sqrt(kPi) / 2), sqrt(sqrt(square(middle) - logarithm / kFit) - middle));
  for (int step = 0; step < 2; ++step) {
    const Expr miss = select(size < 0.5, erf(x) - size, rest - small_erfc(x));
    x = x - miss / (exp(-square(x)) * (2 * std::numbers::inv_sqrtpi) + x * miss);
  }
  return select(equal(rest, 0), kInfinity, x);
}

Expr log_normal_share(Expr x) {
  const Expr t = x * std::sqrt(0.5);
  return select(x < -1, log(scaled_erfc(-t) * 0.5) - square(t), log1p(small_erfc(t) * -0.5));
}

// The sum of (x + k)^-order over k from 0, for x above 0.
Expr zeta(double order, Expr x) {
  const int shift = kShift + 2 * static_cast<int>(order);
  const Expr z = x + shift, r = 1 / square(z);
  const auto rising = [&](int count) { return std::tgamma(order + count) / std::tgamma(order); };
  const Expr tail = polynomial(r, {-rising(7) / 1209600, rising(5) / 30240, -rising(3) / 720, order / 12});
  Expr total = (tail / z + 0.5 + z / (order - 1)) * binary("POW", z, -order);
  for (int step = shift; step-- > 0;) total = total + binary("POW", x + step, -order);
  return total;
}

// Below zero, the terms up to the first positive one are the difference of two such sums.
Expr polygamma(Arguments& args) {
  const Expr x = args.self();
  const std::int64_t derivatives = args.integer("n");
  if (derivatives == 0) return digamma(x);
  require_float32(x);
  if (derivatives < 0 || derivatives > 30) refuse("the order {} is out of range", derivatives);
  const double order = static_cast<double>(derivatives) + 1, parity = derivatives % 2 == 0 ? -1 : 1;
  // Each distance to a pole is taken by itself, since 1 minus the other would lose a small one.
  const Expr fraction = x - floor(x), to_next_pole = (floor(x) + 1) - x;
  const Expr passed = zeta(order, to_next_pole) - zeta(order, 1 + abs(x));
  return (zeta(order, select(x < 0, fraction, x)) + select(x < 0, passed * parity, 0)) * (std::tgamma(order) * parity);
}

Expr multivariate_log_gamma(Arguments& args) {
  const Size count = args.size("p");
  const Expr halves = cast(iota(args.builder(), count), args.dtype()) * 0.5;
  return sum(log_gamma(unsqueeze(args.self(), -1) - halves) + halves * std::log(kPi), {-1});
}

// I0 or I1, times exp(-|x|). Up to 20 by the midpoint rule on its integral over half a turn, then asymptotically.
Expr scaled_bessel(Expr x, int order) {
  constexpr int kNodes = 20;
  const Expr angles = (cast(iota(x.builder(), kNodes), DType::Float64) + 0.5) * (kPi / kNodes), size = abs(x);
  const Expr weights = cast(power(sin(angles), 2.0 * order) / kNodes, x.dtype());
  const Expr integral = sum(exp(unsqueeze(size, -1) * cast(cos(angles) - 1, x.dtype())) * weights, {-1});
  Expr series = Term(1).like(x);
  for (int k = x.dtype() == DType::Float64 ? 20 : 7; k > 0; --k)
    series = 1 + series / size * (((2 * k - 1) * (2 * k - 1) - 4 * order) / (8.0 * k));
  const Expr far = series * rsqrt(size * (2 * kPi));
  return order == 0 ? select(size < 20, integral, far) : select(size < 20, integral * x, far * sign(x));
}

Expr bessel(Arguments& args) {
  const Expr x = args.self(), scaled = scaled_bessel(x, args.name_has("1") ? 1 : 0), root = exp(abs(x) * 0.5);
  return args.name_has("0e") || args.name_has("1e") ? scaled : scaled * root * root;
}

}  // namespace

void add_special_functions(Lowerings& table) {
  table.add("lgamma special_gammaln", log_gamma);
  table.add("digamma special_digamma special_psi", digamma);
  table.add("polygamma special_polygamma", polygamma);
  table.add("mvlgamma special_multigammaln", multivariate_log_gamma);
  table.add("erfinv special_erfinv", [](Expr y) { return inverse_erf(abs(y), 1 - abs(y)) * sign(y); });
  table.add("special_ndtri", [](Expr p) {
    return inverse_erf(abs(p * 2 - 1), minimum(p, 1 - p) * 2) * (sign(p - 0.5) * std::numbers::sqrt2);
  });
  table.add("special_erfcx", scaled_erfc);
  table.add("special_log_ndtr", log_normal_share);
  table.add("special_entr", [](Expr x) { return select(x < 0, -kInfinity, select(equal(x, 0), 0, -x * log(x))); });
  table.add("i0 special_i0 special_i0e special_i1 special_i1e", bessel);
}

}  // namespace circlet::converter

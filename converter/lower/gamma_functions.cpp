// The logarithm of the gamma function, its derivative, and the inverse error function.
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

// Winitzki's estimate, good to 2e-3, and two steps of Halley's method.
Expr inverse_erf(Expr y) {
  require_float32(y);
  constexpr double kFit = 0.147;
  const Expr size = abs(y), rest = 1 - size, logarithm = log(rest * (1 + size)),
             middle = logarithm * 0.5 + 2 / (kPi * kFit);
  Expr x = select(size < 0.1, size * (std::sqrt(kPi) / 2), sqrt(sqrt(square(middle) - logarithm / kFit) - middle));
  for (int step = 0; step < 2; ++step) {
    const Expr miss = select(size < 0.5, erf(x) - size, rest - erfc(x));
    x = x - miss / (exp(-square(x)) * (2 * std::numbers::inv_sqrtpi) + x * miss);
  }
  return select(equal(size, 1), kInfinity, x) * sign(y);
}

}  // namespace

void add_gamma_functions(Lowerings& table) {
  table.add("lgamma", log_gamma);
  table.add("digamma", digamma);
  table.add("erfinv", inverse_erf);
}

}  // namespace circlet::converter

#include "converter/expression/special.h"

#include <cmath>
#include <numbers>

#include "converter/expression/movement.h"

namespace circlet::converter {
namespace {

constexpr double kPi = std::numbers::pi;
// Below this magnitude erf comes from its series, since the way through GELU would divide by almost nothing.
constexpr double kErfSeriesLimit = 0.5;

Expr erf_series(Expr x) {
  std::vector<double> coefficients;
  double term = 2 * std::numbers::inv_sqrtpi;
  for (int n = 0; n < (x.dtype() == DType::Float64 ? 13 : 7); ++n) {
    coefficients.push_back(term / (2 * n + 1));
    term /= -(n + 1);
  }
  const Expr squared = square(x);
  Expr total = Term(coefficients.back()).like(x);
  for (std::size_t n = coefficients.size() - 1; n-- > 0;) total = squared * total + coefficients[n];
  return total * x;
}

// 1 + erf(x), from gelu(t) = t (1 + erf(t / sqrt 2)) / 2. The clamp keeps infinities out of the quotient.
Expr one_plus_erf(Expr x) {
  const Expr t = clamp(x, -30, 30) * std::numbers::sqrt2;
  return x.builder().emit("GELU", {t}, {{"approximate", false}}) / t * 2;
}

// For r in [0, 1]. With a guess g, atan r = g + atan(d), where d = tan(atan r - g) is small enough for a short series.
Expr small_arctangent(Expr r) {
  const Expr guess = r / (square(r) * 0.28 + 1);
  const Expr c = cos(guess), s = sin(guess);
  const Expr d = (r * c - s) / (c + r * s);
  const Expr dd = square(d);
  return guess + d * (dd * (dd * 0.2 - 1.0 / 3) + 1);
}

Expr whole_power(Expr x, std::int64_t exponent) {
  if (exponent == 1) return x;
  const Expr even = square(whole_power(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

// The largest element, or 0 where that is infinite and so cannot be subtracted.
Expr finite_peak(Expr x, const Axes& axes) {
  const Expr peak = amax(x, axes, true);
  return select(is_infinite(peak), 0, peak);
}

}  // namespace

Expr is_nan(Expr x) { return not_equal(x, x); }

Expr is_infinite(Expr x) { return is_floating(x.dtype()) ? equal(abs(x), kInfinity) : is_nan(x); }

Expr sign_bit(Expr x) { return is_floating(x.dtype()) ? (x < 0) | (1 / x < 0) : x < 0; }

Expr sign(Expr x) { return is_floating(x.dtype()) ? cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()) : clamp(x, -1, 1); }

Expr truncate(Expr x) { return is_floating(x.dtype()) ? select(x < 0, -floor(-x), floor(x)) : x; }

Expr with_sign_of(Expr magnitude, Expr x) { return select(sign_bit(x), -magnitude, magnitude); }

Expr expm1(Expr x) { return tanh(x * 0.5) * (exp(x) + 1); }

Expr log1p(Expr x) {
  // Near 0, the second term gives back what the sum rounded away.
  const Expr rounded = x + 1;
  return log(rounded) - select(abs(x) < 0.5, (rounded - 1 - x) / rounded, 0);
}

Expr softplus(Expr x) { return relu(x) + log1p(exp(-abs(x))); }

Expr erf(Expr x) { return select(abs(x) >= kErfSeriesLimit, one_plus_erf(x) - 1, erf_series(x)); }

Expr erfc(Expr x) { return select(abs(x) >= kErfSeriesLimit, one_plus_erf(-x), 1 - erf_series(x)); }

Expr atan2(Expr y, Expr x) {
  const Expr across = abs(x), up = abs(y), steep = up > across;
  // Equal magnitudes are settled apart, for 0 / 0 and for two infinities.
  const Expr ratio = select(equal(up, across), cast(up > 0, x.dtype()), select(steep, across / up, up / across));
  Expr angle = small_arctangent(ratio);
  angle = select(steep, kPi / 2 - angle, angle);
  if (!x.is_all(1)) angle = select(sign_bit(x), kPi - angle, angle);
  return with_sign_of(angle, y);
}

Expr hypot(Expr a, Expr b) {
  const Expr large = maximum(abs(a), abs(b)), small = minimum(abs(a), abs(b));
  return large * sqrt(square(select(equal(small, large), 1, small / large)) + 1);
}

Expr power(Expr x, double exponent) {
  if (exponent == 0) return broadcast_to(Term(1).like(x), x.sizes());
  if (!is_floating(x.dtype())) {
    require(exponent > 0 && exponent < 0x1p63, "an integer cannot be raised to the power {}", exponent);
    return whole_power(x, static_cast<std::int64_t>(exponent));
  }
  if (exponent == 1 || exponent == 2 || exponent == 3) return whole_power(x, static_cast<std::int64_t>(exponent));
  if (exponent == -1 || exponent == -2) return 1 / power(x, -exponent);
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  return binary("POW", x, exponent);
}

Expr cubic_weight(Expr distance, double a) {
  const Expr d = abs(distance);
  return select(d < 1, (d * (a + 2) - (a + 3)) * square(d) + 1, select(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
}

// ARG_MAX passes over a NaN, or not, by where it stands, so it is never shown one.
Expr arg_largest(Expr x, int axis, DType dtype, WhichNan which) {
  if (!is_floating(x.dtype())) return arg_extreme("ARG_MAX", x, axis, dtype);
  Expr marks = cast(is_nan(x), x.dtype());
  if (which == WhichNan::Last)
    marks = marks * along_axis(cast(iota(x.builder(), x.size(axis)) + 1, x.dtype()), axis, x.rank());
  return arg_extreme("ARG_MAX", select(amax(marks, {axis}, true) > 0, marks, x), axis, dtype);
}

Expr softmax(Expr x, int axis) {
  if (x.rank() == 0) return reshape(softmax(flatten(x), 0), {});
  return move_axis(x.builder().emit("SOFTMAX", {move_axis(x, axis, -1)}, {{"beta", 1.0}}), -1, axis);
}

Expr log_softmax(Expr x, int axis) {
  if (x.rank() == 0) return reshape(log_softmax(flatten(x), 0), {});
  return move_axis(unary("LOG_SOFTMAX", move_axis(x, axis, -1)), -1, axis);
}

Expr logsumexp(Expr x, const Axes& axes, bool keep) {
  if (x.is_empty()) return log(sum(x, axes, keep));
  const Expr peak = finite_peak(x, axes);
  const Expr result = log(sum(exp(x - peak), axes, true)) + peak;
  return keep ? result : squeeze(result, axes);
}

Expr logaddexp(Expr a, Expr b) { return maximum(a, b) + log1p(exp(select(equal(a, b), 0, -abs(a - b)))); }

Standardized standardize(Expr x, const Axes& axes, double epsilon) {
  const Expr centre = mean(x, axes, true);
  const Expr deviation = x - centre;
  const Expr inverse = rsqrt(mean(square(deviation), axes, true) + epsilon);
  return {deviation * inverse, centre, inverse};
}

Expr rms_normalize(Expr x, const Axes& axes, double epsilon) {
  return x * rsqrt(mean(square(x), axes, true) + epsilon);
}

}  // namespace circlet::converter

#include <cmath>
#include <numbers>

#include "converter/expression/movement.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// Beyond this, x * x + 1 rounds to x * x, and further out it overflows.
constexpr double kHuge = 1e9;

Expr cathetus(Expr x) { return sqrt((1 - x) * (1 + x)); }

// exp(|x|) / 2, which is finite for a little longer than exp(|x|).
Expr half_exp(Expr x) {
  const Expr root = exp(abs(x) * 0.5);
  return root * 0.5 * root;
}

Expr cosh(Expr x) { return half_exp(x) + 0.25 / half_exp(x); }

Expr asinh(Expr x) {
  const Expr a = abs(x);
  return with_sign_of(select(a > kHuge, log(a) + ln2, log1p(a + square(a) / (sqrt(square(a) + 1) + 1))), x);
}

Expr acosh(Expr x) { return select(x > kHuge, log(x) + ln2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))); }

Expr logit(Arguments& args) {
  Expr x = args.self();
  if (args.has("eps") && args.real("eps") >= 0) {
    const Expr low = args.operand("eps");
    x = select(x < low, low, minimum(x, 1 - low));
  }
  return log(x / (1 - x));
}

Expr nan_to_num(Arguments& args) {
  const Expr x = args.self();
  args.ignore({"nan", "posinf", "neginf"});
  if (!is_floating(x.dtype())) return x;
  const double largest = highest_real(args.result_dtype());
  const Expr finite = select(equal(x, kInfinity), args.real_or("posinf", largest),
                             select(equal(x, -kInfinity), args.real_or("neginf", -largest), x));
  return select(is_nan(x), args.real_or("nan", 0), finite);
}

Expr round_to_decimals(Arguments& args) {
  const Expr x = args.self();
  const std::int64_t decimals = args.has("decimals") ? args.integer("decimals") : 0;
  const double scale = std::pow(10.0, static_cast<double>(std::abs(decimals)));
  return decimals >= 0 ? round_even(x * scale) / scale : round_even(x / scale) * scale;
}

// sin(pi x) / (pi x), with the angle reduced before it is multiplied so that pi's rounding does not grow with x.
Expr sinc(Expr x) {
  const Expr whole = round_even(x);
  const Expr sine = sin((x - whole) * pi) * (1 - floor_mod(whole, 2) * 2);
  return select(equal(x, 0), 1, sine / (x * pi));
}

}  // namespace

void add_functions(Lowerings& table) {
  table.add("abs absolute", abs);
  table.add("neg negative", [](Expr x) { return -x; });
  table.add("sign sgn", sign);
  table.add("square", square);
  table.add("reciprocal", [](Expr x) { return 1 / x; });
  table.add("sqrt", sqrt);
  table.add("rsqrt", rsqrt);
  table.add("nan_to_num", nan_to_num);

  table.add("ceil", ceil);
  table.add("floor", floor);
  table.add("round special_round", round_to_decimals);
  table.add("trunc fix", truncate);
  table.add("frac", [](Expr x) { return x - truncate(x); });

  table.add("exp", exp);
  table.add("exp2 special_exp2", [](Expr x) { return binary("POW", 2, x); });
  table.add("expm1 special_expm1", expm1);
  table.add("log", log);
  table.add("log2", [](Expr x) { return log(x) / ln2; });
  table.add("log10", [](Expr x) { return log(x) / std::numbers::ln10; });
  table.add("log1p special_log1p", log1p);
  table.add("logit special_logit", logit);
  table.add("erf special_erf", erf);
  table.add("erfc special_erfc", erfc);
  table.add("special_ndtr", [](Expr x) { return erfc(x * -std::sqrt(0.5)) * 0.5; });

  table.add("sin", sin);
  table.add("cos", cos);
  table.add("tan", [](Expr x) { return sin(x) / cos(x); });
  table.add("sinc special_sinc", sinc);
  table.add("asin arcsin", [](Expr x) { return atan2(x, cathetus(x)); });
  table.add("acos arccos", [](Expr x) { return atan2(cathetus(x), x); });
  table.add("atan arctan", [](Expr x) { return atan2(x, Term(1).like(x)); });
  table.add("deg2rad", [](Expr x) { return x * (pi / 180); });
  table.add("rad2deg", [](Expr x) { return x * (180 / pi); });

  table.add("sinh", [](Expr x) { return tanh(x) * cosh(x); });
  table.add("cosh", cosh);
  table.add("tanh", tanh);
  table.add("asinh arcsinh", asinh);
  table.add("acosh arccosh", acosh);
  table.add("atanh arctanh", [](Expr x) { return (log1p(x) - log1p(-x)) * 0.5; });
}

}  // namespace circlet::converter

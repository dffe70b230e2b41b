#include <numbers>

#include "converter/expression/special.h"
#include "converter/lower/loops.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// Circle's FLOOR_DIV and FLOOR_MOD fail on a zero divisor, where PyTorch gives `at_zero` for floats.
Expr unless_zero(const char* op, Expr a, Expr b, const Term& at_zero) {
  if (!is_floating(a.dtype())) return binary(op, a, b);
  const Expr is_zero = equal(b, 0);
  return select(is_zero, at_zero, binary(op, a, select(is_zero, 1, b)));
}

Expr floor_divide(Expr a, Expr b) {
  return is_floating(a.dtype()) ? unless_zero("FLOOR_DIV", a, b, a / b) : floor_div(a, b);
}

Expr remainder(Expr a, Expr b) { return unless_zero("FLOOR_MOD", a, b, kNaN); }

Expr fmod(Expr a, Expr b) {
  const Expr magnitude = remainder(abs(a), abs(b));
  return select(a < 0, -magnitude, magnitude);
}

Expr divide(Arguments& args) {
  const Expr a = args.self(), b = args.operand("other");
  if (!args.has("rounding_mode")) return a / b;
  return args.one_of("rounding_mode", {"floor", "trunc"}) == "floor" ? floor_divide(a, b) : truncate(a / b);
}

// By squaring, one bit of the exponent at a time.
Expr integer_power(Expr base, Expr exponent) {
  Expr result = Term(1).like(base), factor = base, rest = abs(exponent);
  for (std::size_t bit = 0; bit < 8 * byte_width(base.dtype()) - 1; ++bit) {
    const Expr is_odd = equal(floor_mod(rest, 2), 1);
    result = result * select(is_odd, factor, 1);
    factor = square(factor);
    rest = rest / 2;
  }
  return select((exponent < 0) & not_equal(abs(base), 1), 0, result);
}

Expr raise(Arguments& args) {
  const Expr base = args.self(), exponent = args.operand("exponent");
  const bool is_number = exponent.is_constant() && exponent.rank() == 0;
  if (is_number && (is_floating(base.dtype()) || exponent.constant().real(0) >= 0)) {
    return power(base, exponent.constant().real(0));
  }
  return is_floating(base.dtype()) ? binary("POW", base, exponent) : integer_power(base, exponent);
}

Expr clamp_between(Arguments& args) {
  const Expr x = args.self(), low = args.operand("min"), high = args.operand("max");
  if (low.defined() && high.defined()) return clamp(x, low, high);
  if (!low.defined()) return minimum(x, high);
  return low.rank() == 0 && low.is_all(0) ? relu(x) : maximum(x, low);
}

Expr lerp(Arguments& args) {
  const Expr start = args.self(), end = args.operand("end"), weight = args.operand("weight"), span = end - start;
  return select(abs(weight) < 0.5, start + span * weight, end - span * (1 - weight));
}

Expr skipping_nan(const char* op, Expr a, Expr b) {
  return is_floating(a.dtype()) ? select(is_nan(a), b, select(is_nan(b), a, binary(op, a, b))) : binary(op, a, b);
}

Expr logaddexp2(Expr a, Expr b) {
  return maximum(a, b) + log1p(binary("POW", 2, select(equal(a, b), 0, -abs(a - b)))) / std::numbers::ln2;
}

// Euclid's method takes fewer than one and a half steps for each bit.
Expr common_divisor_or_multiple(Arguments& args) {
  const Expr a = abs(args.self()), b = abs(args.operand("other"));
  const Expr divisor =
      repeated(args, static_cast<int>(12 * byte_width(args.result_dtype())), {maximum(a, b), minimum(a, b)}, {},
               [](const Size&, const Exprs& pair, const Exprs&) {
                 return Exprs{select(equal(pair[1], 0), pair[0], pair[1]), floor_mod(pair[0], maximum(pair[1], 1))};
               })[0];
  return args.name_has("gcd") ? divisor : floor_div(a, maximum(divisor, 1)) * b;
}

}  // namespace

void add_arithmetic(Lowerings& table) {
  table.add("add", [](Arguments& a) { return a.self() + a.operand("other") * a.operand("alpha"); });
  table.add("sub subtract", [](Arguments& a) { return a.self() - a.operand("other") * a.operand("alpha"); });
  table.add("rsub", [](Arguments& a) { return a.operand("other") - a.self() * a.operand("alpha"); });
  table.add("mul multiply", [](Expr a, Expr b) { return a * b; });
  table.add("div divide true_divide", divide);
  table.add("floor_divide", floor_divide);
  table.add("remainder", remainder);
  table.add("fmod", fmod);
  table.add("pow float_power", raise);
  table.add("addcmul",
            [](Arguments& a) { return a.self() + a.operand("tensor1") * a.operand("value") * a.operand("tensor2"); });
  table.add("addcdiv",
            [](Arguments& a) { return a.self() + a.operand("tensor1") * a.operand("value") / a.operand("tensor2"); });
  table.add("lerp", lerp);

  table.add("maximum max.other", [](Expr a, Expr b) { return maximum(a, b); });
  table.add("minimum min.other", [](Expr a, Expr b) { return minimum(a, b); });
  table.add("fmax", [](Expr a, Expr b) { return skipping_nan("MAXIMUM", a, b); });
  table.add("fmin", [](Expr a, Expr b) { return skipping_nan("MINIMUM", a, b); });
  table.add("clamp clip clamp_min clamp_max", clamp_between);

  table.add("atan2 arctan2", atan2);
  table.add("hypot", hypot);
  table.add("copysign", [](Expr a, Expr b) { return with_sign_of(abs(a), b); });
  table.add("ldexp", [](Expr a, Expr b) { return a * binary("POW", 2, b); });
  table.add("logaddexp", logaddexp);
  table.add("logaddexp2", logaddexp2);
  table.add("special_xlog1py", [](Expr a, Expr b) { return select(equal(a, 0) & !is_nan(b), 0, a * log1p(b)); });
  table.add("gcd lcm", common_divisor_or_multiple);
  table.add("xlogy special_xlogy", [](Expr a, Expr b) { return select(equal(a, 0) & !is_nan(b), 0, a * log(b)); });
  table.add("heaviside", [](Arguments& a) {
    return select(equal(a.self(), 0), a.operand("values"), cast(a.self() > 0, a.dtype()));
  });
}

}  // namespace circlet::converter


#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr compare(Arguments& args, const char* op) {
  const auto operands = args.promoted("self", "other");
  return binary(op, operands.first, operands.second);
}

Expr truth(Arguments& args, std::string_view name) { return args.operand(name, DType::Bool); }

Expr differ(Expr a, Expr b) { return (a | b) & !(a & b); }

// 2^0, 2^1, ... for each bit of the type; the last wraps round to the lowest integer.
Expr powers_of_two(Builder& builder, DType dtype) {
  Integers powers;
  for (std::size_t bit = 0; bit < 8 * byte_width(dtype); ++bit) {
    powers.push_back(wrap_to(dtype, static_cast<std::int64_t>(std::uint64_t{1} << bit)));
  }
  return builder.constant(Tensor::of_integers(dtype, {std::ssize(powers)}, powers));
}

// The bits of a number that is not negative, along a new last axis. Bit k is set where the remainder by 2^(k + 1)
// reaches 2^k; for the top bit, the number is its own remainder.
Expr bits_of(Expr x, Expr powers) {
  const Expr column = unsqueeze(x, -1);
  return concatenate({floor_mod(column, slice(powers, 0, 1)), column}, -1) >= powers;
}

// Negative operands are complemented first, so that small numbers stay small on a runtime with narrow integers.
Expr bitwise_and(Expr a, Expr b) {
  const Expr powers = slice(powers_of_two(a.builder(), a.dtype()), 0, 0, -1);
  const Expr p = maximum(a, -1 - a), q = maximum(b, -1 - b);
  const Expr both = sum(cast(bits_of(p, powers) & bits_of(q, powers), a.dtype()) * powers, {-1});
  return select(a < 0, select(b < 0, -1 - (p - both + q), q - both), select(b < 0, p - both, both));
}

Expr bitwise(Arguments& args) {
  const bool is_and = args.name_has("and"), is_xor = args.name_has("xor");
  if (args.name_has("logical") || args.result_dtype() == DType::Bool) {
    const Expr a = truth(args, "self"), b = truth(args, "other");
    return is_and ? a & b : is_xor ? differ(a, b) : a | b;
  }
  const Expr a = args.self(), b = args.operand("other"), both = bitwise_and(a, b);
  return is_and ? both : is_xor ? (a - both) + (b - both) : (a - both) + b;
}

Expr shift(Arguments& args) {
  const Expr x = args.self(), count = args.operand("other");
  const Expr powers = powers_of_two(args.builder(), x.dtype());
  const bool is_left = args.name_has("lshift") || args.name_has("left");
  const auto usable = static_cast<std::int64_t>(8 * byte_width(args.result_dtype()));
  const std::int64_t last = std::min(usable, powers.dim(0) - (is_left ? 0 : 1)) - 1;
  const Expr factor = gather(powers, 0, clamp(count, 0, last)), in_range = (count >= 0) & (count <= last);
  return is_left ? x * select(in_range, factor, 0) : select(in_range, floor_div(x, factor), -cast(x < 0, x.dtype()));
}

Expr is_close(Arguments& args) {
  const DType dtype = args.tensor("self").dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Expr a = args.operand("self", dtype), b = args.operand("other", dtype), gap = abs(a - b);
  const Expr close = equal(a, b) | ((gap <= abs(b * args.real("rtol")) + args.real("atol")) & (gap < kInfinity));
  return args.flag("equal_nan") ? close | (is_nan(a) & is_nan(b)) : close;
}

Expr is_in(Arguments& args) {
  const auto operands = args.promoted(args.either("elements", "element"), args.either("test_elements", "test_element"));
  args.ignore({"assume_unique"});
  const Expr found = any(equal(unsqueeze(operands.first, -1), flatten(operands.second)), {-1});
  return args.flag("invert") ? !found : found;
}

Expr is_infinity(Arguments& args, double infinity) {
  const Expr x = args.own_type("self");
  return is_floating(x.dtype()) ? equal(x, infinity) : is_nan(x);
}

Expr choose(Arguments& args, Expr condition, std::string_view chosen, std::string_view otherwise) {
  const DType dtype = args.result_dtype() == DType::Bool ? DType::Bool : args.dtype();
  return select(condition, args.operand(chosen, dtype), args.operand(otherwise, dtype));
}

}  // namespace

void add_logic(Lowerings& table) {
  table.add("eq", [](Arguments& a) { return compare(a, "EQUAL"); });
  table.add("ne not_equal", [](Arguments& a) { return compare(a, "NOT_EQUAL"); });
  table.add("lt less", [](Arguments& a) { return compare(a, "LESS"); });
  table.add("le less_equal", [](Arguments& a) { return compare(a, "LESS_EQUAL"); });
  table.add("gt greater", [](Arguments& a) { return compare(a, "GREATER"); });
  table.add("ge greater_equal", [](Arguments& a) { return compare(a, "GREATER_EQUAL"); });
  table.add("isclose", is_close);
  table.add("isin", is_in);

  table.add("isnan", [](Arguments& a) { return is_nan(a.own_type("self")); });
  table.add("isinf", [](Arguments& a) { return is_infinite(a.own_type("self")); });
  table.add("isposinf", [](Arguments& a) { return is_infinity(a, kInfinity); });
  table.add("isneginf", [](Arguments& a) { return is_infinity(a, -kInfinity); });
  table.add("isfinite", [](Arguments& a) { return equal(a.own_type("self") - a.own_type("self"), 0); });
  table.add("isreal",
            [](Arguments& a) { return broadcast_to(a.builder().integer(DType::Bool, 1), a.tensor("self").sizes()); });
  table.add("signbit", [](Arguments& a) { return sign_bit(a.own_type("self")); });

  table.add("logical_not", [](Arguments& a) { return !truth(a, "self"); });
  table.add("bitwise_not",
            [](Arguments& a) { return a.result_dtype() == DType::Bool ? !truth(a, "self") : -1 - a.self(); });
  table.add("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__", bitwise);
  table.add("bitwise_left_shift bitwise_right_shift __lshift__ __rshift__", shift);

  table.add("where", [](Arguments& a) { return choose(a, truth(a, "condition"), "self", "other"); });
  table.add("masked_fill", [](Arguments& a) { return choose(a, truth(a, "mask"), "value", "self"); });
}

}  // namespace circlet::converter

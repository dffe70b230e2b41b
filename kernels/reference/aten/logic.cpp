// Comparisons, logic on truth values and on bits, and selection.
#include <functional>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

template <typename Predicate>
Tensor compare(const Arguments& args) {
  const Term a = args.term(0), b = args.term(1);
  // Two Python numbers keep their full precision.
  return a.is_number && b.is_number ? zip_test(a.tensor, b.tensor, Predicate()) : zip_test(a, b, Predicate());
}

template <typename Predicate>
Tensor logical(const Arguments& args) {
  return zip_elements<bool>(args.self().cast(DType::Bool), args.tensor("other").cast(DType::Bool), DType::Bool,
                            Predicate());
}

Tensor on_bits(const Term& a, const Term& b, std::int64_t (*function)(std::int64_t, std::int64_t)) {
  require(!is_floating(result_type({a, b})), "a bitwise operator cannot take floating operands");
  return zip_integer(a, b, function);
}

struct BitFunction {
  std::string_view names;
  std::int64_t (*apply)(std::int64_t, std::int64_t);
};

const BitFunction kBitFunctions[] = {
    {"bitwise_and __and__ _operator.and_", [](std::int64_t a, std::int64_t b) { return a & b; }},
    {"bitwise_or __or__ _operator.or_", [](std::int64_t a, std::int64_t b) { return a | b; }},
    {"bitwise_xor __xor__", [](std::int64_t a, std::int64_t b) { return a ^ b; }},
    {"bitwise_left_shift __lshift__ _operator.lshift",
     [](std::int64_t a, std::int64_t b) { return b < 0 || b > 63 ? 0 : a << b; }},
    {"bitwise_right_shift __rshift__ _operator.rshift",
     [](std::int64_t a, std::int64_t b) { return a >> (b < 0 || b > 63 ? 63 : b); }},
};

Tensor isclose(const Arguments& args) {
  const double relative = args.real("rtol"), absolute = args.real("atol");
  const bool nans_match = args.flag("equal_nan");
  return zip_test(args.term(0), args.term(1), [=](double a, double b) {
    if (a == b || (nans_match && std::isnan(a) && std::isnan(b))) return true;
    return std::isfinite(a - b) && std::abs(a - b) <= absolute + std::abs(relative * b);
  });
}

Tensor masked_fill(const Arguments& args) {
  const Tensor self = args.self();
  return where(args.tensor("mask"), converted(args.tensor("value"), self.dtype()), self);
}

}  // namespace

void add_logic(Registry& registry) {
  registry.add("eq _operator.eq", {Numerics::Steps, Form::Elementwise}, compare<std::equal_to<>>);
  registry.add("ne not_equal _operator.ne", {Numerics::Steps, Form::Elementwise}, compare<std::not_equal_to<>>);
  registry.add("lt less _operator.lt", {Numerics::Steps, Form::Monotone}, compare<std::less<>>);
  registry.add("le less_equal _operator.le", {Numerics::Steps, Form::Monotone}, compare<std::less_equal<>>);
  registry.add("gt greater _operator.gt", {Numerics::Steps, Form::Monotone}, compare<std::greater<>>);
  registry.add("ge greater_equal _operator.ge", {Numerics::Steps, Form::Monotone}, compare<std::greater_equal<>>);
  registry.add("isclose", {Numerics::RoundsThenSteps, Form::Elementwise}, isclose);
  registry.add("logical_and", {Numerics::Steps, Form::Monotone}, logical<std::logical_and<>>);
  registry.add("logical_or", {Numerics::Steps, Form::Monotone}, logical<std::logical_or<>>);
  registry.add("logical_xor", {Numerics::Steps, Form::Elementwise}, logical<std::not_equal_to<>>);
  for (const BitFunction& function : kBitFunctions) {
    registry.add_closure(
        function.names, Traits(Numerics::Exact, Form::Elementwise),
        [&function](const Arguments& args) { return Tensors{on_bits(args.term(0), args.term(1), function.apply)}; });
  }
  registry.add("bitwise_not", {Numerics::Exact, Form::Monotone}, [](const Arguments& args) {
    const Tensor ones = filled(args.self().dtype(), {}, Scalar::integer(-1));
    return on_bits(args.self(), ones, [](std::int64_t a, std::int64_t b) { return a ^ b; });
  });
  registry.add("where", {Numerics::Exact, Form::Monotone}, [](const Arguments& args) {
    return where(args.tensor("condition"), args.term("self"), args.term("other"));
  });
  registry.add("masked_fill", {Numerics::Exact, Form::Monotone}, masked_fill);
}

}  // namespace circlet::aten

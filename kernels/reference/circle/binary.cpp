// Operators that combine broadcast operands element by element.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;
using IntegerFunction = Long (*)(Long, Long);

template <typename T, typename Function>
Tensor zip(Call& call, const TensorType& type, Function function) {
  const Elements<T> left(call.input(0)), right(call.input(1));
  Result<std::conditional_t<std::is_same_v<std::invoke_result_t<Function, T, T>, double>, double, Long>> result(type);
  for_each_run(call.input(0).shape(), call.input(1).shape(), type.shape, call.parallel(), [&](const BroadcastRun& run) {
    const T *a = left.data() + run.left, *b = right.data() + run.right;
    auto* y = result.data() + run.result;
    const Long a_step = run.left_step, b_step = run.right_step;
    for (auto* end = y + run.length; y != end; ++y, a += a_step, b += b_step) *y = function(*a, *b);
  });
  return result.finish();
}

TensorType broadcast_rule(const Operands& operands) {
  operands.require_same_dtype(0, 1);
  return {operands.dtype(0), broadcast_shape(operands.shape(0), operands.shape(1))};
}

// Without `on_integers`, the operator takes floating operands only.
template <typename Function>
void arithmetic(Definitions& definitions, const char* op, Function on_reals, IntegerFunction on_integers = nullptr) {
  const auto rule = [=](const Operands& operands) {
    if (on_integers == nullptr) operands.require_floating(0);
    return broadcast_rule(operands);
  };
  definitions.add(op, rule, [=](Call& call, const TensorType& type) {
    return is_floating(type.dtype) ? zip<double>(call, type, on_reals) : zip<Long>(call, type, on_integers);
  });
}

template <typename Function>
void comparison(Definitions& definitions, const char* op, Function holds) {
  const auto rule = [](const Operands& operands) { return TensorType{DType::Bool, broadcast_rule(operands).shape}; };
  definitions.add(op, rule, [=](Call& call, const TensorType& type) {
    return is_floating(call.input(0).dtype()) ? zip<double>(call, type, holds) : zip<Long>(call, type, holds);
  });
}

void bitwise(Definitions& definitions, const char* op, bool on_bools, IntegerFunction function) {
  const auto rule = [=](const Operands& operands) {
    require(on_bools ? operands.dtype(0) == DType::Bool : !is_floating(operands.dtype(0)), "it is not defined for {}",
            dtype_name(operands.dtype(0)));
    return broadcast_rule(operands);
  };
  definitions.add(op, rule, [=](Call& call, const TensorType& type) { return zip<Long>(call, type, function); });
}

// Integers wrap, as they do on the machines that run these models.
std::uint64_t bits(Long x) { return static_cast<std::uint64_t>(x); }
Long plus(Long a, Long b) { return static_cast<Long>(bits(a) + bits(b)); }
Long minus(Long a, Long b) { return static_cast<Long>(bits(a) - bits(b)); }
Long times(Long a, Long b) { return static_cast<Long>(bits(a) * bits(b)); }

Long truncated_quotient(Long a, Long b) {
  if (b == 0) fail(ErrorKind::Undefined, "the integer {} is divided by zero", a);
  return b == -1 ? minus(0, a) : a / b;
}

Long floored_quotient(Long a, Long b) {
  const Long quotient = truncated_quotient(a, b);
  return times(quotient, b) != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

Long floored_remainder(Long a, Long b) { return minus(a, times(floored_quotient(a, b), b)); }

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Long power(Long base, Long exponent) {
  if (exponent < 0) fail(ErrorKind::Undefined, "an integer is raised to the negative power {}", exponent);
  Long result = 1;
  for (; exponent > 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 == 1) result = times(result, base);
  }
  return result;
}

TensorType add_n_rule(const Operands& operands) {
  TensorType type = operands.type(0);
  for (std::size_t slot = 1; slot < operands.count(); ++slot) {
    operands.require_same_dtype(0, slot);
    type.shape = same_shape(type.shape, operands.shape(slot));
  }
  return type;
}

template <typename T, typename Plus>
Tensor add_all(Call& call, const TensorType& type, Plus add) {
  Result<T> sum(type);
  std::fill_n(sum.data(), sum.size(), T{0});
  for (const Tensor& operand : call.inputs()) {
    std::transform(sum.data(), sum.data() + sum.size(), Elements<T>(operand).data(), sum.data(), add);
  }
  call.note_terms(std::ssize(call.inputs()));
  return sum.finish();
}

// SELECT takes a condition of the operands' shape, or one entry for each position on their first axis.
Shape condition_shape(const Node& node, Shape condition, std::size_t rank) {
  if (node.op == "SELECT" && condition.size() == 1 && rank > 1) condition.resize(rank, 1);
  return condition;
}

TensorType select_rule(const Operands& operands) {
  require(operands.dtype(0) == DType::Bool, "the condition must be bool, not {}", dtype_name(operands.dtype(0)));
  operands.require_same_dtype(1, 2);
  const Shape choices =
      (operands.node().op == "SELECT" ? same_shape : broadcast_shape)(operands.shape(1), operands.shape(2));
  return {operands.dtype(1),
          broadcast_shape(condition_shape(operands.node(), operands.shape(0), choices.size()), choices)};
}

template <typename T>
Tensor select(Call& call, const TensorType& type) {
  const Tensor& given = call.input(0);
  const Tensor condition =
      broadcast(given.reshaped(condition_shape(call.node(), given.shape(), type.shape.size())), type.shape);
  const std::uint8_t* holds = condition.values<std::uint8_t>().data();
  const Elements<T> yes(call.input(1)), no(call.input(2));
  Result<T> result(type);
  for_each_run(call.input(1).shape(), call.input(2).shape(), type.shape, call.parallel(), [&](const BroadcastRun& run) {
    for (Long i = 0; i < run.length; ++i) {
      result[run.result + i] =
          holds[run.result + i] != 0 ? yes[run.left + i * run.left_step] : no[run.right + i * run.right_step];
    }
  });
  return result.finish();
}

}  // namespace

void define_binary(Definitions& d) {
  // clang-format off
  arithmetic(d, "ADD", std::plus<double>(), plus);
  arithmetic(d, "SUB", std::minus<double>(), minus);
  arithmetic(d, "MUL", std::multiplies<double>(), times);
  arithmetic(d, "DIV", std::divides<double>(), truncated_quotient);
  arithmetic(d, "FLOOR_DIV", [](double a, double b) { return std::floor(a / b); }, floored_quotient);
  arithmetic(d, "FLOOR_MOD", real_remainder, floored_remainder);
  arithmetic(d, "POW", [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); }, power);
  arithmetic(d, "SQUARED_DIFFERENCE", [](double a, double b) { return (a - b) * (a - b); },
                                              [](Long a, Long b) { return times(minus(a, b), minus(a, b)); });
  arithmetic(d, "MAXIMUM", [](double a, double b) { return a > b || std::isnan(a) ? a : b; },
                                  [](Long a, Long b) { return std::max(a, b); });
  arithmetic(d, "MINIMUM", [](double a, double b) { return a < b || std::isnan(a) ? a : b; },
                                  [](Long a, Long b) { return std::min(a, b); });
  // clang-format on
  arithmetic(d, "ATAN2", [](double y, double x) { return std::atan2(y, x); });
  arithmetic(d, "PRELU", [](double x, double alpha) { return x >= 0 ? x : alpha * x; });

  comparison(d, "EQUAL", std::equal_to<>());
  comparison(d, "NOT_EQUAL", std::not_equal_to<>());
  comparison(d, "LESS", std::less<>());
  comparison(d, "LESS_EQUAL", std::less_equal<>());
  comparison(d, "GREATER", std::greater<>());
  comparison(d, "GREATER_EQUAL", std::greater_equal<>());

  bitwise(d, "LOGICAL_AND", true, [](Long a, Long b) { return a & b; });
  bitwise(d, "LOGICAL_OR", true, [](Long a, Long b) { return a | b; });
  bitwise(d, "BITWISE_XOR", false, [](Long a, Long b) { return a ^ b; });
  bitwise(d, "RIGHT_SHIFT", false, [](Long a, Long b) { return a >> std::clamp<Long>(b, 0, 63); });
  bitwise(d, "STABLEHLO_AND", false, [](Long a, Long b) { return a & b; });
  bitwise(d, "STABLEHLO_SHIFT_LEFT", false,
          [](Long a, Long b) { return b < 0 || b > 63 ? 0 : static_cast<Long>(static_cast<std::uint64_t>(a) << b); });
  for (const auto& [twin, op] : {std::pair{"STABLEHLO_ADD", "ADD"},
                                 {"STABLEHLO_MULTIPLY", "MUL"},
                                 {"STABLEHLO_MAXIMUM", "MAXIMUM"},
                                 {"STABLEHLO_MINIMUM", "MINIMUM"}}) {
    d.add(twin, d.all().at(op));
  }

  d.add("ADD_N", add_n_rule, [](Call& call, const TensorType& type) {
    return is_floating(type.dtype) ? add_all<double>(call, type, std::plus<>()) : add_all<Long>(call, type, plus);
  });
  for (const char* op : {"SELECT", "SELECT_V2"}) {
    d.add(op, select_rule, [](Call& call, const TensorType& type) {
      return is_floating(type.dtype) ? select<double>(call, type) : select<Long>(call, type);
    });
  }
}

}  // namespace circlet::circle

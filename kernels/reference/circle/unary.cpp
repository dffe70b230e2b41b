// Operators that map each element on its own.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"
#include "runtime/core/encoding.h"

namespace circlet::circle {
namespace {

template <typename T, typename Function>
Tensor map(Call& call, const TensorType& type, Function function) {
  const Elements<T> x(call.input(0));
  Result<T> y(type);
  for_each_piece(y.size(), 1, call.parallel(), [&](std::int64_t begin, std::int64_t end) {
    std::transform(x.data() + begin, x.data() + end, y.data() + begin, function);
  });
  return y.finish();
}

using IntegerFunction = std::int64_t (*)(std::int64_t);

// Without `on_integers`, the operator takes floating operands only.
template <typename Function>
void define(Definitions& definitions, const char* op, Function on_reals, IntegerFunction on_integers = nullptr) {
  definitions.add(
      op, on_integers != nullptr ? like_input : like_floating_input, [=](Call& call, const TensorType& type) {
        return is_floating(type.dtype) ? map<double>(call, type, on_reals) : map<std::int64_t>(call, type, on_integers);
      });
}

std::int64_t negated(std::int64_t x) { return static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x)); }
std::int64_t squared(std::int64_t x) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(x));
}
double clamped(double x, double lowest, double highest) { return std::min(std::max(x, lowest), highest); }

Tensor gelu(Call& call, const TensorType& type) {
  if (!flag_option(call.node(), "approximate")) {
    return map<double>(call, type, [](double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); });
  }
  // (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which does not cancel.
  const double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return map<double>(call, type, [=](double x) { return x / (1 + std::exp(-scale * (x + 0.044715 * x * x * x))); });
}

Tensor leaky_relu(Call& call, const TensorType& type) {
  const double alpha = real_option(call.node(), "alpha");
  return map<double>(call, type, [=](double x) { return x > 0 ? x : alpha * x; });
}

TensorType cast_rule(const Operands& operands) {
  const Attribute* option = operands.node().attributes.find("out_data_type");
  return {option != nullptr ? option->dtype() : operands.declared().dtype, operands.shape(0)};
}

Tensor cast(Call& call, const TensorType& type) {
  const Tensor& x = call.input(0);
  if (x.dtype() == type.dtype) return x;
  const bool widens =
      is_floating(x.dtype()) && is_floating(type.dtype) && byte_width(type.dtype) > byte_width(x.dtype());
  // Weights in half precision are widened by their readers, a piece at a time.
  if (widens && type.dtype == DType::Float32 && !x.is_writable()) return as_float32(x);
  if (!widens) return x.cast(type.dtype).widened();
  Tensor y = Tensor::wide_uninitialized(type.dtype, type.shape);
  y.assign(x);
  return y;
}

// QUANTIZE and DEQUANTIZE do nothing but cross into or out of their tensors' scales, which happens around the kernel.
TensorType dequantize_rule(const Operands& operands) {
  operands.require_floating(0);
  return {DType::Float32, operands.shape(0)};
}

TensorType quantize_rule(const Operands& operands) {
  require(is_floating(operands.dtype(0)), "the operand is {}, but has no scale", dtype_name(operands.dtype(0)));
  return operands.type(0);
}

Tensor fake_quant(Call& call, const TensorType& type) {
  const auto minimum = static_cast<float>(real_option(call.node(), "min"));
  const auto maximum = static_cast<float>(real_option(call.node(), "max"));
  const std::int64_t bits = integer_option(call.node(), "num_bits");
  require(bits >= 2 && bits <= 16 && minimum < maximum, "{} bits from {} to {} are no grid", bits, minimum, maximum);
  const float first = flag_option(call.node(), "narrow_range") ? 1 : 0, last = static_cast<float>((1 << bits) - 1);
  const float step = (maximum - minimum) / (last - first);
  const float zero = std::clamp(std::round(first - minimum / step), first, last);
  const double lowest = (first - zero) * step, highest = (last - zero) * step;
  return map<double>(
      call, type, [=](double x) { return std::round((clamped(x, lowest, highest) - lowest) / step) * step + lowest; });
}

// How many of the boundaries each element has reached.
Tensor bucketize(Call& call, const TensorType& type) {
  std::vector<double> boundaries;
  const Attribute listed = call.node().attributes.get_or("boundaries", Attribute::List());
  for (const Attribute& boundary : listed.list()) boundaries.push_back(boundary.real());
  require(std::is_sorted(boundaries.begin(), boundaries.end()), "the boundaries are not sorted");
  const Reals x(call.input(0));
  Result<std::int64_t> y(type);
  for (std::int64_t i = 0; i < y.size(); ++i)
    y[i] = std::upper_bound(boundaries.begin(), boundaries.end(), x[i]) - boundaries.begin();
  return y.finish();
}

// Between types of unequal widths, the narrower one has a last axis for the parts of the wider.
TensorType bitcast_rule(const Operands& operands) {
  TensorType type{operands.declared().dtype, operands.shape(0)};
  for (const DType dtype : {type.dtype, operands.dtype(0)})
    require(dtype > DType::Int4, "it is not defined for {}", dtype_name(dtype));
  const auto from = static_cast<std::int64_t>(byte_width(operands.dtype(0)));
  const auto to = static_cast<std::int64_t>(byte_width(type.dtype));
  if (from > to) type.shape.push_back(from / to);
  if (from < to) {
    require(!type.shape.empty(), "the operand is a scalar");
    same_size(type.shape.back(), to / from, "the last size and the ratio of the widths");
    type.shape.pop_back();
  }
  return type;
}

TensorType logical_not_rule(const Operands& operands) {
  require(operands.dtype(0) == DType::Bool, "the operand must be bool, not {}", dtype_name(operands.dtype(0)));
  return operands.type(0);
}

}  // namespace

void define_unary(Definitions& d) {
  using Long = std::int64_t;
  // clang-format off
  define(d, "ABS", [](double x) { return std::fabs(x); }, [](Long x) { return x < 0 ? negated(x) : x; });
  define(d, "NEG", [](double x) { return -x; }, negated);
  define(d, "SQUARE", [](double x) { return x * x; }, squared);
  define(d, "SIGN", [](double x) -> double { return (x > 0) - (x < 0); },
                           [](Long x) -> Long { return (x > 0) - (x < 0); });
  define(d, "RELU", [](double x) { return std::max(x, 0.0); }, [](Long x) { return std::max<Long>(x, 0); });
  // clang-format on
  define(d, "RELU6", [](double x) { return clamped(x, 0, 6); });
  define(d, "RELU_0_TO_1", [](double x) { return clamped(x, 0, 1); });
  define(d, "RELU_N1_TO_1", [](double x) { return clamped(x, -1, 1); });
  define(d, "FLOOR", [](double x) { return std::floor(x); });
  define(d, "CEIL", [](double x) { return std::ceil(x); });
  define(d, "ROUND", [](double x) { return std::nearbyint(x); });
  define(d, "EXP", [](double x) { return std::exp(x); });
  define(d, "LOG", [](double x) { return std::log(x); });
  define(d, "SIN", [](double x) { return std::sin(x); });
  define(d, "COS", [](double x) { return std::cos(x); });
  define(d, "TANH", [](double x) { return std::tanh(x); });
  define(d, "SQRT", [](double x) { return std::sqrt(x); });
  define(d, "RSQRT", [](double x) { return 1 / std::sqrt(x); });
  define(d, "LOGISTIC", [](double x) { return 1 / (1 + std::exp(-x)); });
  define(d, "ELU", [](double x) { return x < 0 ? std::expm1(x) : x; });
  define(d, "HARD_SWISH", [](double x) { return x * clamped(x + 3, 0, 6) / 6; });
  // ONE's importers write the first, and TensorFlow's converter the second.
  for (const char* op : {"CUSTOM:Erf", "CUSTOM:FlexErf"}) define(d, op, [](double x) { return std::erf(x); });
  d.add(
      "BUCKETIZE",
      [](const Operands& operands) {
        return TensorType{DType::Int32, operands.shape(0)};
      },
      bucketize);
  d.add("BITCAST", bitcast_rule, [](Call& call, const TensorType& type) {
    const Tensor x = call.input(0).narrowed();
    Tensor y = Tensor::uninitialized(type.dtype, type.shape);
    std::copy(x.bytes().begin(), x.bytes().end(), y.mutable_bytes().begin());
    return y.widened();
  });
  d.add("GELU", like_floating_input, gelu);
  d.add("LEAKY_RELU", like_floating_input, leaky_relu);
  d.add("LOGICAL_NOT", logical_not_rule,
        [](Call& call, const TensorType& type) { return map<Long>(call, type, [](Long x) { return 1 - x; }); });
  d.add("CAST", cast_rule, cast);
  d.add("DEQUANTIZE", dequantize_rule, cast);
  d.add("QUANTIZE", quantize_rule, cast);
  d.add("FAKE_QUANT", like_floating_input, fake_quant);
}

}  // namespace circlet::circle

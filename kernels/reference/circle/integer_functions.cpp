#include "kernels/reference/circle/integer_functions.h"

#include <cmath>
#include <numbers>

#include "kernels/reference/circle/fixed_point_functions.h"
#include "kernels/reference/circle/integer_operands.h"

namespace circlet::circle {
namespace {

// `steps` maps a distance from the operand's zero point to one from the result's.
Tensor map_steps(const Call& call, const std::function<Long(Long)>& steps) {
  const Grid in(call.input_value(0));
  if (call.input(0).size() <= in.highest - in.lowest) return finish(call, centred(call, 0, steps));
  std::vector<Long> table;
  for (Long stored = in.lowest; stored <= in.highest; ++stored) table.push_back(steps(stored - in.zero_point));
  return finish(call, centred(call, 0, [&](Long x) {
                  return table.at(static_cast<std::size_t>(x + in.zero_point - in.lowest));
                }));
}

Long whole(float steps) { return std::isnan(steps) ? 0 : static_cast<Long>(std::clamp(steps, -0x1p40F, 0x1p40F)); }

// In float32, as the runtimes fill their tables. Outside its domain a function gives an end of the result's range.
std::function<float(float)> tabulated_function(const Node& node, const Grid& out) {
  const float lowest = static_cast<float>(out.lowest - out.zero_point) * out.scale;
  const float highest = static_cast<float>(out.highest - out.zero_point) * out.scale;
  if (node.op == "LOGISTIC") return [](float x) { return 1 / (1 + std::exp(-x)); };
  if (node.op == "TANH") return [](float x) { return std::tanh(x); };
  if (node.op == "EXP") return [](float x) { return std::exp(x); };
  if (node.op == "ELU") return [](float x) { return x < 0 ? std::expm1(x) : x; };
  if (node.op == "LOG") return [=](float x) { return x > 0 ? std::log(x) : lowest; };
  if (node.op == "RSQRT") return [=](float x) { return x > 0 ? 1 / std::sqrt(x) : highest; };
  if (!flag_option(node, "approximate")) {
    return [](float x) { return 0.5F * x * std::erfc(x * -std::numbers::sqrt2_v<float> / 2); };
  }
  const auto factor = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return [=](float x) { return 0.5F * x * (1 + std::tanh(factor * (x + 0.044715F * x * x * x))); };
}

Long within_16_bits(Long x) { return std::clamp<Long>(x, INT16_MIN, INT16_MAX); }

}  // namespace

// At 8 bits the table has an entry for each operand, and at 16 bits one for every 128.
Tensor table_function(const Definition&, Call& call) {
  const Grid in(call.input_value(0)), out(call.output_value(0));
  const std::function<float(float)> function = tabulated_function(call.node(), out);
  if (call.input(0).dtype() == DType::Int16) return map_steps(call, Polyline(function, in.scale, 0, out.scale));
  const float steps_in_one = 1 / out.scale;
  return map_steps(
      call, [&](Long x) { return whole(std::round(function(in.scale * static_cast<float>(x)) * steps_in_one)); });
}

// At 16 bits both read the logistic function's samples, since tanh(x) is 2 logistic(2x) - 1.
Tensor logistic_or_tanh(const Definition& definition, Call& call) {
  if (call.input(0).dtype() != DType::Int16) return table_function(definition, call);
  const bool is_tanh = call.node().op == "TANH";
  double factor = double{input_scale(call, 0)} * 4096;
  for (const double usual : {1, is_tanh ? 2 : 1}) factor = std::fabs(std::log2(factor / usual)) < 1e-3 ? usual : factor;
  int shift = 0;
  for (factor *= 3; factor <= INT16_MAX / 2.0 && shift <= 30; factor *= 2) ++shift;
  const auto whole_factor = static_cast<Long>(std::min(factor, 0x1p30));

  const int bits = is_tanh ? 8 : 9;
  return map_steps(call, [=](Long x) {
    const Long at = (x * whole_factor + (Long{1} << shift) / 2) >> shift;
    const Long beyond = Long{is_tanh ? UINT16_MAX : UINT16_MAX - 1} << bits;
    const Long y = std::abs(at) >> bits < kLastLogisticSample ? sampled_logistic(std::abs(at), bits) : beyond;
    const Long from_middle = shift_down(y - (Long{32768} << bits), is_tanh ? 8 : 10);
    return (at < 0 ? -from_middle : from_middle) + (is_tanh ? 0 : 16384);
  });
}

// In 16 bits: the operand on the result's scale, times a gate that goes from 0 at -3 to 1 at 3.
Tensor integer_hard_swish(const Definition&, Call& call) {
  const float fine = input_scale(call, 0) / 128;
  const Multiplier to_result(fine / output_scale(call)), to_gate(fine / (3.0F / 32768));
  const auto times = [](Long x, const Multiplier& factor) { return (x * factor.short_mantissa() + (1 << 14)) >> 15; };
  return map_steps(call, [&](Long steps) {
    const Long x = within_16_bits(steps * 128);
    const Long gate = to_gate.exponent > 0
                          ? within_16_bits(2 * times(within_16_bits(x * (Long{1} << (to_gate.exponent - 1))), to_gate))
                          : shift_down(times(x, to_gate), -to_gate.exponent);
    return shift_down((gate + 32768) / 2 * times(x, to_result) / 32768, -to_result.exponent);
  });
}

// The quotient is truncated.
Tensor integer_sqrt(const Definition&, Call& call) {
  const float in = input_scale(call, 0), out = output_scale(call);
  return map_steps(call, [=](Long x) { return whole(std::sqrt(in * static_cast<float>(x)) / out); });
}

// At 8 bits the root of the integer is kept to 20 binary places.
Tensor integer_rsqrt(const Definition& definition, Call& call) {
  if (call.input(0).dtype() == DType::Int16) return table_function(definition, call);
  Multiplier to_result(1.0 / (std::sqrt(input_scale(call, 0)) * output_scale(call)));
  to_result.exponent -= 20;
  return map_steps(call, [&](Long x) -> Long {
    if (x <= 0) return INT32_MAX;
    const Fraction root = fixed_inverse_root(x);
    return to_result.times(Multiplier(root.mantissa, 20 - root.shift).times(1));
  });
}

}  // namespace circlet::circle

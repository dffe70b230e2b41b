#include "kernels/reference/circle/integer_kernels.h"

#include <bit>
#include <cmath>
#include <map>

#include "kernels/reference/circle/fixed_point_functions.h"
#include "kernels/reference/circle/integer_functions.h"
#include "kernels/reference/circle/integer_operands.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/quantization.h"

namespace circlet::circle {
namespace {

// Runtimes apply a weight's scales along the output channels, whichever axis the file names.
Tensor centred_weights(const Call& call) {
  const Value& value = call.input_value(1);
  Tensor weights = call.input(1).cast(DType::Float32);
  const std::size_t scales = value.quantization->scales.size();
  const std::optional<WeightedSlots> slots = weighted_slots(call.node());
  const bool last = !slots || slots->channel_axis != 0;
  const Shape shape = weights.rank() == 0 ? Shape{1} : weights.shape();
  const Lanes lanes(shape, last ? shape.size() - 1 : 0);
  require(scales == 1 || std::cmp_equal(scales, lanes.length), "'{}' has {} scales for {} output channels", value.name,
          scales, lanes.length);
  float* weight = weights.mutable_values<float>().data();
  for (Long run = 0; lanes.inner > 0 && run < lanes.outer * lanes.length; ++run, weight += lanes.inner) {
    const auto zero_point = static_cast<float>(checked_zero_point(value, static_cast<std::size_t>(run) % scales));
    for (Long i = 0; zero_point != 0 && i < lanes.inner; ++i) weight[i] -= zero_point;
  }
  return weights;
}

// Whole numbers of this size multiply and add exactly in float64.
Tensor product(const Definition& definition, Call& call) {
  const std::string& op = call.node().op;
  const std::size_t data = circle_operator(op).operands.data;
  Tensors inputs = call.inputs();
  inputs[data] = centred(call, data).cast(DType::Float32);
  inputs[1] = centred_weights(call);
  if (const auto slots = weighted_slots(call.node()); slots && call.has_input(slots->bias))
    inputs[slots->bias] = inputs[slots->bias].cast(DType::Float64);
  const Tensor sums = run_on(definition, call, std::move(inputs));

  const DType dtype = call.input(data).dtype();
  const std::vector<float>& weight_scales = call.input_value(1).quantization->scales;
  const float in = input_scale(call, data), out = output_scale(call);
  std::vector<double> factors;
  std::vector<Multiplier> multipliers;
  for (const float scale : weight_scales) {
    multipliers.emplace_back(factors.emplace_back(double{in} * scale / out));
  }
  const bool scales_in_float64 = op == "FULLY_CONNECTED";
  return finish(call, sums, Activation(call.node()), [&](Long sum, Long channel) -> Long {
    const std::size_t which = factors.size() == 1 ? 0 : static_cast<std::size_t>(channel);
    if (scales_in_float64) return std::llround(std::clamp(static_cast<double>(sum) * factors[which], -0x1p40, 0x1p40));
    return dtype == DType::Int16 ? multipliers[which].times_long(sum) : multipliers[which].times(sum);
  });
}

// An int16 ADD or SUB whose scales are powers of two rounds its finer operand to the result's scale first. This gives
// each operand's shift.
std::optional<std::array<int, 2>> power_of_two_shifts(const Call& call) {
  if (call.input(0).dtype() != DType::Int16 || call.node().op == "SQUARED_DIFFERENCE" ||
      !call.node().attributes.get_or("pot_scale_int16", true).boolean())
    return std::nullopt;
  std::array<int, 3> powers{};
  for (std::size_t i = 0; i < powers.size(); ++i) {
    const float power = std::log2(i < 2 ? input_scale(call, i) : output_scale(call));
    if (std::fabs(power - std::round(power)) >= 1e-3F) return std::nullopt;
    powers[i] = static_cast<int>(std::round(power));
  }
  if (std::max(powers[0], powers[1]) != powers[2]) return std::nullopt;
  return std::array{powers[2] - powers[0], powers[2] - powers[1]};
}

// Both operands are shifted up and brought to a common scale, twice the larger of their own.
Tensor sum_or_difference(const Definition& definition, Call& call) {
  if (const auto shifts = power_of_two_shifts(call)) {
    const auto shifted = [&](std::size_t slot) {
      return centred(call, slot, [bits = shifts->at(slot)](Long x) { return shift_down(x, bits); });
    };
    return finish(call, run_on(definition, call, {shifted(0), shifted(1)}));
  }
  const bool squares = call.node().op == "SQUARED_DIFFERENCE", is_16_bit = call.input(0).dtype() == DType::Int16;
  const Long headroom = Long{1} << (squares ? (is_16_bit ? 0 : 7) : (is_16_bit ? 15 : 20));
  const double common = 2 * double{std::max(input_scale(call, 0), input_scale(call, 1))};
  Tensors inputs;
  for (const std::size_t slot : {0, 1}) {
    const Multiplier to_common(input_scale(call, slot) / common);
    inputs.push_back(centred(call, slot, [&](Long x) { return to_common.times(x * headroom); }));
  }
  const double unit = common / static_cast<double>(headroom);
  return finish(call, run_on(definition, call, std::move(inputs)),
                Multiplier((squares ? unit * unit : unit) / output_scale(call)));
}

Tensor multiply(const Definition& definition, Call& call) {
  return finish(call, run_on(definition, call, {centred(call, 0), centred(call, 1)}),
                Multiplier(double{input_scale(call, 0)} * input_scale(call, 1) / output_scale(call)));
}

Tensor requantize(const Definition&, Call& call) {
  return finish(call, centred(call, 0), Multiplier(double{input_scale(call, 0)} / output_scale(call)));
}

Tensor absolute(const Definition&, Call& call) {
  return finish(call, centred(call, 0, [](Long x) { return std::abs(x); }),
                Multiplier(double{input_scale(call, 0)} / output_scale(call)));
}

Tensor relu(const Definition&, Call& call) {
  const Multiplier multiplier(double{input_scale(call, 0)} / output_scale(call));
  const Activation activation(Node{.attributes = {{"fused_activation_function", call.node().op}}});
  return finish(call, centred(call, 0), activation, [&](Long x, Long) { return multiplier.times(x); });
}

Tensor leaky_relu(const Definition&, Call& call) {
  const double in = input_scale(call, 0), out = output_scale(call);
  const Multiplier above(in / out), below(in * real_option(call.node(), "alpha") / out);
  return finish(call, centred(call, 0), Activation(call.node()),
                [&](Long x, Long) { return (x >= 0 ? above : below).times(x); });
}

// Only luci-interpreter takes a scale for each slope.
Tensor prelu(const Definition& definition, Call& call) {
  const double in = input_scale(call, 0), out = output_scale(call);
  const std::vector<float>& scales = call.input_value(1).quantization->scales;
  const Multiplier above(in / out);
  std::vector<Multiplier> below;
  below.reserve(scales.size());
  for (const float scale : scales) below.emplace_back(in * scale / out);
  const Tensor x = centred(call, 0).cast(DType::Float64);
  const Longs products(run_on(definition, call, {x, centred_weights(call).cast(DType::Float64)}));
  const Tensor spread = broadcast(x, broadcast_shape(x.shape(), call.input(1).shape()));
  Long position = 0;
  return finish(call, spread, Activation(call.node()), [&](Long value, Long channel) {
    return (value >= 0 ? above : below[static_cast<std::size_t>(channel) % below.size()]).times(products[position++]);
  });
}

// The dividend, shifted up as far as it goes, times the divisor's reciprocal. Division by zero saturates.
Tensor divide(const Definition& definition, Call& call) {
  const Shape shape = checked_shape(definition, call);
  const Multiplier factor(input_scale(call, 0) / (double{input_scale(call, 1)} * output_scale(call)));
  const Longs divisors(broadcast(centred(call, 1), shape));
  Long position = 0;
  return finish(call, broadcast(centred(call, 0), shape), Activation(call.node()), [&](Long x, Long) -> Long {
    const Long divisor = divisors[position++];
    if (divisor == 0) return x * (1 << 20);
    if (divisor < 0) x = -x;
    const Fraction reciprocal = fixed_reciprocal(std::abs(divisor));
    const int room = 31 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(x < 0 ? ~x : x)));
    const Long quotient = high_product(x * (Long{1} << room), reciprocal.mantissa);
    const int shift = reciprocal.shift + room - factor.exponent;
    return shift_down(high_product(quotient, factor.mantissa), std::max(shift, 0));
  });
}

// Each operand is rounded to a multiple of 1/256, whatever its scale.
Tensor compare(const Definition& definition, Call& call) {
  Tensors inputs;
  for (const std::size_t slot : {0, 1}) {
    const Multiplier to_real(input_scale(call, slot));
    inputs.push_back(centred(call, slot, [&](Long x) { return to_real.times(x * 256); }));
  }
  return run_on(definition, call, std::move(inputs));
}

// An operand on another grid is brought to the result's in float32.
Tensor concatenate(const Definition& definition, Call& call) {
  const Grid out(call.output_value(0));
  Tensors inputs;
  for (std::size_t slot = 0; slot < call.inputs().size(); ++slot) {
    const Grid in(call.input_value(slot));
    const float factor = in.scale * (1 / out.scale), offset = static_cast<float>(-in.zero_point) * factor;
    const bool is_same = in.scale == out.scale && in.zero_point == out.zero_point;
    inputs.push_back(centred(call, slot, [&](Long x) {
      const float steps = std::round(static_cast<float>(x + in.zero_point) * factor + offset);
      return is_same ? x : static_cast<Long>(std::fmin(std::fmax(steps, -0x1p30F), 0x1p30F));
    }));
  }
  return finish(call, run_on(definition, call, std::move(inputs)));
}

// The stored integers are averaged, and rounded with ties away from zero.
Tensor average_pool(const Definition& definition, Call& call) {
  Tensor averages = run_on(definition, call, {call.input(0).cast(DType::Float64)});
  for (double& average : averages.mutable_values<double>()) average = std::round(average);
  const Long zero_point = Grid(call.output_value(0)).zero_point;
  return finish(call, averages, Activation(call.node()), [&](Long x, Long) { return x - zero_point; });
}

// MEAN too adds up, and folds the division into its factor.
Tensor sum_or_mean(const Definition& definition, Call& call) {
  Tensor sums = run_on(definition, call, {centred(call, 0).cast(DType::Float64), call.input(1)});
  const Multiplier multiplier(double{input_scale(call, 0)} / output_scale(call));
  if (call.node().op == "SUM") return finish(call, sums, multiplier);
  for (double& mean : sums.mutable_values<double>()) {
    mean = std::isnan(mean) ? 0 : std::round(mean * static_cast<double>(call.terms()));
  }
  return finish(call, sums, multiplier.over(call.terms()));
}

// The running product is rescaled after every factor, by an equal share of the result's scale.
Tensor reduce_product(const Definition& definition, Call& call) {
  const Shape shape = checked_shape(definition, call), whole = call.input(0).shape();
  Shape kept = whole;
  for (const Long axis : whole.empty() ? Integers() : call.input(1).to_integers())
    kept[checked_axis(axis, kept.size())] = 1;
  const Longs x(centred(call, 0));
  if (x.size() == 0)
    return finish(call, Tensor::full(DType::Int64, shape, Scalar::integer(1)), Multiplier(1 / output_scale(call)));
  const Long factors = x.size() / element_count(shape);
  const Multiplier share(input_scale(call, 0) / std::pow(output_scale(call), 1.0 / static_cast<double>(factors)));
  std::vector<std::optional<Long>> products(static_cast<std::size_t>(element_count(shape)));
  for_each_run(whole, kept, whole, Parallel::serial(), [&](const BroadcastRun& run) {
    for (Long i = 0; i < run.length; ++i) {
      std::optional<Long>& product = products[static_cast<std::size_t>(run.right + i * run.right_step)];
      product = product ? static_cast<std::int32_t>(share.times_long(*product * x[run.result + i])) : x[run.result + i];
    }
  });
  std::size_t position = 0;
  return finish(call, Tensor::zeros(DType::Int64, shape), Activation(call.node()),
                [&](Long, Long) { return share.times_long(products[position++].value_or(0)); });
}

// One of a node's quantized operands, and its result.
struct Ends {
  const Node& node;
  const Value &in, &out;

  bool is_16_bit() const { return in.type.dtype == DType::Int16; }
  static float scale(const Value& value) { return value.quantization->scales[0]; }
  static Long zero_point(const Value& value) { return value.quantization->zero_points.at(0); }
  // `zero` counts from the lowest integer of the result's type.
  bool result_is(float wanted, Long zero) const {
    return std::fabs(scale(out) / wanted - 1) <= 1e-3F && zero_point(out) == lowest_integer(out.type.dtype) + zero;
  }
};

bool any_grids(const Ends&) { return true; }

bool same_grid(const Ends& e) {
  return Ends::scale(e.in) == Ends::scale(e.out) && Ends::zero_point(e.in) == Ends::zero_point(e.out);
}

// A type of 8 bits, or int16 without a zero point.
bool is_usual(const Value& value) {
  const DType dtype = value.type.dtype;
  const Long zero = Ends::zero_point(value);
  if (dtype == DType::Int16) return zero == 0;
  return (dtype == DType::Int8 || dtype == DType::UInt8) && zero >= lowest_integer(dtype) &&
         zero <= highest_integer(dtype);
}

bool usual_grids(const Ends& e) { return is_usual(e.in) && is_usual(e.out) && e.in.type.dtype == e.out.type.dtype; }
bool at_8_bits(const Ends& e) { return usual_grids(e) && !e.is_16_bit(); }
bool suits_logistic(const Ends& e) { return usual_grids(e) && (!e.is_16_bit() || e.result_is(0x1p-15F, 32768)); }

bool suits_softmax(const Ends& e) {
  const double step = real_option(e.node, "beta") * Ends::scale(e.in);
  if (!is_usual(e.in) || !(step > 0x1p-26 && step < 0x1p20)) return false;
  return e.is_16_bit() ? suits_logistic(e) && step < 4 : at_8_bits(e) || e.out.type.dtype == DType::Int16;
}

bool suits_equality(const Ends& e) { return is_usual(e.in) && Ends::scale(e.in) < 1; }
// LiteRT orders int16 by the stored integers, which is right only where the way through float gives the same.
bool suits_order(const Ends& e) { return suits_equality(e) && !e.is_16_bit(); }

struct Entry {
  IntegerKernel kernel;
  std::size_t operands;  // how many must be quantized, from the first that is data or weights
  bool (*suits)(const Ends&) = any_grids;
  bool approximates = false;
};

const std::map<std::string_view, Entry>& entries() {
  constexpr std::size_t kAll = SIZE_MAX;
  static const std::map<std::string_view, Entry> all{
      {"CONV_2D", {product, 2}},
      {"DEPTHWISE_CONV_2D", {product, 2}},
      {"TRANSPOSE_CONV", {product, 2}},
      {"FULLY_CONNECTED", {product, 2}},
      {"BATCH_MATMUL", {product, 2}},
      {"ADD", {sum_or_difference, 2}},
      {"SUB", {sum_or_difference, 2}},
      {"SQUARED_DIFFERENCE", {sum_or_difference, 2}},
      {"MUL", {multiply, 2}},
      {"DIV", {divide, 2, usual_grids}},
      {"PRELU", {prelu, 2}},
      {"QUANTIZE", {requantize, 1}},
      {"ABS", {absolute, 1}},
      {"RELU", {relu, 1}},
      {"RELU6", {relu, 1}},
      {"RELU_0_TO_1", {relu, 1}},
      {"RELU_N1_TO_1", {relu, 1}},
      {"LEAKY_RELU", {leaky_relu, 1}},
      {"AVERAGE_POOL_2D", {average_pool, 1, same_grid}},
      {"MEAN", {sum_or_mean, 1}},
      {"SUM", {sum_or_mean, 1}},
      {"CONCATENATION", {concatenate, kAll, [](const Ends& e) { return e.out.type.dtype == DType::UInt8; }}},
      {"REDUCE_PROD", {reduce_product, 1, usual_grids, true}},
      {"EQUAL", {compare, 2, suits_equality, true}},
      {"NOT_EQUAL", {compare, 2, suits_equality, true}},
      {"LESS", {compare, 2, suits_order, true}},
      {"LESS_EQUAL", {compare, 2, suits_order, true}},
      {"GREATER", {compare, 2, suits_order, true}},
      {"GREATER_EQUAL", {compare, 2, suits_order, true}},
      {"EXP", {table_function, 1, usual_grids, true}},
      {"LOG", {table_function, 1, usual_grids, true}},
      {"ELU", {table_function, 1, at_8_bits}},
      {"GELU", {table_function, 1, at_8_bits}},
      {"SQRT", {integer_sqrt, 1, usual_grids, true}},
      {"RSQRT", {integer_rsqrt, 1, usual_grids, true}},
      {"LOGISTIC", {logistic_or_tanh, 1, suits_logistic, true}},
      {"TANH", {logistic_or_tanh, 1, suits_logistic, true}},
      {"HARD_SWISH",
       {integer_hard_swish, 1,
        [](const Ends& e) { return at_8_bits(e) && Ends::scale(e.in) / 128 / Ends::scale(e.out) < 1; }, true}},
      {"SOFTMAX", {integer_softmax, 1, suits_softmax, true}},
      {"LOG_SOFTMAX",
       {integer_log_softmax, 1, [](const Ends& e) { return at_8_bits(e) && e.result_is(0x1p-4F, 255); }, true}},
      {"L2_NORMALIZATION",
       {integer_l2_normalization, 1, [](const Ends& e) { return at_8_bits(e) && e.result_is(0x1p-7F, 128); }, true}},
      {"RESIZE_BILINEAR",
       {integer_bilinear, 1,
        [](const Ends& e) {
          return (usual_grids(e) || e.is_16_bit()) && e.in.type.dtype == e.out.type.dtype && same_grid(e);
        },
        true}},
  };
  return all;
}

}  // namespace

IntegerKernel integer_kernel_for(const Graph& graph, const Node& node) {
  const auto found = entries().find(node.op);
  if (found == entries().end() || node.outputs.size() != 1) return nullptr;
  const Entry& entry = found->second;
  const auto input = [&](std::size_t slot) {
    return slot < node.inputs.size() && node.inputs[slot] != kNoValue ? &graph.value(node.inputs[slot]) : nullptr;
  };
  const Value& result = graph.value(node.outputs[0]);
  const bool is_fit = entry.kernel == compare ? result.type.dtype == DType::Bool
                                              : is_quantized(result) && result.quantization->scales.size() == 1;
  if (!is_fit || byte_width(result.type.dtype) > 4) return nullptr;
  const std::optional<WeightedSlots> weighted = weighted_slots(node);
  const std::size_t first = weighted ? std::min(weighted->data, WeightedSlots::kWeights) : 0;
  const std::size_t count = entry.operands == SIZE_MAX ? std::max<std::size_t>(node.inputs.size(), 1) : entry.operands;
  for (std::size_t slot = first; slot < first + count; ++slot) {
    const Value* operand = input(slot);
    if (operand == nullptr || !is_quantized(*operand) || byte_width(operand->type.dtype) > 2) return nullptr;
    const Quantization& grid = *operand->quantization;
    const bool is_slopes = node.op == "PRELU" && grid.axis + 1 == std::ssize(operand->type.shape);
    if (grid.scales.size() > 1 && !(slot == 1 && (weighted || is_slopes))) return nullptr;
    if (!entry.suits({node, *operand, result})) return nullptr;
  }
  if (weighted && input(weighted->bias) != nullptr && !is_integer(input(weighted->bias)->type.dtype)) return nullptr;
  return entry.kernel;
}

std::vector<std::string> approximated_operators() {
  std::vector<std::string> names;
  for (const auto& [op, entry] : entries()) {
    if (entry.approximates) names.emplace_back(op);
  }
  return names;
}

}  // namespace circlet::circle

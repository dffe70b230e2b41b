#include "kernels/reference/circle/integer_kernels.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/activation.h"
#include "kernels/reference/circle/evaluation.h"
#include "kernels/reference/circle/fixed_point.h"
#include "kernels/reference/circle/layout.h"
#include "runtime/ir/quantization.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

// Zero points outside 32 bits are damage, and would overflow the arithmetic below.
Long checked_zero_point(const Value& value, std::size_t channel) {
  const Long zero_point = value.quantization->zero_points.at(channel);
  require(zero_point >= INT32_MIN && zero_point <= INT32_MAX, "'{}' has the zero point {}", value.name, zero_point);
  return zero_point;
}

// A tensor with one scale.
struct Grid {
  explicit Grid(const Value& value) : scale(value.quantization->scales[0]), zero_point(checked_zero_point(value, 0)) {
    require(value.quantization->scales.size() == 1, "'{}' must have one scale, not {}", value.name,
            value.quantization->scales.size());
    require(scale > 0 && std::isfinite(scale), "'{}' has the scale {}", value.name, scale);
  }

  float scale;
  Long zero_point;
};

float input_scale(const Call& call, std::size_t slot) { return Grid(call.input_value(slot)).scale; }
float output_scale(const Call& call) { return Grid(call.output_value(0)).scale; }

// An operand's distances from its zero point, after `change`.
template <typename Change>
Tensor centred(const Call& call, std::size_t slot, Change change) {
  const Long zero_point = Grid(call.input_value(slot)).zero_point;
  Tensor steps = Tensor::uninitialized(DType::Int64, call.input(slot).shape());
  steps.assign(call.input(slot));
  for (Long& step : steps.mutable_values<Long>()) step = change(step - zero_point);
  return steps;
}

Tensor centred(const Call& call, std::size_t slot) { return centred(call, slot, std::identity()); }

Tensor run_on(const Definition& definition, Call& call, Tensors inputs) {
  Call plain(call.graph(), call.node(), std::move(inputs), call.parallel());
  Tensor result = evaluate_unfused(definition, plain)[0];
  call.note_terms(plain.terms());
  return result;
}

// The result: rescale(element, its position on the last axis) from the zero point, within the type and the activation.
template <typename Rescale>
Tensor finish(const Call& call, const Tensor& whole_numbers, const Activation& activation, Rescale rescale) {
  const Grid grid(call.output_value(0));
  const DType dtype = call.output_value(0).type.dtype;
  if (!activation.is_clamp())
    fail(ErrorKind::Unsupported, "this fused activation is not supported on quantized tensors");
  const auto on_grid = [&](double real) {
    const double steps = std::round(static_cast<float>(real) / grid.scale) + static_cast<double>(grid.zero_point);
    return static_cast<Long>(
        std::clamp(steps, static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype))));
  };
  const Long lowest = on_grid(activation.lowest()), highest = on_grid(activation.highest());
  const Long channels = whole_numbers.rank() == 0 ? 1 : whole_numbers.shape().back();
  const Longs x(whole_numbers);
  Result<Long> y({dtype, whole_numbers.shape()});
  for (Long row = 0; row < y.size(); row += channels) {
    for (Long c = 0; c < channels; ++c)
      y[row + c] = std::clamp(rescale(x[row + c], c) + grid.zero_point, lowest, highest);
  }
  return y.finish();
}

Tensor finish(const Call& call, const Tensor& whole_numbers, const Multiplier& multiplier) {
  return finish(call, whole_numbers, Activation(call.node()), [&](Long x, Long) { return multiplier.times(x); });
}

// Runtimes apply a weight's scales along the output channels, whichever axis the file names.
Tensor centred_weights(const Call& call) {
  const Value& value = call.input_value(1);
  Tensor weights = call.input(1).cast(DType::Float32);
  const std::size_t scales = value.quantization->scales.size();
  if (weights.rank() == 0) return weights;
  const bool last = call.node().op == "DEPTHWISE_CONV_2D" || call.node().op == "BATCH_MATMUL";
  const Lanes lanes(weights.shape(), last ? weights.rank() - 1 : 0);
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
  const std::size_t data = op == "TRANSPOSE_CONV" ? 2 : 0;
  Tensors inputs = call.inputs();
  inputs[data] = centred(call, data).cast(DType::Float32);
  inputs[1] = centred_weights(call);
  if (const auto bias = bias_slot(call.node()); bias && call.has_input(*bias))
    inputs[*bias] = inputs[*bias].cast(DType::Float64);
  const Tensor sums = run_on(definition, call, std::move(inputs));

  const DType dtype = call.input(data).dtype();
  const std::vector<float>& weight_scales = call.input_value(1).quantization->scales;
  const float in = input_scale(call, data), out = output_scale(call);
  // The oldest kernels multiply the operands' scales in float32.
  const bool is_oldest =
      op == "BATCH_MATMUL" || (op != "FULLY_CONNECTED" && dtype == DType::UInt8 && weight_scales.size() == 1);
  std::vector<double> factors;
  std::vector<Multiplier> multipliers;
  for (const float scale : weight_scales) {
    multipliers.emplace_back(factors.emplace_back((is_oldest ? double{in * scale} : double{in} * scale) / out));
  }
  const bool scales_in_float64 = op == "FULLY_CONNECTED";
  return finish(call, sums, Activation(call.node()), [&](Long sum, Long channel) -> Long {
    const std::size_t which = factors.size() == 1 ? 0 : static_cast<std::size_t>(channel);
    if (scales_in_float64) return std::llround(std::clamp(static_cast<double>(sum) * factors[which], -0x1p40, 0x1p40));
    return dtype == DType::Int16 ? multipliers[which].times_long(sum) : multipliers[which].times(sum);
  });
}

// Both operands are shifted up and brought to a common scale, twice the larger of their own.
Tensor sum_or_difference(const Definition& definition, Call& call) {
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
                Multiplier(input_scale(call, 0) * input_scale(call, 1) / output_scale(call)));
}

Tensor requantize(const Definition&, Call& call) {
  return finish(call, centred(call, 0), Multiplier(double{input_scale(call, 0)} / output_scale(call)));
}

Tensor absolute(const Definition&, Call& call) {
  return finish(call, centred(call, 0, [](Long x) { return std::abs(x); }),
                Multiplier(input_scale(call, 0) / output_scale(call)));
}

Tensor relu(const Definition&, Call& call) {
  const Multiplier multiplier(input_scale(call, 0) / output_scale(call));
  const Activation activation(Node{.attributes = {{"fused_activation_function", call.node().op}}});
  return finish(call, centred(call, 0), activation, [&](Long x, Long) { return multiplier.times(x); });
}

Tensor leaky_relu(const Definition&, Call& call) {
  const float in = input_scale(call, 0), out = output_scale(call);
  const Multiplier above(in / out), below(in * static_cast<float>(real_option(call.node(), "alpha")) / out);
  return finish(call, centred(call, 0), Activation(call.node()),
                [&](Long x, Long) { return (x >= 0 ? above : below).times(x); });
}

Tensor prelu(const Definition& definition, Call& call) {
  const float in = input_scale(call, 0), out = output_scale(call);
  const Multiplier above(in / out), below(in * input_scale(call, 1) / out);
  const Tensor x = centred(call, 0).cast(DType::Float64);
  const Longs products(run_on(definition, call, {x, centred(call, 1).cast(DType::Float64)}));
  const Tensor spread = broadcast(x, broadcast_shape(x.shape(), call.input(1).shape()));
  Long position = 0;
  return finish(call, spread, Activation(call.node()),
                [&](Long value, Long) { return (value >= 0 ? above : below).times(products[position++]); });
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

struct Entry {
  std::string_view op;
  IntegerKernel kernel;
  std::size_t first_operand, operands;  // those that must be quantized
};

constexpr Entry kKernels[] = {
    {"CONV_2D", product, 0, 2},
    {"DEPTHWISE_CONV_2D", product, 0, 2},
    {"TRANSPOSE_CONV", product, 1, 2},
    {"FULLY_CONNECTED", product, 0, 2},
    {"BATCH_MATMUL", product, 0, 2},
    {"ADD", sum_or_difference, 0, 2},
    {"SUB", sum_or_difference, 0, 2},
    {"SQUARED_DIFFERENCE", sum_or_difference, 0, 2},
    {"MUL", multiply, 0, 2},
    {"PRELU", prelu, 0, 2},
    {"QUANTIZE", requantize, 0, 1},
    {"ABS", absolute, 0, 1},
    {"RELU", relu, 0, 1},
    {"RELU6", relu, 0, 1},
    {"RELU_N1_TO_1", relu, 0, 1},
    {"LEAKY_RELU", leaky_relu, 0, 1},
    {"AVERAGE_POOL_2D", average_pool, 0, 1},
    {"MEAN", sum_or_mean, 0, 1},
    {"SUM", sum_or_mean, 0, 1},
};

}  // namespace

std::optional<std::size_t> bias_slot(const Node& node) {
  if (node.op == "TRANSPOSE_CONV") return 3;
  if (node.op == "CONV_2D" || node.op == "DEPTHWISE_CONV_2D" || node.op == "FULLY_CONNECTED") return 2;
  return std::nullopt;
}

IntegerKernel integer_kernel_for(const Graph& graph, const Node& node) {
  const Entry* entry =
      std::find_if(std::begin(kKernels), std::end(kKernels), [&](const Entry& e) { return e.op == node.op; });
  if (entry == std::end(kKernels) || node.outputs.size() != 1) return nullptr;
  const auto input = [&](std::size_t slot) {
    return slot < node.inputs.size() && node.inputs[slot] != kNoValue ? &graph.value(node.inputs[slot]) : nullptr;
  };
  const Value& result = graph.value(node.outputs[0]);
  if (!is_quantized(result) || byte_width(result.type.dtype) > 4) return nullptr;
  for (std::size_t slot = entry->first_operand; slot < entry->first_operand + entry->operands; ++slot) {
    const Value* operand = input(slot);
    if (operand == nullptr || !is_quantized(*operand) || byte_width(operand->type.dtype) > 2) return nullptr;
    const bool is_weights = slot == 1 && bias_slot(node);
    if (!is_weights && operand->quantization->scales.size() > 1) return nullptr;
  }
  if (const auto bias = bias_slot(node); bias && input(*bias) != nullptr && !is_integer(input(*bias)->type.dtype))
    return nullptr;
  if (entry->kernel == average_pool) {
    const Quantization &in = *input(0)->quantization, &out = *result.quantization;
    if (in.scales != out.scales || in.zero_points != out.zero_points) return nullptr;
  }
  return entry->kernel;
}

}  // namespace circlet::circle

#include "verify/quantized/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/core/error.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"
#include "verify/match/layout.h"

namespace circlet::verify {
namespace {

constexpr std::int64_t kFewestInChannel = 16;  // fewer say too little about the channel's factor
constexpr double kStray = 2;                   // steps; rounding gives a half, and the fitted factor a little more
constexpr double kRoundingSquare = 0.12;       // the mean square of rounding to nearest is 1/12
constexpr double kMostStrayShare = 0.02;

using Values = std::vector<double>;

// A layer's weights, as [channel, element].
struct Weights {
  const Value& value;
  bool channels_last;
  std::int64_t channels, length;

  std::int64_t position(std::int64_t channel, std::int64_t i) const {
    return channels_last ? i * channels + channel : channel * length + i;
  }
  double zero_point(std::int64_t channel) const {
    const std::vector<std::int64_t>& all = value.quantization->zero_points;
    return static_cast<double>(all[static_cast<std::size_t>(channel) % all.size()]);
  }
};

Tensor permuted(const Tensor& tensor, const Layout& layout) {
  if (layout.keeps_order()) return tensor;
  Shape strides;
  for (const std::size_t axis : layout.axes()) strides.push_back(tensor.strides()[axis]);
  return tensor.view(layout.permuted(tensor.shape()), strides, tensor.offset());
}

// Whether a few elements of most of three channels are proportional.
bool resembles(const Weights& weights, const Tensor& source) {
  int alike = 0;
  for (const std::int64_t channel : {std::int64_t{0}, weights.channels / 2, weights.channels - 1}) {
    double product = 0, stored_squares = 0, source_squares = 0;
    for (std::int64_t i = 0; i < kFewestInChannel; ++i) {
      const std::int64_t at = weights.position(channel, i * (weights.length - 1) / (kFewestInChannel - 1));
      const double stored = weights.value.constant.real(at) - weights.zero_point(channel), real = source.real(at);
      product += stored * real;
      stored_squares += stored * stored;
      source_squares += real * real;
    }
    alike += product * product > 0.9 * stored_squares * source_squares ? 1 : 0;
  }
  return alike >= 2;
}

// Least squares, and then again without the elements that fit worst.
double fit_factor(const Values& steps, const Values& reals) {
  double factor = 0, bound = HUGE_VAL;
  for (int round = 0; round < 4; ++round) {
    double product = 0, squares = 0, worst = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (std::fabs(steps[i] - factor * reals[i]) > bound) continue;
      product += steps[i] * reals[i];
      squares += reals[i] * reals[i];
    }
    const double earlier = std::exchange(factor, squares > 0 ? product / squares : factor);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (std::fabs(steps[i] - earlier * reals[i]) <= bound)
        worst = std::max(worst, std::fabs(steps[i] - factor * reals[i]));
    }
    if (worst < 1) break;
    bound = std::max(1.0, worst / 2);
  }
  return factor;
}

struct Fit {
  bool is_rounded = false;  // all but the strays are the nearest steps
  std::int64_t strays = 0, worst_position = 0;
  double worst_distance = 0, worst_expected = 0;
};

Fit fit_weights(const Weights& weights, const Tensor& source) {
  const Tensor stored = weights.value.constant.cast(DType::Float32), wanted = source.cast(DType::Float32);
  const float *stored_at = stored.values<float>().data(), *wanted_at = wanted.values<float>().data();
  // Symmetric grids leave out the lowest integer.
  const auto lowest = static_cast<double>(lowest_integer(weights.value.type.dtype) + 1);
  const auto highest = static_cast<double>(highest_integer(weights.value.type.dtype));
  Values steps(static_cast<std::size_t>(weights.length)), reals(steps.size());
  Fit fit;
  double squares = 0;
  for (std::int64_t channel = 0; channel < weights.channels; ++channel) {
    const double zero = weights.zero_point(channel);
    for (std::int64_t i = 0; i < weights.length; ++i) {
      steps.data()[i] = stored_at[weights.position(channel, i)] - zero;
      reals.data()[i] = wanted_at[weights.position(channel, i)];
    }
    const double factor = fit_factor(steps, reals);
    for (std::int64_t i = 0; i < weights.length; ++i) {
      const double held = steps.data()[i] + zero, expected = factor * reals.data()[i] + zero;
      const double distance = std::fabs(held - std::clamp(expected, std::min(lowest, held), highest));
      if (distance <= kStray) {
        squares += distance * distance;
      } else if (++fit.strays; distance > fit.worst_distance) {
        fit = {false, fit.strays, weights.position(channel, i), distance, expected};
      }
    }
  }
  const auto count = static_cast<double>(stored.size());
  fit.is_rounded = squares <= kRoundingSquare * count && static_cast<double>(fit.strays) <= kMostStrayShare * count;
  return fit;
}

// The source's constants of one size, in order, and how far the candidate's layers have come through them.
struct Constants {
  std::vector<const Value*> values;
  std::size_t cursor = 0;
};

std::optional<LintItem> check_layer(const Weights& weights, Constants& constants) {
  constexpr std::size_t kMostTried = 64;
  std::optional<LintItem> item;
  const std::size_t start = constants.cursor, count = constants.values.size();
  for (std::size_t tried = 0; tried < std::min(kMostTried, count); ++tried) {
    const Value& source = *constants.values[(start + tried) % count];
    for (const Layout& layout : Layout::all_of(source.type.shape)) {
      const Tensor arranged = permuted(source.constant, layout);
      if (!resembles(weights, arranged)) continue;
      const Fit fit = fit_weights(weights, arranged);
      if (!fit.is_rounded) continue;
      constants.cursor = start + tried + 1;
      if (fit.strays == 0) return std::nullopt;
      item = {
          .message = fmt::format(
              "{} of the {} weights in '{}' {} not the source's '{}', rounded: element {} is {}, but should be {:.0f}",
              fit.strays, weights.value.constant.size(), weights.value.name, fit.strays == 1 ? "is" : "are",
              source.name, fit.worst_position, weights.value.constant.integer(fit.worst_position), fit.worst_expected),
          .fix = "Quantize this layer's weights again.",
          .can_be_waived = true};
    }
  }
  return item;
}

}  // namespace

bool is_rounded_constant(const Value& value) {
  if (!value.is_constant() || value.constant.size() == 0) return false;
  if (!is_floating(value.type.dtype)) return is_quantized(value);
  return whole_encoding(value.constant) != nullptr || byte_width(value.type.dtype) == 2;
}

Tensor weight_values(const Value& constant) {
  const Tensor& stored = constant.constant;
  if (stored.dtype() == DType::Float32) return stored;
  const bool is_small = codes_of(stored.dtype()).has_value();
  if (!is_quantized(constant)) return is_small ? as_float32(stored) : stored.cast(DType::Float32);
  return is_small ? as_float32(stored, *constant.quantization) : dequantize(stored, *constant.quantization).narrowed();
}

Tensor weight_steps(const Value& constant, std::int64_t first, std::int64_t count) {
  require(first >= 0 && count >= 0 && first + count <= constant.constant.size(), "'{}' has no such elements",
          constant.name);
  Tensor steps = Tensor::zeros(DType::Float32, {count});
  if (!is_rounded_constant(constant)) return steps;
  // Steps do not depend on the integers, so bytes stand in for those that are too wide to be encoded.
  const bool is_wide = is_quantized(constant) && !codes_of(constant.type.dtype);
  const Tensor encoded = is_wide
                             ? as_float32(Tensor::zeros(DType::Int8, constant.constant.shape()), *constant.quantization)
                             : weight_values(constant);
  encoded.encoding()->decode_steps(first, steps.mutable_values<float>());
  return steps;
}

Tensor weight_steps(const Value& constant) {
  return weight_steps(constant, 0, constant.constant.size()).reshaped(constant.constant.shape());
}

std::vector<LintItem> find_stray_weights(const Model& source, const Model& candidate) {
  std::map<std::int64_t, Constants> by_size;
  for (const Value& value : source.entry().values) {
    if (value.is_constant() && is_floating(value.type.dtype)) by_size[value.constant.size()].values.push_back(&value);
  }
  const Graph& graph = candidate.entry();
  std::vector<bool> seen(graph.values.size());
  std::vector<LintItem> items;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    const std::optional<WeightedSlots> slots = weighted_slots(node);
    if (!slots || node.inputs.size() < 2 || node.inputs[1] == kNoValue) continue;
    const Value& value = graph.value(node.inputs[1]);
    if (!value.is_constant() || !is_quantized(value) || value.constant.size() == 0 || value.constant.rank() < 2)
      continue;
    if (byte_width(value.type.dtype) > 2 || seen[static_cast<std::size_t>(node.inputs[1])]) continue;
    seen[static_cast<std::size_t>(node.inputs[1])] = true;

    const bool channels_last = slots->channel_axis != 0;
    const std::int64_t channels = channels_last ? value.type.shape.back() : value.type.shape.front();
    const Weights weights{value, channels_last, channels, value.constant.size() / channels};
    if (weights.length < kFewestInChannel) continue;
    if (std::optional<LintItem> item = check_layer(weights, by_size[value.constant.size()])) {
      item->nodes = {position};
      items.push_back(std::move(*item));
    }
  }
  return items;
}

}  // namespace circlet::verify

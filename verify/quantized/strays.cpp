#include "verify/quantized/strays.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "runtime/ir/circle_operator.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"
#include "verify/match/layout.h"
#include "verify/quantized/weights.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

constexpr std::int64_t kFewestInChannel = 16;  // fewer say too little about the channel's factor

// A layer's weights, as [channel, element].
struct Weights {
  const Value& stored;
  Tensor values;
  bool channels_last;
  std::int64_t channels, length;

  std::int64_t position(std::int64_t channel, std::int64_t i) const {
    return channels_last ? i * channels + channel : channel * length + i;
  }
  // A few channels of a contiguous tensor that is laid out like the weights, each in one piece.
  Tensor rows(const Tensor& tensor, std::int64_t first, std::int64_t count) const {
    const Shape strides{position(1, 0), position(0, 1)};
    return tensor.view({count, length}, strides, tensor.offset() + position(first, 0)).cast(DType::Float32);
  }
  Tensor steps(std::int64_t first, std::int64_t count) const {
    return channels_last ? rows(weight_steps(stored), first, count)
                         : weight_steps(stored, position(first, 0), count * length);
  }
};

Tensor permuted(const Tensor& tensor, const Layout& layout) {
  if (layout.keeps_order()) return tensor;
  Shape strides;
  for (const std::size_t axis : layout.axes()) strides.push_back(tensor.strides()[axis]);
  return tensor.view(layout.permuted(tensor.shape()), strides, tensor.offset());
}

// Sums over two runs of numbers, which tell whether one is a multiple of the other.
struct Proportion {
  double product = 0, held_squares = 0, source_squares = 0;
  std::int64_t count = 0;

  void add(double held, double source) {
    product += held * source;
    held_squares += held * held;
    source_squares += source * source;
    ++count;
  }
  bool holds() const { return product * product > 0.9 * held_squares * source_squares; }
};

bool resembles(const Weights& weights, const Tensor& source) {
  constexpr std::int64_t kChannelsTried = 5;
  std::int64_t alike = 0;
  for (std::int64_t tried = 0; tried < kChannelsTried; ++tried) {
    const std::int64_t channel = tried * (weights.channels - 1) / (kChannelsTried - 1);
    Proportion proportion;
    for (std::int64_t i = 0; i < kFewestInChannel; ++i) {
      const std::int64_t at = weights.position(channel, i * (weights.length - 1) / (kFewestInChannel - 1));
      proportion.add(weights.values.real(at), source.real(at));
    }
    alike += proportion.holds() ? 1 : 0;
  }
  return alike >= 2;
}

struct Channel {
  std::span<const float> held, steps, source;

  // In steps, of which a pruned channel has none.
  double distance(std::size_t i, double factor) const {
    return std::abs(held[i] - factor * source[i]) / std::max(steps[i], std::numeric_limits<float>::min());
  }

  // Least squares, and then again without the elements that fit worst. Most layers have no factor.
  double fit_factor() const {
    std::size_t nearest = 0;
    for (std::size_t i = 0; i < held.size(); ++i) nearest += std::abs(held[i] - source[i]) <= 0.501F * steps[i] ? 1 : 0;
    if (nearest == held.size()) return 1;
    double factor = 1, bound = 4 * nearest > 3 * held.size() ? 1 : HUGE_VAL;
    for (int round = 0; round < 4; ++round) {
      Proportion inliers;
      for (std::size_t i = 0; i < held.size(); ++i) {
        if (distance(i, factor) <= bound) inliers.add(held[i], source[i]);
      }
      const double earlier =
          std::exchange(factor, inliers.source_squares > 0 ? inliers.product / inliers.source_squares : factor);
      double worst = 0;
      for (std::size_t i = 0; i < held.size(); ++i) {
        if (distance(i, earlier) <= bound) worst = std::max(worst, distance(i, factor));
      }
      if (worst < 1) break;
      bound = std::max(1.0, worst / 2);
    }
    return factor;
  }

  // A quantizer may clip the largest weights of those that share a scale.
  bool is_clipped(std::size_t i, double expected, std::size_t run) const {
    const auto group = held.subspan(i / run * run, std::min(run, held.size() - i / run * run));
    const auto [lowest, highest] = std::minmax_element(group.begin(), group.end());
    const double reach = std::max(-*lowest, *highest);
    const bool is_end = held[i] != 0 && (held[i] == *lowest || held[i] == *highest) && 4 * std::abs(held[i]) > reach;
    return is_end && expected / held[i] > 1;
  }
};

struct Stray {
  std::int64_t channel, element;
  double held, expected, distance;
};

struct Fit {
  double squares = 0;  // of the distances of all but the strays
  std::vector<Stray> strays;
  bool has_too_many = false;
};

void fit_channels(const Weights& weights, const Tensor& source, std::int64_t first, std::int64_t count, Fit& fit) {
  const Tensor held = weights.rows(weights.values, first, count), steps = weights.steps(first, count);
  const Tensor wanted = weights.rows(source, first, count);
  const auto length = static_cast<std::size_t>(weights.length);
  const Encoding* blocks = block_encoding(weights.stored);
  const auto run = static_cast<std::size_t>(blocks == nullptr        ? weights.length
                                            : is_ggml(blocks->codes) ? kGgmlBlock
                                                                     : blocks->run);
  for (std::int64_t number = 0; number < count && !fit.has_too_many; ++number) {
    const auto row = [&](const Tensor& rows) {
      return rows.values<float>().subspan(static_cast<std::size_t>(number) * length, length);
    };
    const Channel channel{row(held), row(steps), row(wanted)};
    const double factor = channel.fit_factor();
    double squares = 0;
    for (std::size_t i = 0; i < length; ++i) {
      const double distance = channel.distance(i, factor), expected = factor * channel.source[i];
      if (distance > 0.6 && channel.is_clipped(i, expected, run)) continue;
      if (distance <= kStraySteps) {
        squares += distance * distance;
      } else {
        fit.strays.push_back({first + number, static_cast<std::int64_t>(i), channel.held[i], expected, distance});
      }
    }
    fit.squares += squares;
    fit.has_too_many = static_cast<double>(fit.strays.size()) > kMostStrayShare * static_cast<double>(source.size());
  }
}

// The weights that are not the source's, rounded; nothing unless all the others are its nearest steps.
std::optional<std::vector<Stray>> find_strays(const Weights& weights, const Tensor& arranged, Parallel& parallel) {
  constexpr std::int64_t kElementsAtOnce = 1 << 16;
  const Tensor source = arranged.reshaped({arranged.size()});
  const std::int64_t at_once =
      weights.channels_last ? weights.channels : std::max<std::int64_t>(kElementsAtOnce / weights.length, 1);
  std::vector<Fit> fits(parallel.workers());
  parallel.for_each(static_cast<std::size_t>((weights.channels + at_once - 1) / at_once),
                    [&](std::size_t task, std::size_t worker) {
                      const std::int64_t first = static_cast<std::int64_t>(task) * at_once;
                      if (!fits[worker].has_too_many)
                        fit_channels(weights, source, first, std::min(at_once, weights.channels - first), fits[worker]);
                    });
  Fit all;
  for (const Fit& fit : fits) {
    all.squares += fit.squares;
    all.strays.insert(all.strays.end(), fit.strays.begin(), fit.strays.end());
  }
  const auto count = static_cast<double>(source.size());
  if (all.squares > kRoundingSquare * count || static_cast<double>(all.strays.size()) > kMostStrayShare * count)
    return std::nullopt;

  // An input channel that was rescaled throughout may be made up for elsewhere, which the segments decide.
  std::map<std::int64_t, Proportion> columns;
  for (const Stray& stray : all.strays) columns[stray.element].add(stray.held, stray.expected);
  std::erase_if(all.strays, [&](const Stray& stray) {
    const Proportion& column = columns.at(stray.element);
    return column.count >= std::max<std::int64_t>(4, weights.channels / 8) && column.product > 0 && column.holds();
  });
  return std::move(all.strays);
}

// The source's constants of one size, in order, and how far the candidate's layers have come through them.
struct Constants {
  std::vector<const Value*> values;
  std::size_t cursor = 0;
};

LintItem describe(const Weights& weights, const Value& source, const std::vector<Stray>& strays) {
  const Stray& worst = *std::max_element(strays.begin(), strays.end(), [](const Stray& a, const Stray& b) {
    return std::tie(a.distance, b.channel, b.element) < std::tie(b.distance, a.channel, a.element);
  });
  return {.message = fmt::format(
              "{} of the {} weights in '{}' {} not the source's '{}', rounded: element {} is {:.4g}, but should be {:.4g}",
              strays.size(), weights.values.size(), weights.stored.name, strays.size() == 1 ? "is" : "are", source.name,
              weights.position(worst.channel, worst.element), worst.held, worst.expected),
          .fix = "Quantize this layer's weights again.",
          .can_be_waived = true};
}

std::optional<LintItem> check_layer(const Weights& weights, Constants& constants, Parallel& parallel) {
  constexpr std::size_t kMostTried = 256;
  std::optional<LintItem> item;
  const std::size_t start = constants.cursor, count = constants.values.size();
  for (std::size_t tried = 0; tried < std::min(kMostTried, count); ++tried) {
    const Value& source = *constants.values[(start + tried) % count];
    for (const Layout& layout : Layout::all_of(source.type.shape)) {
      const Tensor arranged = permuted(source.constant, layout);
      const auto strays = resembles(weights, arranged) ? find_strays(weights, arranged, parallel) : std::nullopt;
      if (!strays) continue;
      constants.cursor = start + tried + 1;
      if (strays->empty()) return std::nullopt;
      item = describe(weights, source, *strays);
    }
  }
  return item;
}

// The integers or blocks that a layer's weights are stored as, if any.
ValueId stored_weights(const Graph& graph, const Dataflow& flow, const Node& node) {
  ValueId id = node.inputs.size() > WeightedSlots::kWeights ? node.inputs[WeightedSlots::kWeights] : kNoValue;
  if (const auto maker = id != kNoValue ? flow.producer(id) : std::nullopt;
      maker && graph.nodes[*maker].op == "DEQUANTIZE" && !graph.nodes[*maker].inputs.empty())
    id = graph.nodes[*maker].inputs[0];
  if (id == kNoValue) return id;
  const Value& value = graph.value(id);
  const bool is_small = (is_quantized(value) && byte_width(value.type.dtype) <= 2) || block_encoding(value) != nullptr;
  return is_small && value.is_constant() && value.constant.size() > 0 && value.constant.rank() >= 2 ? id : kNoValue;
}

}  // namespace

std::vector<LintItem> find_stray_weights(const Model& source, const Model& candidate, Parallel& parallel) {
  std::map<std::int64_t, Constants> by_size;
  for (const Value& value : source.entry().values) {
    if (value.is_constant() && is_floating(value.type.dtype)) by_size[value.constant.size()].values.push_back(&value);
  }
  const Graph& graph = candidate.entry();
  const Dataflow flow(graph);
  std::set<ValueId> seen{kNoValue};
  std::vector<LintItem> items;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const std::optional<WeightedSlots> slots = weighted_slots(graph.nodes[position]);
    const ValueId id = slots ? stored_weights(graph, flow, graph.nodes[position]) : kNoValue;
    if (!seen.insert(id).second) continue;
    const Value& value = graph.value(id);
    const bool channels_last = slots->channel_axis != 0;
    const std::int64_t size = value.constant.size();
    const std::int64_t channels = channels_last ? value.type.shape.back() : value.type.shape.front();
    const Quantization* grid = is_quantized(value) ? &*value.quantization : nullptr;
    // Scales that make no sense, or lie along the wrong axis, are findings of their own.
    if (size / channels < kFewestInChannel ||
        (grid != nullptr && grid->scales.size() > 1 &&
         (static_cast<std::size_t>(grid->axis) != slots->channel_axis || std::ssize(grid->scales) != channels)))
      continue;
    const Weights weights{value, weight_values(value).reshaped({size}), channels_last, channels, size / channels};
    if (std::optional<LintItem> item = check_layer(weights, by_size[size], parallel)) {
      item->nodes = {position};
      items.push_back(std::move(*item));
    }
  }
  return items;
}

}  // namespace circlet::verify

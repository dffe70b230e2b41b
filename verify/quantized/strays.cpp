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
#include "verify/quantized/weight_fit.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

Tensor permuted(const Tensor& tensor, const Layout& layout) {
  if (layout.keeps_order()) return tensor;
  Shape strides;
  for (const std::size_t axis : layout.axes()) strides.push_back(tensor.strides()[axis]);
  return tensor.view(layout.permuted(tensor.shape()), strides, tensor.offset());
}

// The source's constants of one size, in order, and how far the candidate's layers have come through them.
struct Constants {
  std::vector<const Value*> values;
  std::size_t cursor = 0;
};

// A layer whose weights are the source's, rounded, but for its strays and its factors.
struct Layer {
  const Value *stored, *source;
  std::int64_t channels;
  bool channels_last;
  Tensor arranged;  // the source's, in this layer's order
  Fit fit;
};

LintItem describe(const Layer& layer, std::size_t position, const std::vector<Stray>& strays, const std::string& what) {
  const Stray& worst = *std::max_element(strays.begin(), strays.end(), [](const Stray& a, const Stray& b) {
    return std::tie(a.distance, b.channel, b.element) < std::tie(b.distance, a.channel, a.element);
  });
  const std::int64_t length = layer.stored->constant.size() / layer.channels;
  const Weights weights{*layer.stored, {}, layer.channels_last, layer.channels, length};
  LintItem item{.message = fmt::format(
                    "{} of the {} in '{}' {} not the source's '{}', rounded: element {} is {:.4g}, but should "
                    "be {:.4g}",
                    strays.size(), what, layer.stored->name, strays.size() == 1 ? "is" : "are", layer.source->name,
                    weights.position(worst.channel, worst.element), worst.held, worst.expected),
                .fix = "Quantize this layer's weights again.",
                .can_be_waived = true};
  item.nodes = {position};
  return item;
}

std::optional<Layer> match_layer(const Weights& weights, Constants& constants, Parallel& parallel) {
  constexpr std::size_t kMostTried = 256;
  std::optional<Layer> layer;
  const std::size_t start = constants.cursor, count = constants.values.size();
  for (std::size_t tried = 0; tried < std::min(kMostTried, count); ++tried) {
    const Value& source = *constants.values[(start + tried) % count];
    for (const Layout& layout : Layout::all_of(source.type.shape)) {
      const Tensor arranged = permuted(source.constant, layout);
      std::optional<Fit> fit = resembles(weights, arranged) ? find_strays(weights, arranged, parallel) : std::nullopt;
      if (!fit) continue;
      constants.cursor = start + tried + 1;
      layer = {&weights.stored, &source, weights.channels, weights.channels_last, arranged, std::move(*fit)};
      if (layer->fit.strays.empty()) return layer;
    }
  }
  return layer;
}

// The constant that an operand is stored as, if that is rounded and has rows.
ValueId stored_weights(const Graph& graph, const Dataflow& flow, const Node& node, std::size_t slot) {
  ValueId id = slot < node.inputs.size() ? node.inputs[slot] : kNoValue;
  if (const auto maker = id != kNoValue ? flow.producer(id) : std::nullopt;
      maker && graph.nodes[*maker].op == "DEQUANTIZE" && !graph.nodes[*maker].inputs.empty())
    id = graph.nodes[*maker].inputs[0];
  if (id == kNoValue) return id;
  const Value& value = graph.value(id);
  const bool is_small = is_rounded_constant(value) && (!is_quantized(value) || byte_width(value.type.dtype) <= 2);
  return is_small && value.constant.rank() >= 2 ? id : kNoValue;
}

using Layers = std::map<std::size_t, Layer>;  // by node

// Whether every layer that the node's result comes to first has the source's weights, with no factor on an input.
bool feeds_plain_layers(const Graph& graph, const Dataflow& flow, const Layers& layers, std::size_t position) {
  std::set<std::size_t> seen;
  for (std::vector<std::size_t> open = {position}; !open.empty();) {
    const std::size_t next = open.back();
    open.pop_back();
    if (next != position && weighted_slots(graph.nodes[next])) {
      const auto layer = layers.find(next);
      if (layer == layers.end() || layer->second.fit.has_rescaled_inputs) return false;
      continue;
    }
    for (const ValueId id : graph.nodes[next].outputs) {
      std::copy_if(flow.readers(id).begin(), flow.readers(id).end(), std::back_inserter(open),
                   [&](std::size_t reader) { return seen.insert(reader).second; });
    }
  }
  return true;
}

bool cancel_out(double first, double second) { return std::abs(first * second - 1) < kFactorSlack; }

// Whether a constant with an element for each channel holds the factor, or its inverse.
bool holds_factor(const Graph& graph, const Layer& layer, const Rescaled& channel) {
  return std::any_of(graph.values.begin(), graph.values.end(), [&](const Value& value) {
    if (!value.is_constant() || value.constant.size() != layer.channels) return false;
    const double held = weight_values(value).real(channel.furthest.channel);
    return cancel_out(held, channel.factor) || cancel_out(1 / held, channel.factor);
  });
}

// A converter that folds a gain gives most channels a factor. One that only a few have is a wrong scale, unless
// something else in either graph may account for it, which the segments then decide.
std::vector<Stray> lone_factors(const Graph& source, const Graph& graph, const Dataflow& flow, const Layers& layers,
                                std::size_t position) {
  const Layer& layer = layers.at(position);
  const std::int64_t count = std::ssize(layer.fit.channels);
  if (count == 0 || count > std::max<std::int64_t>(1, layer.channels / kLoneFactorShare) ||
      !feeds_plain_layers(graph, flow, layers, position))
    return {};
  std::vector<Stray> strays;
  for (const Rescaled& channel : layer.fit.channels) {
    const auto has_inverse = [&](const Layers::value_type& other) {
      return other.first != position &&
             std::any_of(other.second.fit.channels.begin(), other.second.fit.channels.end(),
                         [&](const Rescaled& theirs) { return cancel_out(theirs.factor, channel.factor); });
    };
    if (!holds_factor(source, layer, channel) && !holds_factor(graph, layer, channel) &&
        std::none_of(layers.begin(), layers.end(), has_inverse))
      strays.push_back(channel.furthest);
  }
  return strays;
}

}  // namespace

WeightCheck check_weights(const Model& source, const Model& candidate, Parallel& parallel) {
  std::map<std::int64_t, Constants> by_size;
  for (const Value& value : source.entry().values) {
    if (value.is_constant() && is_floating(value.type.dtype)) by_size[value.constant.size()].values.push_back(&value);
  }
  const Graph& graph = candidate.entry();
  const Dataflow flow(graph);
  std::set<ValueId> seen{kNoValue};
  Layers layers;
  WeightCheck check;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    const std::optional<WeightedSlots> slots = weighted_slots(node);
    const std::size_t axis = slots ? slots->channel_axis : 0;
    const ValueId id = slots                 ? stored_weights(graph, flow, node, WeightedSlots::kWeights)
                       : node.op == "GATHER" ? stored_weights(graph, flow, node, 0)
                                             : kNoValue;
    if (!seen.insert(id).second) continue;
    const Value& value = graph.value(id);
    const bool channels_last = axis != 0;
    const std::int64_t size = value.constant.size();
    const std::int64_t channels = channels_last ? value.type.shape.back() : value.type.shape.front();
    const Quantization* grid = is_quantized(value) ? &*value.quantization : nullptr;
    // Scales that make no sense, or lie along the wrong axis, are findings of their own.
    if (size / channels < kFewestInChannel ||
        (grid != nullptr && grid->scales.size() > 1 &&
         (static_cast<std::size_t>(grid->axis) != axis || std::ssize(grid->scales) != channels)))
      continue;
    const Weights weights{value, weight_values(value).reshaped({size}), channels_last, channels, size / channels};
    std::optional<Layer> layer = match_layer(weights, by_size[size], parallel);
    if (!layer) continue;
    if (layer->fit.is_plain) {
      const Value unrounded{.constant = layer->arranged.reshaped(value.type.shape).contiguous()};
      check.unrounded.emplace(id, weight_values(unrounded));
    }
    layers.emplace(position, std::move(*layer));
  }
  for (const auto& [position, layer] : layers) {
    if (!layer.fit.strays.empty()) {
      check.faults.push_back(
          describe(layer, position, layer.fit.strays, fmt::format("{} weights", layer.stored->constant.size())));
    } else if (const auto strays = lone_factors(source.entry(), graph, flow, layers, position); !strays.empty()) {
      check.faults.push_back(describe(layer, position, strays, fmt::format("{} channels", layer.channels)));
    }
  }
  return check;
}

}  // namespace circlet::verify

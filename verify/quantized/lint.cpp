#include "verify/quantized/lint.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/reference/circle/quantized_path.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::verify {
namespace {

constexpr double kScaleTolerance = 1e-4;  // scales pass through float32 and decimal text on their way to a file
constexpr double kMaskMagnitude = 1e9;

bool nearly_equal(double a, double b) { return std::fabs(a - b) <= kScaleTolerance * std::fabs(b); }

std::string grid_text(const Value& value) {
  if (!is_quantized(value)) return "no scale";
  return fmt::format("scale {:.6g} and zero point {}", value.quantization->scales[0],
                     value.quantization->zero_points[0]);
}

bool same_grid(const Value& a, const Value& b) {
  return is_quantized(a) && is_quantized(b) && nearly_equal(a.quantization->scales[0], b.quantization->scales[0]) &&
         a.quantization->zero_points[0] == b.quantization->zero_points[0];
}

std::pair<double, double> real_range(const Value& value, std::size_t channel) {
  const Quantization& q = *value.quantization;
  const auto real = [&](std::int64_t stored) {
    return q.scales[channel] * (static_cast<double>(stored) - static_cast<double>(q.zero_points[channel]));
  };
  return {real(lowest_integer(value.type.dtype)), real(highest_integer(value.type.dtype))};
}

class Linter {
 public:
  Linter(const Graph& graph, std::size_t graph_index, std::vector<LintItem>& items)
      : graph_(graph), flow_(graph), graph_index_(graph_index), items_(items), seen_(graph.values.size()) {}

  void run() {
    for (position_ = 0; position_ < graph_.nodes.size(); ++position_) {
      const Node& node = graph_.nodes[position_];
      const QuantizedPath path = quantized_path(graph_, node);
      if (path == QuantizedPath::None) continue;
      for (const auto* ids : {&node.inputs, &node.outputs}) {
        for (const ValueId id : *ids) {
          if (id == kNoValue || !is_quantized(graph_.value(id)) || seen_[static_cast<std::size_t>(id)]) continue;
          seen_[static_cast<std::size_t>(id)] = true;
          check_tensor(graph_.value(id), node);
        }
      }
      if (const auto slots = weighted_slots(node)) check_weighted(node, *slots);
      check_scale_changes(node, path);
      if (node.op.ends_with("LSTM")) check_lstm(node);
      if (node.op == "PADV2") check_padding(node);
      check_rectifier(node);
    }
  }

 private:
  void fault(std::string message, std::string fix) {
    items_.push_back({graph_index_, {position_}, true, std::move(message), std::move(fix)});
  }

  // Where two scales disagree, either may be the wrong one.
  void suspect_maker_of(ValueId id) {
    const std::optional<std::size_t> maker = flow_.producer(id);
    if (maker && *maker != position_) items_.back().nodes.push_back(*maker);
  }

  const Value* input(const Node& node, std::size_t slot) const {
    return slot < node.inputs.size() && node.inputs[slot] != kNoValue ? &graph_.value(node.inputs[slot]) : nullptr;
  }

  void check_tensor(const Value& value, const Node& node) {
    const Quantization& q = *value.quantization;
    for (std::size_t channel = 0; channel < q.scales.size(); ++channel) {
      if (!check_channel(value, channel)) break;
    }
    if (q.scales.size() == 1) return;
    const Shape& shape = value.type.shape;
    const auto axis = static_cast<std::size_t>(q.axis);
    if (axis >= shape.size() || std::cmp_not_equal(shape[axis], q.scales.size())) {
      fault(fmt::format("'{}' has its {} scales on the wrong axis: they do not fit axis {} of {}", value.name,
                        q.scales.size(), q.axis, shape_text(shape)),
            "Set quantized_dimension to the axis that the scales belong to.");
    } else if (!value.is_constant() && circle_operator(node.op).quantized.scales != Scales::Crossed) {
      fault(fmt::format("'{}' has {} scales, but operators take one for data that is not constant", value.name,
                        q.scales.size()),
            "Quantize it per tensor.");
    }
  }

  bool check_channel(const Value& value, std::size_t channel) {
    const Quantization& q = *value.quantization;
    const std::string name =
        q.scales.size() == 1 ? fmt::format("'{}'", value.name) : fmt::format("channel {} of '{}'", channel, value.name);
    const double scale = q.scales[channel];
    if (scale == 0 && value.is_constant() && q.scales.size() > 1) return true;  // a pruned channel
    if (!(scale > 0) || std::isinf(scale)) {
      fault(fmt::format("{} has the scale {}", name, scale),
            "A scale must be positive and finite. Was an infinity calibrated?");
      return false;
    }
    const auto [lowest, highest] = real_range(value, channel);
    if (lowest > 0 || highest < 0) {
      fault(fmt::format("{} has the zero point {}, outside {}, so its range from {:.6g} to {:.6g} excludes zero", name,
                        q.zero_points[channel], dtype_name(value.type.dtype), lowest, highest),
            "Widen the range to include zero before deriving the scale and the zero point.");
      return false;
    }
    // A zero point that was clamped into its type hides this fault, but the calibrated range still shows it.
    if (q.minima.size() != q.scales.size() || q.maxima.size() != q.scales.size()) return true;
    const double minimum = q.minima[channel], maximum = q.maxima[channel];
    const bool is_cut_short =
        (minimum > 0 && maximum > highest + 2 * scale) || (maximum < 0 && minimum < lowest - 2 * scale);
    if (!is_cut_short || std::fabs((maximum - minimum) - (highest - lowest)) > 2 * scale) return true;
    fault(fmt::format("{} has a scale for the range from {:.6g} to {:.6g}, which excludes zero, and so holds only "
                      "{:.6g} to {:.6g}",
                      name, minimum, maximum, lowest, highest),
          "Widen the range to include zero before deriving the scale and the zero point.");
    return false;
  }

  void check_weighted(const Node& node, const WeightedSlots& slots) {
    const Value *data = input(node, slots.data), *weights = input(node, 1), *bias = input(node, slots.bias);
    if (data == nullptr || weights == nullptr || !is_quantized(*weights)) return;
    const Quantization& w = *weights->quantization;
    const auto channel_axis = static_cast<std::int32_t>(slots.channel_axis);
    if (w.scales.size() > 1 && w.axis != channel_axis) {
      fault(fmt::format("'{}' has its scales on the wrong axis: {} applies them along axis {}, not {}", weights->name,
                        node.op, channel_axis, w.axis),
            "Quantize the weights for each output channel.");
      return;
    }
    if (bias == nullptr || !is_quantized(*data) || !is_quantized(*bias)) return;
    const Quantization& b = *bias->quantization;
    for (std::size_t channel = 0; channel < std::max(w.scales.size(), b.scales.size()); ++channel) {
      const double wanted = double{data->quantization->scales[0]} * w.scales[channel % w.scales.size()];
      const std::size_t own = channel % b.scales.size();
      if (nearly_equal(b.scales[own], wanted) && b.zero_points[own] == 0) continue;
      fault(fmt::format("the bias scale of channel {} is {:.6g} with zero point {}, but the input's scale times the "
                        "weight's is {:.6g} with zero point 0",
                        channel, b.scales[own], b.zero_points[own], wanted),
            "Runtimes add the stored bias to the sum of products as it is. Quantize the bias again with that product.");
      suspect_maker_of(node.inputs[slots.data]);
      return;
    }
  }

  void check_scale_changes(const Node& node, QuantizedPath path) {
    // Runtimes differ on these, so the table of targets decides whether it is a fault.
    const CircleOperator::Quantized& row = circle_operator(node.op).quantized;
    const bool may_rescale = row.may_rescale || path == QuantizedPath::Rescaled;
    if (!may_rescale && (path != QuantizedPath::Stored || row.scales == Scales::Ignored)) return;
    if (node.outputs.empty()) return;
    const Value& first = graph_.value(node.outputs[0]);
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kNoValue || id == node.outputs[0]) continue;
        const Value& other = graph_.value(id);
        // The other operands are indices and sizes.
        const bool is_data =
            is_quantized(other) || (other.type.dtype == first.type.dtype && byte_width(other.type.dtype) <= 2);
        if (!is_data || same_grid(first, other)) continue;
        const std::string change =
            fmt::format("'{}' has {}, and '{}' has {}", other.name, grid_text(other), first.name, grid_text(first));
        if (may_rescale) {
          items_.push_back({graph_index_,
                            {position_},
                            false,
                            fmt::format("{} has unequal scales, which some runtimes ignore: {}", node.op, change),
                            "Name the runtime with --target to learn whether it does."});
        } else {
          fault(fmt::format("the scale changes across {}, which cannot requantize: {}", node.op, change),
                "Give both the same scale and zero point, or put a QUANTIZE between them.");
          suspect_maker_of(id);
        }
        return;
      }
    }
  }

  // The integer kernel copies its hidden values to the state, unless it projects them, and the state to the result.
  void check_lstm(const Node& node) {
    constexpr std::size_t kProjection = 16, kHiddenGrid = 4;
    const Value* state = input(node, state_slots(node).front());
    if (state == nullptr || !is_quantized(*state) || node.outputs.empty()) return;
    std::vector<Value> copies{graph_.value(node.outputs[0])};
    const Attribute::List scales = node.attributes.get_or(kInnerScales, Attribute::List()).list();
    if (input(node, kProjection) == nullptr && scales.size() == kHiddenGrid + 1) {
      const Quantization hidden{{static_cast<float>(scales.back().real())},
                                {node.attributes.at(kInnerZeroPoints).integers().back()}};
      copies.push_back({.name = "the hidden values", .type = state->type, .quantization = hidden});
    }
    for (const Value& copy : copies) {
      if (same_grid(copy, *state)) continue;
      fault(fmt::format("{} copies integers between '{}', which has {}, and its state, which has {}", node.op,
                        copy.name, grid_text(copy), grid_text(*state)),
            "Give both the same scale and zero point.");
    }
  }

  // This is no cost of clipping: the layer gives zero whatever its input.
  void check_rectifier(const Node& node) {
    const Attribute fused = node.attributes.get_or("fused_activation_function", "NONE");
    const std::string& activation = fused == Attribute("NONE") || !fused.is<std::string>() ? node.op : fused.string();
    if (!activation.starts_with("RELU") || activation == "RELU_N1_TO_1" || node.outputs.empty()) return;
    const Value& result = graph_.value(node.outputs[0]);
    if (!is_quantized(result) || result.quantization->zero_points != std::vector{highest_integer(result.type.dtype)})
      return;
    fault(fmt::format("'{}' is the result of {}, but its zero point leaves it no positive value", result.name,
                      activation),
          "Calibrate this layer again.");
  }

  void check_padding(const Node& node) {
    if (node.outputs.empty() || !is_quantized(graph_.value(node.outputs[0]))) return;
    const Value& padded = graph_.value(node.outputs[0]);
    const auto& readers = flow_.readers(node.outputs[0]);
    const auto pools = [&](std::size_t reader) { return graph_.nodes[reader].op == "MAX_POOL_2D"; };
    if (std::none_of(readers.begin(), readers.end(), pools) || real_range(padded, 0).first > -kMaskMagnitude) return;
    fault(fmt::format("the padding before a max pool has wrecked the range of '{}': its scale is {:.6g}", padded.name,
                      padded.quantization->scales[0]),
          "Keep the data's own scale, and pad with the lowest integer.");
  }

  const Graph& graph_;
  const Dataflow flow_;
  std::size_t graph_index_, position_ = 0;
  std::vector<LintItem>& items_;
  std::vector<bool> seen_;
};

}  // namespace

std::vector<LintItem> lint_quantization(const Model& model) {
  std::vector<LintItem> items;
  for (std::size_t i = 0; i < model.graphs.size(); ++i) Linter(model.graphs[i], i, items).run();
  return items;
}

std::vector<std::string> describe_float_detours(const Model& model) {
  std::map<QuantizedPath, std::map<std::string, std::size_t>> counts;
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes) ++counts[quantized_path(graph, node)][node.op];
  }
  std::vector<std::string> sentences;
  for (const auto& [path, how] :
       {std::pair{QuantizedPath::ThroughFloat, "dequantized, computed in float and quantized again"},
        {QuantizedPath::WeightsOnly, "computed in float, with their weights dequantized"}}) {
    std::string list;
    for (const auto& [op, count] : counts[path]) list += fmt::format("{}{} {}", list.empty() ? "" : ", ", count, op);
    if (!list.empty()) sentences.push_back(fmt::format("these operators are {}: {}", how, list));
  }
  return sentences;
}

}  // namespace circlet::verify

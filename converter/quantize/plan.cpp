#include "converter/quantize/plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/core/error.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/target_check.h"

namespace circlet {
namespace {

// Values this large are masks, not data. A grid that held one would round all the data to zero.
constexpr double kMaskMagnitude = 1e9;
// A tensor that spans fewer steps than this has lost half of its 8 bits.
constexpr double kFewestSteps = 16;
constexpr std::size_t kMostNamed = 8;

Value scaled_value(DType dtype, Shape shape, std::size_t scales = 1) {
  return {.type = {dtype, std::move(shape)},
          .quantization = Quantization{std::vector<float>(scales, 1), std::vector<std::int64_t>(scales)}};
}

class QuantizationPlanner {
 public:
  QuantizationPlanner(const Graph& graph, const QuantizeOptions& options, std::vector<Range>& ranges)
      : graph_(graph), options_(options), flow_(graph), ranges_(ranges), may_hold_mask_(graph.values.size()) {
    for (std::size_t id = 0; id < ranges.size(); ++id) may_hold_mask_[id] = ranges[id].magnitude() >= kMaskMagnitude;
  }

  std::vector<NodePlan> plan(std::vector<std::string>& notes) {
    for (const Node& node : graph_.nodes) plans_.push_back(plan_node(node));
    keep_padding_with_its_pool();
    share_ranges();
    widen_divisors();
    for (const auto& [reason, operators] : left_in_float_) {
      std::string list;
      for (const auto& [op, count] : operators) list += fmt::format("{}{} {}", list.empty() ? "" : ", ", count, op);
      notes.push_back(fmt::format("left in float, since {}: {}", reason, list));
    }
    for (const std::string& name : crushing_) {
      notes.push_back(
          fmt::format("the concatenation '{0}' leaves one of its parts fewer than {1} steps; to spare it, "
                      "use --layer {0}=float",
                      name, kFewestSteps));
    }
    return std::move(plans_);
  }

 private:
  bool is_float(ValueId id) const { return id != kNoValue && graph_.value(id).type.dtype == DType::Float32; }

  NodePlan leave(const Node& node, const std::string& reason) {
    ++left_in_float_[reason][node.op];
    return {};
  }

  // Any value at or below the data's lowest does for such padding, so it must not widen the range.
  bool pads_for_max_pool(const Node& node) const {
    if (node.op != "PADV2" || node.inputs.size() < 3 || !graph_.value(node.inputs[2]).is_constant()) return false;
    const double padding = ranges_[index(node.inputs[2])].lowest;
    return padding < 0 && padding <= ranges_[index(node.inputs[0])].lowest && feeds_only_max_pools(node.outputs[0]);
  }

  static bool rearranges(const Node& node) { return node.op == "TRANSPOSE" || node.op == "RESHAPE"; }

  bool is_output(ValueId id) const {
    return std::find(graph_.outputs.begin(), graph_.outputs.end(), id) != graph_.outputs.end();
  }

  // The value after the rearrangements that alone read it.
  ValueId rearranged(ValueId id) const {
    while (!is_output(id) && flow_.readers(id).size() == 1 && rearranges(graph_.nodes[flow_.readers(id)[0]]))
      id = graph_.nodes[flow_.readers(id)[0]].outputs[0];
    return id;
  }

  bool feeds_only_max_pools(ValueId id) const {
    const std::vector<std::size_t>& readers = flow_.readers(rearranged(id));
    return !readers.empty() && !is_output(rearranged(id)) &&
           std::all_of(readers.begin(), readers.end(),
                       [&](std::size_t n) { return graph_.nodes[n].op == "MAX_POOL_2D"; });
  }

  // Nor may it widen the range of the padded tensor, in any arrangement.
  void forget_padding(const Node& node) {
    const ValueId last = rearranged(node.outputs[0]);
    for (ValueId id = node.outputs[0];; id = graph_.nodes[flow_.readers(id)[0]].outputs[0]) {
      ranges_[index(id)] = ranges_[index(node.inputs[0])];
      may_hold_mask_[index(id)] = may_hold_mask_[index(node.inputs[0])];
      if (id == last) return;
    }
  }

  // Whether one grid for all that the node joins leaves some operand only a few steps, as scores get beside boxes.
  bool crushes_an_operand(const Node& node, DType dtype) const {
    if (node.op != "CONCATENATION" && node.op != "PACK") return false;
    const double step = grid_for(ranges_[index(node.outputs[0])], dtype).quantization.scales[0];
    return std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
      const double span = ranges_[index(id)].highest - ranges_[index(id)].lowest;
      return flow_.varies(id) && span > 0 && span < kFewestSteps * step;
    });
  }

  // A mask may be all zeros on the samples, so it is followed from its constant to the operator that spends it.
  bool touches_mask(const Node& node, GridRule rule) {
    const auto holds_mask = [&](ValueId id) { return id != kNoValue && may_hold_mask_[index(id)]; };
    if (pads_for_max_pool(node)) {
      forget_padding(node);
      return holds_mask(node.inputs[0]);
    }
    const bool reads_mask = std::any_of(node.inputs.begin(), node.inputs.end(), holds_mask);
    const bool passes_on = rule == GridRule::Inherited || rule == GridRule::Shared || node.op == "ADD" ||
                           node.op == "SUB" || node.op == "MUL" || node.op == "FILL";
    for (const ValueId id : node.outputs) may_hold_mask_[index(id)] = holds_mask(id) || (reads_mask && passes_on);
    return reads_mask || std::any_of(node.outputs.begin(), node.outputs.end(), holds_mask);
  }

  // An operator that only moves data keeps the type that the data comes in.
  DType wished_dtype(const Node& node, GridRule rule) const {
    DType dtype = options_.dtype;
    const auto data = std::find_if(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return is_float(id); });
    if (rule == GridRule::Inherited && data != node.inputs.end() && flow_.producer(*data)) {
      dtype = plans_[*flow_.producer(*data)].dtype;
    }
    const LayerChoice* choice = choice_for(node, options_.layers);
    return choice != nullptr ? choice->dtype : dtype;
  }

  bool has_constant_weights(const Node& node, const WeightedSlots& slots) const {
    const auto is_fixed = [&](ValueId id) { return is_float(id) && graph_.value(id).is_constant(); };
    const bool has_bias = slots.bias < node.inputs.size() && node.inputs[slots.bias] != kNoValue;
    return is_fixed(node.inputs[1]) && graph_.value(node.inputs[1]).constant.size() > 0 &&
           (!has_bias || is_fixed(node.inputs[slots.bias]));
  }

  bool runs(Target target, Node node, const NodePlan& plan) const {
    Graph trial;
    for (std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) {
        if (id == kNoValue) continue;
        const TensorType& type = graph_.value(id).type;
        id = trial.add_value(is_float(id) ? scaled_value(plan.dtype, type.shape) : graph_.value(id));
      }
    }
    if (const auto grid = prescribed_grid(node.op, plan.dtype, options_.target))
      trial.value(node.outputs[0]).quantization = grid->quantization;
    if (weighted_slots(node)) {
      Value& weights = trial.value(node.inputs[1]);
      weights = scaled_value(plan.weights.dtype, weights.type.shape,
                             plan.weights.per_channel || plan.weights.repeats_scale ? 2 : 1);
    }
    return !target_refusal(target, trial, node);
  }

  NodePlan fit_to_target(const Node& node, NodePlan plan) {
    // The int8 scheme is LiteRT's, so LiteRT is the judge of it where no target is named.
    std::optional<Target> target = options_.target;
    if (!target && plan.dtype == DType::Int8 && target_has(Target::Litert, node.op)) target = Target::Litert;
    if (!target) return plan;
    if (target == Target::Litert && plan.dtype != DType::UInt8 && (node.op == "DIV" || node.op == "SQRT"))
      return leave(node, "only recent releases of litert run them on signed integers");
    if (!can_quantize(DType::Float32, plan.dtype, target) && !goes_through_uint8(plan.dtype, target)) {
      return leave(node, fmt::format("{} cannot QUANTIZE floats to {}", target_name(*target), dtype_name(plan.dtype)));
    }
    for (const DType weights : {DType{plan.weights.dtype}, plan.dtype == DType::Int16 ? DType::Int8 : plan.dtype}) {
      for (const bool per_channel : {options_.per_channel, false}) {
        for (const bool repeats_scale : {false, true}) {
          plan.weights = {weights, per_channel, repeats_scale};
          if (runs(*target, node, plan)) return plan;
        }
      }
    }
    return leave(node, fmt::format("{} cannot run them in {}", target_name(*target), dtype_name(plan.dtype)));
  }

  NodePlan plan_node(const Node& node) {
    const GridRule rule = pads_for_max_pool(node) ? GridRule::Inherited : circle_operator(node.op).quantized.grid;
    const bool has_mask = touches_mask(node, rule);
    const DType dtype = wished_dtype(node, rule);
    if (dtype == DType::Float32 || node.outputs.empty() || !is_float(node.outputs[0])) return {};
    const auto is_scaled = [&](ValueId id) { return id != kNoValue && graph_.value(id).quantization; };
    if (std::any_of(node.inputs.begin(), node.inputs.end(), is_scaled))
      return rule != GridRule::None ? leave(node, "their weights are quantized already") : NodePlan();
    if (rule == GridRule::None) return leave(node, "they have no quantized form");
    if (has_mask) return leave(node, "they handle masks or values that are not finite");
    if (const auto slots = weighted_slots(node); slots && !has_constant_weights(node, *slots)) {
      return leave(node, "their weights are not constant");
    }
    if (crushes_an_operand(node, dtype)) {
      if (is_output(rearranged(node.outputs[0])) && !options_.quantized_boundary)
        return leave(node, "they join outputs whose ranges are too unequal for one scale");
      const std::string name = node.origins.empty() ? node.name : node.origins.front().node;
      if (crushing_.size() < kMostNamed) crushing_.push_back(name);
    }
    const LayerChoice* choice = choice_for(node, options_.layers);
    const DType weights =
        choice != nullptr && choice->weights && weighted_slots(node) ? dtype_of(*choice->weights) : dtype;
    return fit_to_target(node, {dtype, rule, {weights, options_.per_channel}});
  }

  // A divisor that clips scales the whole result, and 16 bits can spare one against that.
  void widen_divisors() {
    std::set<ValueId> divisors;
    for (std::size_t position = 0; position < graph_.nodes.size(); ++position) {
      const Node& node = graph_.nodes[position];
      if (node.op == "DIV" && plans_[position].dtype == DType::Int16 && flow_.varies(node.inputs[1]))
        divisors.insert(node.inputs[1]);
    }
    for (const ValueId id : divisors)
      ranges_[index(id)] = {2 * ranges_[index(id)].lowest, 2 * ranges_[index(id)].highest};
  }

  // Before a pool that stays in float, the padding must still lose to every value.
  void keep_padding_with_its_pool() {
    const auto is_in_float = [&](std::size_t node) { return plans_[node].dtype == DType::Float32; };
    for (std::size_t position = 0; position < graph_.nodes.size(); ++position) {
      if (!pads_for_max_pool(graph_.nodes[position])) continue;
      const ValueId last = rearranged(graph_.nodes[position].outputs[0]);
      if (std::none_of(flow_.readers(last).begin(), flow_.readers(last).end(), is_in_float)) continue;
      for (std::size_t node = position;; node = flow_.readers(graph_.nodes[node].outputs[0])[0]) {
        plans_[node] = {};
        if (graph_.nodes[node].outputs[0] == last) break;
      }
    }
  }

  // What only a concatenation reads can be made on its grid at once.
  void share_ranges() {
    for (std::size_t position = graph_.nodes.size(); position-- > 0;) {
      const Node& node = graph_.nodes[position];
      if (plans_[position].dtype == DType::Float32 || (node.op != "CONCATENATION" && node.op != "PACK")) continue;
      for (const ValueId id : node.inputs) {
        if (flow_.readers(id).size() == 1 && !is_output(id)) ranges_[index(id)] = ranges_[index(node.outputs[0])];
      }
    }
  }

  const Graph& graph_;
  const QuantizeOptions& options_;
  const Dataflow flow_;
  std::vector<Range>& ranges_;
  std::vector<bool> may_hold_mask_;
  std::vector<NodePlan> plans_;
  std::vector<std::string> crushing_;
  std::map<std::string, std::map<std::string, std::size_t>> left_in_float_;  // by reason, then by operator
};

}  // namespace

std::vector<NodePlan> plan_quantization(const Graph& graph, const QuantizeOptions& options, std::vector<Range>& ranges,
                                        std::vector<std::string>& notes) {
  return QuantizationPlanner(graph, options, ranges).plan(notes);
}

bool goes_through_uint8(DType dtype, std::optional<Target> target) {
  return dtype == DType::Int8 && !can_quantize(DType::Float32, dtype, target) &&
         can_quantize(DType::Float32, DType::UInt8, target) && can_quantize(DType::UInt8, dtype, target);
}

bool can_quantize(DType from, DType to, std::optional<Target> target) {
  const Graph trial{.values = {from == DType::Float32 ? Value() : scaled_value(from, {}), scaled_value(to, {})}};
  return !target || !target_refusal(*target, trial, {.op = "QUANTIZE", .inputs = {0}, .outputs = {1}});
}

}  // namespace circlet

#include "converter/quantize/quantize.h"

#include <algorithm>
#include <map>

#include "converter/expression/grid_values.h"
#include "converter/quantize/plan.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/ir/quantization.h"

namespace circlet {
namespace {

// Replaces one node at a time by its quantized form followed by DEQUANTIZE, so that the graph is whole after every
// step. Quantized readers bypass the DEQUANTIZE, and those that nothing reads go at the end.
class Rewriter {
 public:
  Rewriter(Graph graph, std::vector<Range> ranges, std::optional<Target> target)
      : editor_(std::move(graph), "quantize"), ranges_(std::move(ranges)), target_(target) {}

  void rewrite_node(NodeId id, const NodePlan& plan) {
    const Node& node = editor_.node(id);
    const Site site{Position::before(id), &node};
    NewNode replacement{.op = node.op, .inputs = node.inputs, .attributes = node.attributes, .from = &node};
    const std::optional<QuantizedType> grid = quantize_operands(replacement.inputs, plan, site);
    for (const ValueId result : node.outputs)
      replacement.results.push_back({plan.dtype, editor_.value(result).type.shape});
    const std::vector<ValueId> stored = editor_.insert(site.position, std::move(replacement)).results;

    for (std::size_t i = 0; i < stored.size(); ++i) {
      const ValueId original = node.outputs[i];
      const Value before = editor_.value(original);
      put_on_grid(stored[i], grid.value_or(grid_for(range(original), plan.dtype)));
      const ValueId real =
          editor_
              .insert(site.position,
                      {.op = "DEQUANTIZE", .inputs = {stored[i]}, .results = {before.type}, .from = &node})
              .result();
      const bool is_output = editor_.is_output(original);
      editor_.replace_uses(original, real);
      editor_.value(stored[i]).name =
          is_output ? fmt::format("{}_{}", before.name, dtype_name(plan.dtype)) : before.name;
      editor_.value(real).name = is_output ? before.name : before.name + "_float32";
      stand_in(real, stored[i], original);
    }
    editor_.erase(id);
  }

  // Gives the user's outputs in this type.
  void quantize_outputs(std::size_t count, DType dtype) {
    for (std::size_t position = 0; position < count; ++position) {
      const ValueId real = editor_.graph().outputs[position];
      if (editor_.value(real).type.dtype != DType::Float32) continue;
      const ValueId stored = in_type(real, dtype, {Position::end(), nullptr});
      if (editor_.producer(stored) != kNoNode) editor_.value(stored).name = editor_.value(real).name;
      editor_.set_output(position, stored);
    }
  }

  // Runs first, so that quantized readers take the input as it is.
  void quantize_inputs(std::size_t count, DType dtype) {
    for (std::size_t position = 0; position < count; ++position) {
      const ValueId input = editor_.graph().inputs[position];
      const TensorType type = editor_.value(input).type;
      if (type.dtype != DType::Float32) continue;
      const Position start = editor_.first() == kNoNode ? Position::end() : Position::before(editor_.first());
      const Inserted real = editor_.insert(start, {.op = "DEQUANTIZE", .inputs = {input}, .results = {type}});
      editor_.replace_uses(input, real.result());
      editor_.set_input(real.node, 0, input);
      put_on_grid(input, grid_for(range(input), dtype));
      stand_in(real.result(), input, input);
    }
  }

  std::vector<NodeId> nodes() const { return editor_.nodes(); }

  Graph finish() && {
    editor_.erase_unused_nodes();
    return std::move(editor_).finish();
  }

 private:
  // Where conversions for a node's operands go, and whose provenance they take.
  struct Site {
    Position position;
    const Node* reader;
  };

  const Range& range(ValueId real) const { return ranges_[static_cast<std::size_t>(real)]; }

  QuantizedType grid_of(ValueId stored) const {
    return {editor_.value(stored).type.dtype, *editor_.value(stored).quantization};
  }

  void put_on_grid(ValueId id, const QuantizedType& grid) {
    editor_.value(id).type.dtype = grid.dtype;
    editor_.value(id).quantization = grid.quantization;
  }

  // `real` is the DEQUANTIZE of `stored`, and takes the place of `original`.
  void stand_in(ValueId real, ValueId stored, ValueId original) {
    ranges_.resize(editor_.graph().values.size());
    ranges_[static_cast<std::size_t>(real)] = range(original);
    forms_[real] = {stored};
    made_as_[real] = stored;
  }

  // The float value on exactly this grid.
  ValueId on_grid(ValueId real, const QuantizedType& grid, const Site& site) {
    std::vector<ValueId>& forms = forms_[real];
    for (const ValueId form : forms) {
      if (editor_.value(form).type.dtype == grid.dtype && editor_.value(form).quantization == grid.quantization)
        return form;
    }
    const Value value = editor_.value(real);
    ValueId made = kNoValue;
    if (value.is_constant()) {
      made =
          editor_.add_constant(converter::nearest_on_grid(value.constant, grid.quantization, grid.dtype), value.name);
    } else {
      const bool is_direct =
          made_as_.contains(real) && can_quantize(grid_of(made_as_[real]).dtype, grid.dtype, target_);
      ValueId operand = is_direct ? made_as_[real] : real;
      if (!is_direct && goes_through_uint8(grid.dtype, target_)) {
        operand =
            on_grid(real, {DType::UInt8, {grid.quantization.scales, {grid.quantization.zero_points[0] + 128}}}, site);
      }
      made = editor_
                 .insert(site.position, {.op = "QUANTIZE",
                                         .inputs = {operand},
                                         .results = {{grid.dtype, value.type.shape}},
                                         .from = site.reader})
                 .result();
      editor_.value(made).name = fmt::format("{}_{}", value.name, dtype_name(grid.dtype));
    }
    put_on_grid(made, grid);
    // A constant may serve many layers, each with a grid of its own; searching them all would take quadratic time.
    if (!value.is_constant() || forms.size() < 4) forms.push_back(made);
    return made;
  }

  // The float value on its own grid in this type.
  ValueId in_type(ValueId real, DType dtype, const Site& site) {
    const bool is_made_so = made_as_.contains(real) && grid_of(made_as_[real]).dtype == dtype;
    return is_made_so ? made_as_[real] : on_grid(real, grid_for(range(real), dtype), site);
  }

  void quantize_weighted(std::vector<ValueId>& inputs, const WeightedSlots& slots, const NodePlan& plan,
                         const Site& site) {
    inputs[slots.data] = in_type(inputs[slots.data], plan.dtype, site);
    const QuantizedType data = grid_of(inputs[slots.data]);
    const bool has_bias = slots.bias < inputs.size() && inputs[slots.bias] != kNoValue;
    const Tensor bias = has_bias ? editor_.value(inputs[slots.bias]).constant : Tensor();
    const QuantizedType weights = weight_grid(editor_.value(inputs[1]).constant, slots.channel_axis, plan.weights, bias,
                                              data.quantization.scales[0]);
    inputs[1] = on_grid(inputs[1], weights, site);
    if (has_bias) inputs[slots.bias] = on_grid(inputs[slots.bias], bias_grid(data, weights), site);
  }

  // Returns the grid that the results must have, if the operands decide it.
  std::optional<QuantizedType> quantize_operands(std::vector<ValueId>& inputs, const NodePlan& plan, const Site& site) {
    const Node& node = *site.reader;
    if (const auto slots = weighted_slots(node)) {
      quantize_weighted(inputs, *slots, plan, site);
      return std::nullopt;
    }
    std::optional<QuantizedType> common;
    if (plan.rule == GridRule::Shared) common = grid_for(range(node.outputs[0]), plan.dtype);
    for (ValueId& input : inputs) {
      if (input == kNoValue || editor_.value(input).type.dtype != DType::Float32) continue;
      const Tensor content = editor_.value(input).constant;
      const bool is_factor_of_norm =
          (node.op == "INSTANCE_NORM" || node.op == "RMS_NORM") && content.defined() && content.rank() == 1;
      if (is_factor_of_norm) {
        input = on_grid(input, weight_grid(content, 0, plan.weights), site);
      } else {
        input = common ? on_grid(input, *common, site) : in_type(input, plan.dtype, site);
      }
      if (plan.rule == GridRule::Inherited) common = grid_of(input);
    }
    return common ? common : prescribed_grid(node.op, plan.dtype, target_);
  }

  GraphEditor editor_;
  std::vector<Range> ranges_;  // by float value
  std::optional<Target> target_;
  std::map<ValueId, std::vector<ValueId>> forms_;  // by float value: its quantized forms so far
  std::map<ValueId, ValueId> made_as_;             // by float value: the form that its producer makes
};

}  // namespace

std::size_t quantize_model(Model& model, const QuantizeOptions& options, std::vector<Range> ranges,
                           std::vector<std::string>& notes) {
  const std::vector<NodePlan> plans = plan_quantization(model.entry(), options, ranges, notes);
  const auto count =
      std::count_if(plans.begin(), plans.end(), [](const NodePlan& plan) { return plan.dtype != DType::Float32; });
  if (model.graphs.size() > 1) notes.emplace_back("the bodies of IF and WHILE are left in float");

  const std::size_t inputs = model.user_input_count(), outputs = model.user_output_count();
  Rewriter rewriter(std::move(model.entry()), std::move(ranges), options.target);
  const std::vector<NodeId> nodes = rewriter.nodes();
  if (options.quantized_boundary) rewriter.quantize_inputs(inputs, options.dtype);
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    check_interrupt();
    if (plans[position].dtype != DType::Float32) rewriter.rewrite_node(nodes[position], plans[position]);
  }
  if (options.quantized_boundary) rewriter.quantize_outputs(outputs, options.dtype);
  model.entry() = std::move(rewriter).finish();
  return static_cast<std::size_t>(count);
}

}  // namespace circlet

#include "runtime/ir/target_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/ir/circle_operator.h"
#include "runtime/ir/recurrent_state.h"
#include "runtime/ir/small_weights.h"
#include "runtime/ir/unequal_grids.h"

namespace circlet {
namespace {

// Whether a quantized result lies on another grid than the one that its operator's integer kernels take for granted.
bool is_off_its_grid(std::string_view op, const Value& result) {
  if (!result.quantization || result.quantization->scales.empty() || !is_integer(result.type.dtype)) return false;
  const DType dtype = result.type.dtype;
  // `zero` counts from the type's lowest integer.
  const auto is_not = [&](float scale, std::int64_t zero, float slack = 0) {
    return !(std::fabs(result.quantization->scales[0] / scale - 1) <= slack) ||
           result.quantization->zero_points.at(0) != lowest_integer(dtype) + zero;
  };
  if (dtype == DType::Int16 && op == "LOGISTIC") return is_not(0x1p-15F, 32768);
  if (dtype == DType::Int16) return (op == "TANH" || op == "SOFTMAX") && is_not(0x1p-15F, 32768, 6e-4F);
  if (op == "LOGISTIC") return result.quantization->scales[0] != 0x1p-8F;
  if (op == "SOFTMAX") return dtype == DType::Int8 && is_not(0x1p-8F, 0, 1e-3F);
  if (op == "LOG_SOFTMAX") return is_not(0x1p-4F, 255);
  return op == "L2_NORMALIZATION" && is_not(0x1p-7F, 128);
}

// Describes a node in the plain terms of the targets' table.
class UseDescriber {
 public:
  UseDescriber(const Graph& graph, const Node& node) : graph_(graph), node_(node), row_(circle_operator(node.op)) {}

  OperatorUse describe() {
    const Value* data = input(row_.operands.data);
    use_ = {.op = node_.op};
    if (data != nullptr) {
      use_.type = dtype_name(data->type.dtype);
      use_.quantized = data->quantization.has_value();
    }
    for (const auto* ids : {&node_.inputs, &node_.outputs}) {
      for (const ValueId id : *ids) {
        if (id == kNoValue) continue;
        const Shape& shape = graph_.value(id).type.shape;
        use_.rank = std::max(use_.rank, shape.size());
        use_.broadcasts = use_.broadcasts || (data != nullptr && shape != data->type.shape);
      }
    }
    describe_options();
    describe_small_weights();
    if (data != nullptr) describe_operands(*data);
    if (data != nullptr && data->type.shape.size() == 3) describe_directions(data->type.shape);
    if (data != nullptr && !node_.outputs.empty()) describe_shapes(*data, graph_.value(node_.outputs[0]).type.shape);
    return std::move(use_);
  }

 private:
  bool is(std::initializer_list<std::string_view> ops) const {
    return std::find(ops.begin(), ops.end(), node_.op) != ops.end();
  }
  const Value* input(std::size_t slot) const {
    return slot < node_.inputs.size() && node_.inputs[slot] != kNoValue ? &graph_.value(node_.inputs[slot]) : nullptr;
  }
  bool is_set(std::string_view option) const { return node_.attributes.get_or(option, 0).boolean(); }
  void note(bool present, std::string_view feature) {
    if (present) use_.features.push_back(feature);
  }

  void describe_options() {
    const std::string activation = node_.attributes.get_or("fused_activation_function", "NONE").string();
    note(activation != "NONE", "fused_activation");
    note(activation == "TANH" || activation == "SIGN_BIT", "rare_activation");
    note(is_set("batch_dims"), "batch_dims");
    note(is({"ROPE"}) && node_.attributes.get_or("mode", "GPT_NEOX").string() == "GPT_J", "gpt_j");
    note(is_set("ellipsis_mask") || is_set("new_axis_mask") || is_set("offset"), "rare_masks");
    note(is({"GATHER"}) && node_.attributes.get_or("axis", 0).integer() < -2, "negative_axis");
  }

  void describe_small_weights() {
    for (const ValueId id : node_.inputs) {
      const Encoding* blocks = id == kNoValue ? nullptr : block_encoding(graph_.value(id));
      if (blocks == nullptr) continue;
      note(true, is_ggml(blocks->codes) ? codes_name(blocks->codes) : "blockwise");
      note(is_ggml(blocks->codes) && (input(2) != nullptr || has_activation(node_)), "ggml_epilogue");
      note(is_ggml(blocks->codes) && is({"GATHER"}) && input(1) != nullptr && input(1)->type.dtype != DType::Int32,
           "ggml_wide_indices");
    }
    note(is({"DEQUANTIZE"}) && input(0) != nullptr && input(0)->quantization &&
             input(0)->quantization->scales.size() > 1,
         "per_channel");
  }

  void describe_operands(const Value& data) {
    const Value* second = input(1);
    note(is_set("keep_num_dims") && data.type.shape.size() != 2, "keep_num_dims");
    note(is({"RESHAPE"}) && !node_.outputs.empty() && graph_.value(node_.outputs[0]).type.shape.empty(), "to_scalar");
    if (row_.operands.weighted && second != nullptr) {
      const Shape &image = data.type.shape, &filter = second->type.shape;
      const bool has_groups = is({"CONV_2D"}) && image.size() == 4 && filter.size() == 4 && image[3] != filter[3];
      note(has_groups, "groups");
      note(is({"CONV_2D", "DEPTHWISE_CONV_2D"}) && input(2) == nullptr, "no_bias");
      const bool is_hybrid = second->quantization && !data.quantization;
      const bool is_4_bit = second->type.dtype == DType::Int4 || second->type.dtype == DType::UInt4;
      note(is_hybrid && !is_4_bit, "weights_only");
      note(is_hybrid && has_groups && std::ssize(second->quantization->scales) < filter[0], "hybrid_groups");
      note(is_4_bit, "4_bit_weights");
      const bool per_channel = data.quantization && second->quantization && second->quantization->scales.size() > 1;
      note(per_channel, "per_channel");
      note(per_channel && second->type.dtype == DType::UInt8, "per_channel_uint8");
      const std::size_t axis = row_.operands.weighted->channel_axis;
      note(data.type.dtype == DType::Int8 && !per_channel && axis < filter.size() && filter[axis] > 1,
           "per_tensor_int8");
      note(second->type.dtype == DType::Int16, "int16_weights");
      note(data.type.dtype == DType::Int16 && second->type.dtype == DType::Int8, "int16_by_int8");
    }
    describe_grids(data);
    note(!node_.outputs.empty() && data.type.dtype == graph_.value(node_.outputs[0]).type.dtype &&
             is_off_its_grid(node_.op, graph_.value(node_.outputs[0])),
         "other_grid");
    note(is_set("half_pixel_centers") && data.type.dtype == DType::Int8, "int8_centres");
    note(is({"SOFTMAX"}) && !node_.outputs.empty() && graph_.value(node_.outputs[0]).type.dtype != data.type.dtype,
         "wider_result");
    if (is({"QUANTIZE"}) && !node_.outputs.empty()) {
      const DType from = data.type.dtype, to = graph_.value(node_.outputs[0]).type.dtype;
      note(!data.quantization && to == DType::Int8, "float_to_int8");
      note(from == to, "same_type");
      note(from == DType::Int16 && to == DType::UInt8, "int16_to_uint8");
    }
    for (const Value* table : {second, input(2)}) {
      if (!is({"ROPE"}) || table == nullptr || table->type.shape.empty()) continue;
      const Shape& shape = table->type.shape;
      note(std::any_of(shape.begin(), shape.end() - 1, [](std::int64_t size) { return size != 1; }), "table_rows");
    }
  }

  void describe_directions(const Shape& sequence) {
    constexpr std::size_t kSecondInput = 9, kSecondWeights = 10;
    const bool is_time_first = node_.attributes.get_or("time_major", is({"BIDIRECTIONAL_SEQUENCE_LSTM"})).boolean();
    note(is({"BIDIRECTIONAL_SEQUENCE_LSTM"}) && !is_time_first && is_set("merge_outputs") && sequence[0] != 1,
         "merged_batches");
    if (!is({"BIDIRECTIONAL_SEQUENCE_RNN"})) return;
    note(is_time_first && input(1) != nullptr && input(1)->quantization, "hybrid_time_first");
    note(!is_time_first && input(kSecondInput) != nullptr && input(kSecondWeights) == nullptr, "backward_input");
  }

  void describe_grids(const Value& data) {
    const Value* second = input(1);
    note(!state_slots(node_).empty() && !data.quantization && input(2) != nullptr && input(2)->quantization,
         "weights_only");
    if (!data.quantization || node_.outputs.empty()) return;
    const bool is_16_bit = data.type.dtype == DType::Int16, differ = has_unequal_grids(graph_, node_);
    note(differ && row_.quantized.may_rescale, "unequal_scales");
    note(differ && row_.quantized.may_rescale && data.type.dtype != DType::UInt8, "unequal_int8_scales");
    note(rescales_as_one_defines(graph_, node_), "one_rescales");
    const auto is_shifted = [&](ValueId id) {
      if (id == kNoValue || graph_.value(id).type.dtype != DType::Int16 || !graph_.value(id).quantization) return false;
      const std::vector<std::int64_t>& zeros = graph_.value(id).quantization->zero_points;
      return std::any_of(zeros.begin(), zeros.end(), [](std::int64_t zero) { return zero != 0; });
    };
    note(std::any_of(node_.inputs.begin(), node_.inputs.end(), is_shifted) || is_shifted(node_.outputs[0]),
         "int16_zero_point");
    if (is({"MEAN"}) && is_16_bit && second != nullptr) {
      const bool is_over_image =
          data.type.shape.size() == 4 && second->is_constant() && listed_axes(*second) == std::set<std::int64_t>{1, 2};
      note(!is_over_image || !is_set("keep_dims"), "int16_off_images");
    }
    if (is({"PRELU"}) && second != nullptr && second->quantization) {
      const Shape& slopes = second->type.shape;
      const auto scales = std::ssize(second->quantization->scales);
      const bool is_by_channel =
          !slopes.empty() && !data.type.shape.empty() && scales == slopes.back() && scales == data.type.shape.back() &&
          second->quantization->axis + 1 == std::ssize(slopes) &&
          std::all_of(slopes.begin(), slopes.end() - 1, [](std::int64_t size) { return size == 1; });
      note(is_16_bit ? !is_by_channel : scales != 1, "other_slopes");
    }
  }

  // Of a tensor of rank 4.
  static std::set<std::int64_t> listed_axes(const Value& list) {
    std::set<std::int64_t> axes;
    for (const std::int64_t axis : list.constant.to_integers()) axes.insert(axis < 0 ? axis + 4 : axis);
    return axes;
  }

  void describe_shapes(const Value& data, const Shape& result) {
    const Shape& shape = data.type.shape;
    note(is({"PRELU"}) && is_static(shape) && is_static(result) && shape != result, "growing_data");
    note(is({"BATCH_MATMUL"}) && data.is_constant(), "constant_left");
    note(is({"RESHAPE"}) && std::find(shape.begin(), shape.end(), 0) != shape.end(), "no_elements");
    const auto is_computed = [&](std::size_t slot) { return input(slot) != nullptr && !input(slot)->is_constant(); };
    note(is({"STRIDED_SLICE"}) && (is_computed(1) || is_computed(2) || is_computed(3)), "computed_bounds");
    const auto is_dynamic = [&](ValueId id) { return id != kNoValue && !is_static(graph_.value(id).type.shape); };
    note(is({"WHILE"}) && std::any_of(node_.inputs.begin(), node_.inputs.end(), is_dynamic), "dynamic_operand");
    const bool drops_axes = shape.size() == 4 && (result.size() == 2 || result.size() == 3);
    if (drops_axes && input(1) != nullptr && input(1)->is_constant() && row_.operands.family == Family::Reduces) {
      const std::set<std::int64_t> axes = listed_axes(*input(1));
      note(axes != std::set<std::int64_t>{1, 2} && axes != std::set<std::int64_t>{3}, "other_image_axes");
    }
  }

  const Graph& graph_;
  const Node& node_;
  const CircleOperator& row_;
  OperatorUse use_;
};

}  // namespace

std::optional<std::string> target_refusal(Target target, const Graph& graph, const Node& node) {
  OperatorUse use = UseDescriber(graph, node).describe();
  std::optional<std::string> reason = target_refusal(target, use);
  if (!reason && (node.op == "CAST" || node.op == "QUANTIZE") && !node.outputs.empty()) {
    const Value& result = graph.value(node.outputs[0]);
    use.type = dtype_name(result.type.dtype);
    use.quantized = result.quantization.has_value();
    reason = target_refusal(target, use);
  }
  if (!reason) return std::nullopt;
  return fmt::format("{} {}", target_name(target), *reason);
}

std::vector<TargetProblem> check_target(Target target, const Model& model) {
  std::vector<TargetProblem> problems;
  for (std::size_t g = 0; g < model.graphs.size(); ++g) {
    const Graph& graph = model.graphs[g];
    for (std::size_t n = 0; n < graph.nodes.size(); ++n) {
      if (auto reason = target_refusal(target, graph, graph.nodes[n])) problems.push_back({g, n, std::move(*reason)});
    }
  }
  return problems;
}

}  // namespace circlet

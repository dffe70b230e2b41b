#include "converter/quantize/small_weights.h"

#include <algorithm>

#include "converter/expression/math.h"
#include "converter/expression/weights.h"
#include "converter/passes/passes.h"
#include "converter/quantize/encode.h"
#include "runtime/core/limits.h"
#include "runtime/ir/circle_operator.h"

namespace circlet {
namespace {

using namespace converter;

bool is_in_blocks(Codes codes) { return is_ggml(codes) || codes == Codes::Int4; }

// Rotary angles and the like are indexed as an embedding is, but a model needs all of their digits. An export's
// parameters are named p_.
bool reads_fixed_table(const Graph& graph, const Node& node) {
  return node.op == "GATHER" && !node.origins.empty() && node.origins[0].node.starts_with("index") &&
         !graph.value(node.inputs[0]).name.starts_with("p_");
}

// What a runtime takes of each form: its own types, or a DEQUANTIZE before the float operator.
bool runs(Target target, const Node& node, Codes codes) {
  if (codes == Codes::Int4) return false;  // TFLite's blockwise form has another number in Circle
  if (is_ggml(codes)) {
    const std::string_view feature = codes == Codes::GgmlQ4_0 ? "q4_0" : "q8_0";
    return !target_refusal(target, {.op = node.op, .features = {feature}});
  }
  OperatorUse use{.op = "DEQUANTIZE", .type = codes_name(codes), .quantized = codes == Codes::Int8};
  if (use.quantized) use.features = {"per_channel"};
  return !target_refusal(target, use);
}

const void* address_of(const Tensor& weights) {
  return weights.encoding() != nullptr ? weights.encoding()->bytes.data.data() : weights.bytes().data();
}

// Depthwise filters have their channels last, and the other weights first.
std::optional<Tensor> encode_by_last_axis(const Tensor& weights, Parallel& parallel) {
  const std::int64_t channels = weights.shape().back(), taps = weights.size() / channels;
  const auto transposed = [](const Tensor& tensor, Shape shape) {
    return permuted_view(tensor.reshaped(std::move(shape)), {1, 0});
  };
  const std::optional<Tensor> by_rows =
      encode_weights(transposed(weights, {taps, channels}), Codes::Int8, taps, parallel);
  if (!by_rows) return std::nullopt;
  const Encoding& rows = *by_rows->encoding();
  const Tensor codes = Tensor::borrow(DType::Int8, {channels, taps}, rows.bytes.data, rows.bytes.owner);
  return as_float32(transposed(codes, {channels, taps}).reshaped(weights.shape()), rows.scales);
}

// onert's kernel for GGML's blocks takes no bias, and ignores an activation.
void multiply_alone(Builder& builder, NodeId id, Expr weights) {
  const Node& node = builder.editor().node(id);
  const Expr bias = builder.input(node, 2);
  const std::string activation = node.attributes.get_or("fused_activation_function", "NONE").string();
  Attributes options = node.attributes;
  options.set("fused_activation_function", "NONE");
  Expr result = builder.emit_as(builder.at(node.outputs[0]).value().type, node.op,
                                {builder.input(node, 0), weights, Expr()}, options);
  if (bias.defined()) result = result + bias;
  if (activation != "NONE") result = builder.emit(activation, {result});
  builder.replace(id, {result});
}

// The table's rows come out in float32. onert's kernel for GGML's blocks takes only int32 indices.
void gather_rows(Builder& builder, NodeId id, Expr table, Codes codes) {
  const Node& node = builder.editor().node(id);
  const TensorType type = builder.at(node.outputs[0]).value().type;
  const Expr indices = is_ggml(codes) ? cast(builder.input(node, 1), DType::Int32) : builder.input(node, 1);
  builder.replace(id, {cast(builder.emit_as({DType::Float32, type.shape}, node.op, {table, indices}, node.attributes),
                            type.dtype)});
}

}  // namespace

std::optional<std::size_t> weight_slot(const Graph& graph, const Node& node) {
  const auto is_zero = [&](const char* option) { return node.attributes.get_or(option, 0).integer() == 0; };
  const bool reads_rows = node.op == "GATHER" && is_zero("axis") && is_zero("batch_dims");
  if (!reads_rows && !weighted_slots(node)) return std::nullopt;
  const std::size_t slot = reads_rows ? 0 : WeightedSlots::kWeights;
  if (node.inputs.size() < 2 || node.inputs[slot] == kNoValue) return std::nullopt;
  const Value& weights = graph.value(node.inputs[slot]);
  const bool is_real = is_floating(weights.type.dtype) && weights.type.dtype != DType::Float64;
  const bool fits = is_real && weights.constant.size() > 0 && weights.constant.rank() >= 2;
  return fits && (reads_rows || weights.type.dtype == DType::Float32) ? std::optional(slot) : std::nullopt;
}

std::optional<std::string> WeightRounder::obstacle(const Graph& graph, const Node& node, std::size_t slot,
                                                   Codes codes) const {
  const Tensor& weights = graph.value(node.inputs[slot]).constant;
  if (weights.encoding() != nullptr && !is_half(weights.encoding()->codes))
    return "their weights are quantized already";
  if (is_in_blocks(codes)) {
    const std::int64_t block = is_ggml(codes) ? kGgmlBlock : options_.group;
    if (weights.rank() != 2) return fmt::format("{} is only for matrices", codes_name(codes));
    if (weights.shape()[1] % block != 0) return fmt::format("their rows are not whole groups of {}", block);
  }
  if (options_.target && !runs(*options_.target, node, codes)) {
    return fmt::format("{} cannot run them with {} weights", target_name(*options_.target), codes_name(codes));
  }
  return std::nullopt;
}

std::optional<Tensor> WeightRounder::encoded(const Tensor& given, const Node& node, Codes codes) {
  const Tensor weights = materialized(given);
  std::int64_t run = codes == Codes::Int4 ? options_.group : weights.size() / weights.shape()[0];
  const bool is_by_last_axis = codes == Codes::Int8 && weighted_slots(node) && weighted_slots(node)->channel_axis != 0;
  if (is_by_last_axis) run = 0;
  const auto [entry, is_new] =
      rounded_.try_emplace({address_of(weights), weights.shape(), codes, run}, Rounded{weights});
  if (is_new) {
    entry->second.result =
        is_by_last_axis ? encode_by_last_axis(weights, parallel_) : encode_weights(weights, codes, run, parallel_);
  }
  return entry->second.result;
}

void WeightRounder::round(Builder& builder, NodeId id, const std::vector<LayerChoice>& layers) {
  GraphEditor& editor = builder.editor();
  const Node& node = editor.node(id);
  const std::optional<std::size_t> slot = weight_slot(editor.graph(), node);
  if (!slot) return;
  const LayerChoice* choice = choice_for(node, layers);
  const std::optional<Codes> codes = choice != nullptr ? choice->weights : options_.codes;
  if (!codes || (choice == nullptr && reads_fixed_table(editor.graph(), node))) return;
  const Value before = editor.value(node.inputs[*slot]);
  std::optional<std::string> reason = obstacle(editor.graph(), node, *slot, *codes);
  const std::optional<Tensor> small = reason ? std::nullopt : encoded(before.constant, node, *codes);
  if (!small) {
    ++left_[reason.value_or(fmt::format("their weights lie outside the range of {}", codes_name(*codes)))][node.op];
    return;
  }
  ++changed_;
  const Expr weights = builder.at(editor.add_constant(*small, before.name));
  builder.rewrite(id);
  if (node.op == "GATHER") return gather_rows(builder, id, weights, *codes);
  if (is_ggml(*codes)) return multiply_alone(builder, id, weights);
  editor.set_input(id, *slot, weights.id());
  editor.note_change(id);
}

void WeightRounder::round(Model& model, const std::vector<LayerChoice>& layers) {
  for (Graph& graph : model.graphs) {
    GraphEditor editor(std::move(graph), "round_weights");
    Builder builder(editor);
    for (const NodeId id : editor.nodes()) {
      check_interrupt();
      round(builder, id, layers);
    }
    graph = finished(std::move(editor));
  }
  for (Model& other : model.other_signatures) round(other, layers);
}

std::size_t WeightRounder::round(Model& model, const std::vector<LayerChoice>& layers,
                                 std::vector<std::string>& notes) {
  changed_ = 0;
  left_.clear();
  round(model, layers);
  for (const auto& [reason, operators] : left_) {
    std::string list;
    for (const auto& [op, count] : operators) list += fmt::format("{}{} {}", list.empty() ? "" : ", ", count, op);
    notes.push_back(fmt::format("weights left as they are, since {}: {}", reason, list));
  }
  return changed_;
}

}  // namespace circlet

#include "converter/passes/spell_weights.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/ir/graph_editor.h"
#include "runtime/ir/small_weights.h"
#include "runtime/ir/target_check.h"

namespace circlet {
namespace {

Tensor codes_in(const Encoding& encoding, const Shape& shape) {
  const DType dtype = dtype_of(encoding.codes);
  if (dtype == DType::Int4 || dtype == DType::UInt4)
    return Tensor::encoded(dtype, shape, {encoding.codes, encoding.bytes});
  return Tensor::borrow(dtype, shape, encoding.bytes.data, encoding.bytes.owner);
}

// The scales as a tensor's own, if there is one for all or one for each index of an axis.
std::optional<Quantization> by_axis(const Encoding& encoding, const Shape& shape) {
  if (!encoding.scales.defined()) return Quantization{{1}, {0}};
  Quantization quantization;
  const Shape strides = row_major_strides(shape);
  for (std::size_t axis = 0; encoding.scales.size() > 1; quantization.axis = static_cast<std::int32_t>(++axis)) {
    if (axis == shape.size()) return std::nullopt;
    if (shape[axis] == encoding.scales.size() && strides[axis] == encoding.run) break;
  }
  for (const double scale : encoding.scales.to_reals()) quantization.scales.push_back(static_cast<float>(scale));
  if (encoding.zero_points.defined()) quantization.zero_points = encoding.zero_points.to_integers();
  quantization.zero_points.resize(quantization.scales.size());
  return quantization;
}

// The constant that a DEQUANTIZE or CAST turns into these weights, if there is one.
std::optional<Value> stored_value(const Value& weights) {
  const Encoding* encoding = whole_encoding(weights.constant);
  if (encoding == nullptr || is_ggml(encoding->codes)) return std::nullopt;
  const Tensor codes = codes_in(*encoding, weights.type.shape);
  Value stored{.name = weights.name, .type = codes.type(), .constant = codes};
  if (is_half(encoding->codes)) return stored;
  // Rounded to 4 bits, weights are in groups even where a group is a whole row.
  if (encoding->codes == Codes::Int4 && block_encoding(weights) != nullptr) return std::nullopt;
  stored.quantization = by_axis(*encoding, weights.type.shape);
  return stored.quantization ? std::optional(stored) : std::nullopt;
}

Node widening(const Value& stored) {
  if (stored.type.dtype != DType::BFloat16) return {.op = "DEQUANTIZE"};
  return {.op = "CAST", .attributes = {{"in_data_type", DType::BFloat16}, {"out_data_type", DType::Float32}}};
}

bool can_widen(Target target, const Value& stored) {
  Node node = widening(stored);
  node.inputs = {0};
  node.outputs = {1};
  return !target_refusal(target, {.values = {stored, {.type = {DType::Float32, stored.type.shape}}}}, node);
}

// PyTorch holds 4-bit integers in bytes.
Tensor in_fewest_bits(const Tensor& weights) {
  Encoding encoding = *weights.encoding();
  if (encoding.codes != Codes::Int8 && encoding.codes != Codes::UInt8) return weights;
  const unsigned shift = encoding.codes == Codes::Int8 ? 8 : 0;
  const std::span<const std::byte> bytes = encoding.bytes.data;
  const auto fits = [&](std::byte code) {
    return static_cast<std::uint8_t>(std::to_integer<unsigned>(code) + shift) < 16;
  };
  if (!std::all_of(bytes.begin(), bytes.end(), fits)) return weights;
  std::vector<std::byte> packed((bytes.size() + 1) / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) packed[i / 2] |= (bytes[i] & std::byte{15}) << (i % 2 * 4);
  encoding.codes = encoding.codes == Codes::Int8 ? Codes::Int4 : Codes::UInt4;
  encoding.bytes = Bytes::own(std::move(packed));
  return Tensor::encoded(DType::Float32, weights.shape(), std::move(encoding));
}

bool is_small(const Value& value) { return value.constant.encoding() != nullptr && value.type.dtype == DType::Float32; }

class Speller {
 public:
  Speller(Graph graph, std::optional<Target> target) : editor_(std::move(graph), "spell_weights"), target_(target) {}

  // Adds to `widened` the bytes that the target has cost.
  Graph run(std::size_t& widened) && {
    for (const NodeId id : editor_.nodes()) {
      for (const ValueId input : std::vector(editor_.node(id).inputs)) {
        if (input != kNoValue && editor_.is_used(input) && is_small(editor_.value(input))) widened += spell(input, id);
      }
    }
    return std::move(editor_).finish();
  }

 private:
  bool stays_in_blocks(ValueId id) const {
    const Encoding* blocks = block_encoding(editor_.value(id));
    if (blocks == nullptr || (target_ && !is_ggml(blocks->codes))) return false;
    return std::all_of(editor_.uses(id).begin(), editor_.uses(id).end(), [&](const Use& use) {
      return editor_.node(use.node).op == (use.slot == 0 ? "GATHER" : "FULLY_CONNECTED") && use.slot < 2;
    });
  }

  std::size_t spell(ValueId id, NodeId first_reader) {
    const Value weights = editor_.value(id);
    const std::optional<Value> stored = stored_value(weights);
    if (stored && (!target_ || can_widen(*target_, *stored))) {
      const ValueId codes = editor_.add_constant(stored->constant, stored->name);
      editor_.value(codes).quantization = stored->quantization;
      const Node node = widening(*stored);
      const ValueId real = editor_
                               .insert(Position::before(first_reader),
                                       {node.op, {codes}, node.attributes, {weights.type}, &editor_.node(first_reader)})
                               .result();
      if (!weights.name.empty()) editor_.value(real).name = weights.name + "_float32";
      editor_.replace_uses(id, real);
      return 0;
    }
    const bool stays = !stored && stays_in_blocks(id);
    editor_.value(id).constant = stays ? in_fewest_bits(weights.constant) : weights.constant.narrowed();
    return stays ? 0 : stored_bytes(editor_.value(id).constant) - stored_bytes(weights.constant);
  }

  GraphEditor editor_;
  std::optional<Target> target_;
};

void spell(Model& model, std::optional<Target> target, std::size_t& widened) {
  for (Graph& graph : model.graphs) {
    if (std::any_of(graph.values.begin(), graph.values.end(), is_small))
      graph = Speller(std::move(graph), target).run(widened);
  }
  for (Model& other : model.other_signatures) spell(other, target, widened);
}

}  // namespace

void spell_small_weights(Model& model, std::optional<Target> target, std::vector<std::string>& notes) {
  std::size_t widened = 0;
  spell(model, target, widened);
  if (widened == 0) return;
  notes.push_back(fmt::format("some small weights are written as float32, which adds {} bytes: {} has no form for them",
                              widened, target ? target_name(*target) : "Circle"));
}

}  // namespace circlet

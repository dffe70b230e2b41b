#include "converter/lower/true_types.h"

#include <algorithm>

#include "converter/lower/arguments.h"
#include "runtime/ir/aten_misrecorded.h"
#include "runtime/ir/aten_signature.h"

namespace circlet::converter {
namespace {

// The first result has the operands' common type.
constexpr std::string_view kKeeping =
    " _to_copy abs add alias amax amin cat clamp clamp_max clamp_min clone concat contiguous cumsum detach diff expand"
    " flatten flip floor_divide gather index index_select masked_fill masked_select matmul max maximum median min"
    " minimum mul narrow neg ones_like pad permute pow prod relu remainder repeat repeat_interleave reshape rsub select"
    " slice sort square squeeze stack sub sum t topk transpose unsqueeze view where zeros_like ";
// The same, but float32 for integers.
constexpr std::string_view kFloating =
    " div exp log log10 log1p log2 log_softmax mean reciprocal rsqrt sigmoid softmax sqrt std tanh true_divide var ";
// The type does not depend on the operands'.
constexpr std::string_view kFixed =
    " all any argmax argmin argsort count_nonzero eq ge gt le lt ne nonzero one_hot sym_numel sym_size ";

// The arguments that choose elements, and those whose numbers take part in promotion.
constexpr std::string_view kChoosing = " condition index indices mask repeats ";
constexpr std::string_view kPromoting = " exponent max min other self ";

bool lists(std::string_view list, std::string_view name) { return list.find(fmt::format(" {} ", name)) != list.npos; }

std::vector<Attribute> data_arguments(const Node& node) {
  std::vector<Attribute> data;
  for (const auto& [name, argument] : node.attributes) {
    if (lists(kChoosing, name)) continue;
    for (const Attribute& entry : argument.is<Attribute::List>() ? argument.list() : Attribute::List{argument}) {
      if (entry.is<Operand>() || (lists(kPromoting, name) && !entry.is_none())) data.push_back(entry);
    }
  }
  return data;
}

// Nothing if the recorded type stands.
std::optional<DType> true_type(const Graph& graph, const Node& node, const std::vector<bool>& corrected) {
  const std::vector<Attribute> data = data_arguments(node);
  const auto is_corrected = [&](const Attribute& entry) {
    return entry.is<Operand>() && corrected[node.inputs[entry.operand().slot]];
  };
  if (node.outputs.empty() || std::none_of(data.begin(), data.end(), is_corrected)) return std::nullopt;
  const std::string op = functional_twin(node.op).value_or(node.op).substr(node.op.find('.') + 1);
  const std::string name = op.substr(0, op.find('.'));
  if (lists(kFixed, name) || !node.attributes.get_or("dtype", {}).is_none()) return std::nullopt;

  const DType common = promoted_type(graph, node, data);
  const bool floors = !node.attributes.get_or("rounding_mode", {}).is_none();
  if (lists(kKeeping, name) || floors) return common;
  if (lists(kFloating, name)) return is_floating(common) ? common : DType::Float32;
  throw Error(ErrorKind::Unsupported, "PyTorch has recorded a wrong type for what follows `unique` or `bincount`",
              "Cast that result with .to(dtype) before this operator.")
      .at_node(node.name, node.op, node.source_line());
}

}  // namespace

void correct_element_types(Graph& graph) {
  std::vector<bool> corrected(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto is_corrected = [&](ValueId id) { return id != kNoValue && corrected[id]; };
    const bool follows = std::any_of(node.inputs.begin(), node.inputs.end(), is_corrected);
    if (const std::optional<DType> dtype = follows ? true_type(graph, node, corrected) : std::nullopt) {
      graph.value(node.outputs[0]).type.dtype = *dtype;
      corrected[node.outputs[0]] = true;
    }
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      if (how_misrecorded(graph, node, slot) == Misrecorded::Type) corrected[node.outputs[slot]] = true;
    }
  }
}

std::vector<bool> doubtful_shapes(const Graph& graph) {
  std::vector<bool> spreads(graph.values.size()), doubtful(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool follows =
        std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return id != kNoValue && spreads[id]; });
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      const ValueId id = node.outputs[slot];
      if (id == kNoValue) continue;
      doubtful[id] = follows && !graph.value(id).aten.is_number;
      spreads[id] = doubtful[id] || how_misrecorded(graph, node, slot) == Misrecorded::Shape;
    }
  }
  return doubtful;
}

}  // namespace circlet::converter

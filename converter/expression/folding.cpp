#include "converter/expression/folding.h"

#include <algorithm>

#include "converter/expression/small_weights.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"
#include "runtime/ir/circle_operator.h"

namespace circlet::converter {
namespace {

// A result may grow to this many elements; beyond that it must be no larger than its operands.
constexpr std::int64_t kLargestGrowth = 1 << 20;

bool is_foldable(const Graph& graph, const NewNode& node) {
  if (node.op == "IF" || node.op == "WHILE" || node.op == "QUANTIZE") return false;
  std::int64_t operand_elements = 0;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    // Quantized weights are to stay as small as they are.
    if (!graph.value(id).is_constant() || graph.value(id).quantization) return false;
    operand_elements += graph.value(id).constant.size();
  }
  return std::all_of(node.results.begin(), node.results.end(), [&](const TensorType& type) {
    return !is_static(type.shape) || element_count(type.shape) <= std::max(kLargestGrowth, operand_elements);
  });
}

bool all_empty(const std::vector<TensorType>& types) {
  return !types.empty() && std::all_of(types.begin(), types.end(), [](const TensorType& type) {
    return is_static(type.shape) && element_count(type.shape) == 0;
  });
}

}  // namespace

std::optional<std::vector<Tensor>> fold(const Graph& graph, const NewNode& node) {
  std::vector<Tensor> results;
  if (all_empty(node.results)) {
    for (const TensorType& type : node.results) results.push_back(Tensor::zeros(type.dtype, type.shape));
    return results;
  }
  if (!is_foldable(graph, node)) return std::nullopt;

  Graph alone;
  Node step{.op = node.op, .attributes = node.attributes};
  std::vector<Tensor> operands;
  for (const ValueId id : node.inputs) {
    operands.push_back(id == kNoValue ? Tensor() : graph.value(id).constant);
    step.inputs.push_back(id == kNoValue ? id : alone.add_value({.type = graph.value(id).type}));
  }
  if (node.results.size() == 1 && !has_activation(step)) {
    if (std::optional<Tensor> small = fold_into_encoding(node.op, operands, node.results[0]))
      return std::vector{*small};
  }
  for (const TensorType& type : node.results) step.outputs.push_back(alone.add_value({.type = type}));
  try {
    Call call(alone, step, std::move(operands));
    results = circle_reference().at(node.op).run(call);
  } catch (const Error& error) {
    // The node may sit in a branch that never runs.
    if (error.kind() == ErrorKind::Undefined) return std::nullopt;
    throw;
  }
  for (Tensor& result : results) result = result.narrowed();
  return results;
}

}  // namespace circlet::converter

#include "kernels/reference/circle/evaluation.h"

#include <algorithm>

#include "kernels/reference/circle/activation.h"
#include "runtime/core/limits.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet::circle {

void require_within_limit(const TensorType& result) {
  if (static_cast<std::uint64_t>(element_count(result.shape)) > limits().tensor_bytes / byte_width(result.dtype)) {
    throw Error(ErrorKind::Limit, fmt::format("a result of {} is too large", result.text()),
                "Raise the limit with --max-tensor-bytes.");
  }
}

Tensors evaluate_unfused(const Definition& definition, Call& call) {
  std::vector<KnownOperand> known;
  for (const Tensor& input : call.inputs()) known.push_back({input.defined(), input.type(), input});
  const Types types = definition.rule(Operands(call.graph(), call.node(), known));
  if (call.node().op == "IF" || call.node().op == "WHILE") return definition.compute(call, types);

  bool all_empty = true;
  for (const TensorType& type : types) {
    require_within_limit(type);
    all_empty = all_empty && element_count(type.shape) == 0;
  }
  if (!all_empty) return definition.compute(call, types);
  Tensors empty;
  for (const TensorType& type : types) empty.push_back(Tensor::wide(type.dtype, type.shape));
  return empty;
}

Tensors evaluate(const Definition& definition, Call& call) {
  Tensors results = evaluate_unfused(definition, call);
  // A recurrent operator applies its activation inside the cell.
  if (!state_slots(call.node()).empty()) return results;
  const Activation activation(call.node());
  for (Tensor& result : results) result = activation.applied(std::move(result));
  return results;
}

}  // namespace circlet::circle

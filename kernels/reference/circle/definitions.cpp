#include "kernels/reference/circle/definitions.h"

namespace circlet::circle {

void Definitions::add(const char* op, Rule rule, Compute compute) {
  add(op,
      {[rule = std::move(rule)](const Operands& operands) { return Types{rule(operands)}; },
       [compute = std::move(compute)](Call& call, const Types& types) { return Tensors{compute(call, types[0])}; }});
}

void Definitions::add(const char* op, Definition definition) { by_name_[op] = std::move(definition); }

TensorType like_input(const Operands& operands) { return operands.type(0); }

TensorType like_floating_input(const Operands& operands) {
  operands.require_floating(0);
  return operands.type(0);
}

}  // namespace circlet::circle

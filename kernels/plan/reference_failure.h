#pragma once

#include "kernels/plan/step_builder.h"

namespace circlet::plan {

// Runs a step's nodes on their references, so that a bad index is reported in the same words on both kernel sets.
class ReferenceFailure {
 public:
  // The step must have read all its operands.
  explicit ReferenceFailure(StepBuilder& step);

  [[noreturn]] void raise(const FastCall& call) const;

 private:
  const Graph* graph_;
  const KernelTable* kernels_;
  std::vector<std::size_t> nodes_;
  std::vector<ValueId> inputs_;
};

}  // namespace circlet::plan

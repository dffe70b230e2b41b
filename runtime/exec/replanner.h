#pragma once

#include <optional>
#include <vector>

#include "runtime/exec/execution.h"

namespace circlet {

// An execution of a model's entry graph that is planned anew whenever the inputs' shapes change.
class Replanner {
 public:
  // Without a planner, every node runs on its reference kernel.
  Replanner(const Model& model, const KernelTable& kernels, Planner planner, ExecutionOptions options)
      : model_(model), kernels_(kernels), planner_(std::move(planner)), options_(options) {}

  Execution& start(const std::vector<Tensor>& graph_inputs);

 private:
  const Model& model_;
  const KernelTable& kernels_;
  Planner planner_;
  ExecutionOptions options_;
  std::vector<TensorType> planned_for_;
  std::optional<Execution> execution_;
};

}  // namespace circlet

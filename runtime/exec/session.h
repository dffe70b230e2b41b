#pragma once

#include <vector>

#include "runtime/exec/replanner.h"

namespace circlet {

// Calls a model again and again: checks the inputs, plans for their shapes, and carries state from call to call.
class Session {
 public:
  // Without a planner, every node runs on its reference kernel. Throws if an operator has no kernel.
  Session(const Model& model, const KernelTable& kernels, Planner planner = {}, ExecutionOptions options = {});

  // From the user's inputs to the user's outputs, which are contiguous, stored as declared, and the caller's to keep.
  std::vector<Tensor> call(const std::vector<Tensor>& user_inputs);

  // The execution for these inputs, started, for callers that step through it. It leaves the state as it is.
  Execution& start(const std::vector<Tensor>& user_inputs);
  // The user's inputs followed by the current state, which the next call may overwrite.
  std::vector<Tensor> graph_inputs(const std::vector<Tensor>& user_inputs) const;

  void reset_state();

 private:
  void secure_state();

  const Model& model_;
  Replanner executions_;
  // By Model::states. After a call the state stays among its results, until the next call is about to overwrite those.
  std::vector<Tensor> state_, secured_;
  bool is_secure_ = true;
};

// Throws BadInput, naming the input, unless the types and sizes are those that the model takes.
void check_inputs(const Model& model, const std::vector<Tensor>& user_inputs);

}  // namespace circlet

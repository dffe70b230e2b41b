#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/exec/kernel.h"

namespace circlet {

// Operands and results are contiguous, stored as declared, and of the types that the step was planned for.
struct FastCall {
  std::span<const Tensor* const> inputs;
  std::span<Tensor* const> outputs;
  Parallel& parallel;
};

// One node on its reference kernel, or one or more nodes on a fast kernel.
struct Step {
  std::vector<std::size_t> nodes;  // positions in Graph::nodes, in order
  // The values that a fast kernel is handed; it may hold constants of its own, such as packed weights. Unused for a
  // reference step, which takes its node's.
  std::vector<ValueId> inputs, outputs;

  std::function<void(const FastCall&)> fast;  // empty for a reference step
  std::string kernel;                         // the fast kernel's name
  // Where the fast kernel writes, one for each output. The schedule owns this memory, and may use it again once the
  // output's last reader has run.
  std::vector<Tensor> results;
  double flops = 0;
  // How many times the rounding error of the plain float32 formula the fast kernel may make.
  double error_factor = 1;
};

// The steps that run a graph on inputs of certain shapes. One Execution at a time may use it.
struct Schedule {
  std::vector<Step> steps;
};

// Each node in turn on its reference kernel.
Schedule reference_schedule(const Graph& graph);

// Makes the schedule of a model's entry graph, for inputs (state included) of these types.
using Planner = std::function<Schedule(const Model&, const KernelTable&, std::span<const TensorType>, Parallel&)>;

}  // namespace circlet

#pragma once

#include "kernels/reference/onnx/arguments.h"

namespace circlet::onnx {

// How the operands and results of a Loop or a Scan divide. The constructor checks the counts and the attributes.
struct Iteration {
  explicit Iteration(const Node& node);

  Subgraph body;
  std::size_t first_carried;  // among the operands; a Loop's trip count and condition come before
  std::size_t carried, sequences, captured, stacked;
  Integers input_axes, input_directions, output_axes, output_directions;
};

void add_control_flow(KernelTable& table);

}  // namespace circlet::onnx

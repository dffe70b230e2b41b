#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// PyTorch records the final state of a batched LSTM with an axis too many, and so everything computed from it as well.
// The reader corrects the state itself. This runs the graph once to find the shapes that the later values really have.
void correct_shapes_after_lstm(Model& model);

}  // namespace circlet

#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// PyTorch records the final state of a batched LSTM with an axis too many, results of `unique` and `bincount` in the
// wrong type, and so everything computed from them as well. The reader corrects those results themselves. This runs the
// graph once to find the types that the later values really have.
void correct_recorded_types(Model& model);

}  // namespace circlet

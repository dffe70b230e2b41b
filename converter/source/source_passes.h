#pragma once

#include "runtime/ir/graph.h"

// Passes from ATen to ATen. Each returns a new model that shares the weights of the one it is given.
namespace circlet::converter {

// Drops requires_grad and parameter marks, and dropout that is switched off.
Model without_training_information(const Model& source);

// Removes writes. An in-place operator becomes its functional twin, and what it wrote goes back through the chain of
// views to the tensor that owns the storage; other views of that tensor are taken again when they are next read.
// An operator that writes besides computing, as batch norm does in training, gets one more result for each write.
Model functionalized(Model source);

}  // namespace circlet::converter

#pragma once

#include "runtime/exec/kernel.h"

namespace circlet {

// ONNX's operators, by its specification. They share no arithmetic with the other references.
const KernelTable& onnx_reference();

namespace onnx {

// Gives every result of a model that has just been read its type, and validates the model. What the file declares is
// used only where no rule can tell the rank. Throws one Unsupported error for all the operators without a kernel, if
// the file does not declare their results.
void infer_types(Model& model);

}  // namespace onnx
}  // namespace circlet

#pragma once

#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet {

// One file with its weights inside. Throws Unsupported for nodes of several opsets, and past protobuf's 2 GiB.
void write_onnx(const Model& model, Sink& sink);

}  // namespace circlet

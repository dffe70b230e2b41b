#pragma once

#include "runtime/io/onnx/messages.h"
#include "runtime/ir/graph.h"

namespace circlet::onnx {

inline constexpr const char* kStackTraceKey = "pkg.torch.onnx.stack_trace";

// The Python line and module that either of PyTorch's exporters has recorded for a node, if any.
Origin origin_of(const NodeMessage& message, const std::string& name);

}  // namespace circlet::onnx

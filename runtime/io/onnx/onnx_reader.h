#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet {

// The format has no magic number, so this goes by how every writer begins a model.
bool looks_like_onnx(const Bytes& content);

// The graphs as runtime/ir/onnx_node.h describes them. Results have the types that the file declares, or none, so
// onnx::infer_types comes next. External data is looked for beside `path`.
Model read_onnx(const Bytes& content, const std::string& path);

}  // namespace circlet

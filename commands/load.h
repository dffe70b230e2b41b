#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet {

// Opens a .pt2, .circle or .tflite file, recognised by its content. A .pt2 file's weights stay unread.
Model load_model(const std::string& path);

struct ModelFile {
  Bytes bytes;
  Model model;
};

// The same, for work whose result depends on every weight: each is read, and held against its checksum.
ModelFile load_checked(const std::string& path);
ModelFile load_checked(const Bytes& content, const std::string& name);

}  // namespace circlet

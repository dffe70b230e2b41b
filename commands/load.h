#pragma once

#include <string>

#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet {

// Opens a model or a package, recognised by its content. A .pt2 file is held against its checksums.
Model load_model(const std::string& path);
// The same from a copy in memory, for a model that stays loaded while its file may be saved again.
Model load_copy(const std::string& path);

struct ModelFile {
  Bytes bytes;
  Model model;
};

// The same, with the file's bytes.
ModelFile load_checked(const std::string& path);
ModelFile load_checked(const Bytes& content, const std::string& name);

// For the converter, which must learn nothing from the reference that is to judge it. The others go on to
// complete_types(), without which some models do not run.
ModelFile load_as_recorded(const std::string& path);
void complete_types(Model& model);

}  // namespace circlet

#pragma once

#include "runtime/core/files.h"
#include "runtime/io/zip_archive.h"
#include "runtime/ir/graph.h"

namespace circlet {

// Whether the archive has the members that `torch.export.save` writes, in any of its three generations.
bool is_pt2(const ZipReader& archive);

// Reads an archive from `torch.export.save`. Weights borrow from `file`, and no pickle is executed. An operator without
// a signature stays in the graph with the arguments that the file gives, so that a caller can list all it lacks.
// Several programs in one archive are signatures of the model, each under its name.
Model read_pt2(const ZipReader& file);
inline Model read_pt2(const Bytes& file) { return read_pt2(ZipReader(file)); }

}  // namespace circlet

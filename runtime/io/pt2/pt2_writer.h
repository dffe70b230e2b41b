#pragma once

#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet {

// Writes an ATen model as an archive of the third generation, which `torch.export.load` opens. Node names, source lines
// and sample inputs are kept. The inputs and outputs are flat tuples.
void write_pt2(const Model& model, Sink& sink);

}  // namespace circlet

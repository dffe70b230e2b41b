#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// Runs the graph once to find the types that values really have, if any follows from a result that PyTorch records
// wrongly (aten_misrecorded.h). The converter has rules of its own for that.
void correct_recorded_types(Model& model);

}  // namespace circlet

#pragma once

#include <vector>

#include "runtime/io/circle/circle_file.h"

namespace circlet::circle_io {

// Replaces each STABLEHLO_COMPOSITE of valid graphs by the nodes of its decomposition.
void inline_composites(std::vector<Graph>& graphs, CopyBudget& budget);

}  // namespace circlet::circle_io

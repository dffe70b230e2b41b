#pragma once

#include <optional>

#include "verify/match/pairing.h"

// A source that rounds its activations has a node for each grid. A quantized file keeps one grid for each tensor, and
// none on what only moves elements, so it lacks some of them.
namespace circlet::verify {

// The source without the grids that a quantized candidate has nowhere: their rounding and clipping are costs. It has
// the same nodes and values. Nothing if there is no such grid.
std::optional<Model> without_lone_grids(const Model& source, const Model& candidate);

// Reports each tensor that the candidate puts on a grid of its own, in place of one that `source` names.
void check_replaced_grids(const Model& source, const Graphs& graphs, const Pairing& pairing, const Settings& settings,
                          Report& report);

}  // namespace circlet::verify

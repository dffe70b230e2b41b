#pragma once

#include "gate/case.h"
#include "gate/report.h"

namespace circlet::gate {

// The metrics of an equivalent pair. All but the time are the same on every machine.
Metrics measure(const Case& one, const ModelFile& source, const ModelFile& candidate, const verify::Settings& settings);

// The most bytes that the entry graph's inputs and results hold at once, run in order. A dynamic size counts as 1.
double peak_bytes(const Graph& graph);

}  // namespace circlet::gate

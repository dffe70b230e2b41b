#pragma once

#include "gate/case.h"
#include "gate/report.h"

namespace circlet::gate {

// The metrics of an equivalent pair. All but the time are the same on every machine.
Metrics measure(const Case& one, const ModelFile& source, const ModelFile& candidate, const verify::Settings& settings);
// Those of quantization, float16 and a real runtime, which `verify` has measured already.
void add_accuracy(const verify::Report& report, Metrics& metrics);

}  // namespace circlet::gate

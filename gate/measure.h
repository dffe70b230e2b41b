#pragma once

#include "gate/case.h"
#include "gate/report.h"

namespace circlet::gate {

// The metrics of an equivalent pair. All but the time are the same on every machine.
Metrics measure(const Case& one, const ModelFile& source, const ModelFile& candidate, const verify::Settings& settings);
// Those of a quantized candidate, which `verify` has measured already.
void add_accuracy(const verify::Accuracy& accuracy, Metrics& metrics);

}  // namespace circlet::gate

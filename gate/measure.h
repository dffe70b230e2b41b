#pragma once

#include "gate/case.h"
#include "gate/report.h"

namespace circlet::gate {

// The metrics of an equivalent pair. All but the time are the same on every machine.
Metrics measure(const Case& one, const ModelFile& source, const ModelFile& candidate, const verify::Settings& settings);

}  // namespace circlet::gate

#pragma once

#include "verify/device/comparison.h"

namespace circlet::verify {

// Runs the candidate on the settings' device, whole and then operator by operator, against its own reference. A failure
// blames the runtime. Throws if the device runs nothing at all.
void check_on_runtime(const Comparison& comparison, Report& report);

}  // namespace circlet::verify

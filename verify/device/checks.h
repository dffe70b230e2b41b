#pragma once

#include "verify/boundary.h"
#include "verify/quantized/file_check.h"

namespace circlet::verify {

// Runs the candidate in half precision and on a real runtime, as far as the settings ask for either.
void check_for_devices(const Subject& source, const Subject& candidate, const Boundary& boundary,
                       const OperatorBlame& by_values, const Settings& settings, Report& report);

}  // namespace circlet::verify

#pragma once

#include "verify/report.h"
#include "verify/settings.h"

namespace circlet::verify {

// Does the candidate compute what the source computes? Throws Error where there can be no verdict.
Report verify(const Subject& source, const Subject& candidate, const Settings& settings);

}  // namespace circlet::verify

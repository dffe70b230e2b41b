#pragma once

#include "verify/verification.h"

namespace circlet::verify {

// Feeds the verification the user's inputs, or else the samples and inputs of our own, and concludes it.
void run_campaign(Verification& verification, const Boundary& boundary, const Settings& settings, Report& report);

}  // namespace circlet::verify

#pragma once

#include "commands/verify.h"
#include "verify/settings.h"

namespace circlet {

// The settings as the checker takes them, but for the inputs, the recorded outputs and the threads.
verify::AccuracyLimits parse_limits(const std::vector<std::string>& texts);  // each is METRIC=X
verify::Settings parse_settings(const VerifySettings& settings);

}  // namespace circlet

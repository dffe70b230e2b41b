#pragma once

#include "commands/verify.h"
#include "verify/settings.h"

namespace circlet {

// The settings as the checker takes them, but for the inputs, the recorded outputs and the threads.
verify::Settings parse_settings(const VerifySettings& settings);

}  // namespace circlet

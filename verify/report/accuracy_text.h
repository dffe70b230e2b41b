#pragma once

#include <string>

#include "verify/report.h"

namespace circlet::verify {

// The outputs' metrics and the layers that cost most, in a few lines for the terminal.
std::string describe(const Accuracy& accuracy);
std::string describe(const DeviceSummary& device);

}  // namespace circlet::verify

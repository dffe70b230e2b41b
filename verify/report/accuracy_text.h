#pragma once

#include <string>

#include "verify/quantized/accuracy.h"

namespace circlet::verify {

// The outputs' metrics and the layers that cost most, in a few lines for the terminal.
std::string describe(const Accuracy& accuracy);

}  // namespace circlet::verify

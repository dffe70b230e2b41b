#pragma once

#include "verify/device/comparison.h"

namespace circlet::verify {

// Runs the candidate as a half-precision device would: each operator's operands and results are rounded to float16,
// and its sums are kept wider. The first value that stops being finite is a fault, and the rest goes into the accuracy.
void check_in_float16(const Comparison& comparison, Report& report);

}  // namespace circlet::verify

#pragma once

#include "verify/match/lockstep.h"

namespace circlet::verify {

// Puts in the report what quantization costs, and a fault for each limit that the cost passes. It is measured on the
// user's samples, or without them on `stand_in`, the source's user inputs for one call.
// `graphs` holds the candidate's float twin, where it has one; `candidate` is the model as it is.
void explain_accuracy(const Subject& source, const Subject& candidate, const Graphs& graphs, const Pairing& pairing,
                      const std::optional<GivenInputs>& stand_in, const Settings& settings, Report& report);

// Adds a fault for each limit that the accuracy misses.
void hold_to_limits(const Accuracy& accuracy, const Settings& settings, Report& report);

}  // namespace circlet::verify

#pragma once

#include "verify/match/pairing.h"
#include "verify/probe/probe.h"

namespace circlet::verify {

// Pairs the graphs' tensors by their values on one probe, and by what each is made from. Names play no part. A false
// pair costs time and no verdict, since its segments are joined again. Throws SourceFailure.
Pairing pair_tensors(const Graphs& graphs, const Probe& probe);

}  // namespace circlet::verify

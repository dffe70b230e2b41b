#pragma once

#include "verify/match/pairing.h"
#include "verify/probe/probe.h"

namespace circlet::verify {

// Pairs the graphs' tensors by their values on one probe, and by what each is made from. Names play no part. A false
// pair costs time and no verdict, since its segments are joined again. Throws SourceFailure.
//
// On a user's inputs, which may be tiny or share a large offset, unrelated tensors can be all but equal. With
// `tries_noise`, and where the graphs agree on noise of the same sizes, the pairs that are found there come first.
Pairing pair_tensors(const Graphs& graphs, const Probe& probe, bool tries_noise);

}  // namespace circlet::verify

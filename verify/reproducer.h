#pragma once

#include "verify/check/conversion.h"

namespace circlet::verify {

// Both graphs cut down to the nodes between a fault and the pairs before it. The candidate gains the operators that
// make its inputs and its output the source's. With `from_inputs`, everything before the fault is kept instead.
Reproducer cut_reproducer(const Graphs& graphs, const Model& candidate, const FaultSite& fault, bool from_inputs);

}  // namespace circlet::verify

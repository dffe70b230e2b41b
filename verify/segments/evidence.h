#pragma once

#include "verify/segments/segments.h"

namespace circlet::verify {

// Fills in what kind of function a segment is, from the traits of the operators on both sides.
void classify(const Graphs& graphs, Segment& segment);

// The numbers that a cut's operators hold, at which its function may bend or jump.
void collect_constants(const Side& side, const Cut& cut, std::set<double>& numbers);

}  // namespace circlet::verify

#pragma once

#include "verify/match/lockstep.h"

namespace circlet::verify {

enum class Reach {
  Outputs,    // a fault
  Nowhere,    // later nodes undo it, as a norm does a bias
  FalsePair,  // the candidate is nearer the source without the restart: the two were never meant to be equal
};

// A restart changes the errors at the next pairs alone, and after a real fault or flip it lowers them.
bool restart_does_harm(const Pass& restarted, const Pass& inspected, std::size_t site);

// What becomes of a difference at an inner pair. `restarted` is the ordinary pass, and `inspected` the one that leaves
// this pair alone. `actual` is the candidate's tensor, less what flipped steps explain.
Reach trace_reach(const Graphs& graphs, const Pairing& pairing, const Probe& probe, std::size_t site,
                  const Pass& restarted, const Pass& inspected, const Tensor& actual, double times_noise);

}  // namespace circlet::verify

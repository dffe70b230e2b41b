#pragma once

#include <functional>
#include <vector>

#include "verify/match/pairing.h"
#include "verify/probe/probe.h"

namespace circlet::verify {

struct Observers {
  Observer *source = nullptr, *candidate = nullptr;
};

struct PassOptions {
  bool restarts = true;  // the candidate goes on from the source's values at each pair
  Observers observers;
  // Sees each pair's tensors, both in the source's layout.
  std::function<void(const Pair&, const Tensor& expected, const Tensor& actual)> on_pair;
};

struct Pass {
  std::vector<Tensor> source_outputs;  // as reals
};

// Runs both whole graphs in float64, the source only as far ahead as the next pair needs. A candidate that fails ends
// its run there. Throws SourceFailure.
Pass run_lockstep(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const PassOptions& options);

}  // namespace circlet::verify

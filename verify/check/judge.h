#pragma once

#include "verify/compare/noise.h"
#include "verify/match/lockstep.h"

namespace circlet::verify {

// A site's error against the noise of its model.
struct Judgement {
  Score score;
  ByClass noise{};  // measured; zero where the error was within the least noise that any tensor has
  bool noise_measured = false;

  bool exceeds() const;
};

// Scores every site of a pass. Reruns measure the noise only where an error could be too large without them.
// `settled` sites are known to be wrong, and need none.
std::vector<Judgement> judge(const Graphs& graphs, const Pairing& pairing, const Probe& probe, const Pass& pass,
                             bool restarts, const std::set<std::pair<ValueId, ValueId>>& settled = {});

// What steps that flip within the noise account for, at a site whose tensors were kept.
Flips flips_at(const Graphs& graphs, const Pairing& pairing, const Probe& probe, std::size_t site,
               const Comparison& comparison, const Judgement& judgement);

}  // namespace circlet::verify

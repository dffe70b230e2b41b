#pragma once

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

// Whether steps that flip within the noise account for all that is wrong at a site whose tensors were kept.
bool is_unstable(const Graphs& graphs, const Pairing& pairing, const Probe& probe, std::size_t site,
                 const Comparison& comparison, const Judgement& judgement, bool restarts);

}  // namespace circlet::verify

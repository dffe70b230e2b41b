#pragma once

#include "verify/bounds/bounds.h"
#include "verify/segments/segment_run.h"

namespace circlet::verify {

// What becomes of a difference at one site.
struct Spread {
  enum class End {
    Output,      // it gets there, or further than the search may follow it
    Vanishes,    // a later segment removes it, or makes up for it
    Negligible,  // it never grows beyond what float32 resolves
    Undefined,   // the source has no result for these values further on
  };

  End end = End::Output;
  std::set<Site> differing;     // where it vanishes: the pairs that do not hold
  bool is_made_up_for = false;  // by a second difference
};

struct WideningLimits {
  std::size_t most_steps = SIZE_MAX;
  BoundsFinder* bounds = nullptr;  // without them, no value is tried but the trial's
};

// Runs the segments after `site`, each side on its own values. `typical` has each site's size where it is known.
Spread widen(const Segments& segments, const Holdings& trial, Values values, Site site, const Outcome& outcome,
             const std::vector<double>& typical, const WideningLimits& limits);

// What a site holds once its segment has run, with the candidate going on from the source's values.
Held held_after(const Segments& segments, Site site, const Outcome& outcome);

}  // namespace circlet::verify

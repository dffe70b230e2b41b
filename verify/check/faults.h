#pragma once

#include "verify/segments/segment_run.h"

namespace circlet::verify {

// A segment that differs, with the values that show it.
struct Difference {
  const Segments& segments;
  Site site;
  const Holdings& trial;
  const Outcome& outcome;
};

// Everything but the probe. A waiver is filled in if one of the user's covers it.
Finding describe(const Difference& difference, const Settings& settings);
// Adds to a finding at which values of `root` the two part, and what would settle it.
void explain_injected(const Difference& difference, const std::vector<Site>& roots, Finding& finding);
// The flag that would declare what an output's difference looks like. `outputs` are the source's.
std::string suggest_flag(const Difference& difference, const std::vector<Tensor>& outputs);

}  // namespace circlet::verify
